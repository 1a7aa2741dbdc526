"""The service: join the group, and work on whatever it assigns, until cancelled.

group, worker     stay in the consumer group, and keep a shift going on its assignment
shift             restore -> feed -> detector -> outbox -> delivery, for each `partition`
watch, monitor    tell the outside how it goes

Start reading at `shift.py`.
"""

import asyncio
import gc
from pathlib import Path

from stream_iforest import decode, detector
from stream_iforest.errors import ServiceError, UserError
from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.service.group import Group
from stream_iforest.kafka.service.monitor import Monitor
from stream_iforest.kafka.service.retrying import first_cause, keep_trying
from stream_iforest.kafka.service.watch import watch
from stream_iforest.kafka.service.worker import Worker
from stream_iforest.kafka.wire import batches, topics
from stream_iforest.kafka.wire.connection import connected
from stream_iforest.kafka.wire.permissions import missing_permissions
from stream_iforest.settings import Settings


async def serve(settings: Settings, monitor: Monitor, state: Path | None = None) -> None:
    """Raises on what is wrong at the start. Later failures of Kafka are retried for ever."""
    topics.check_names(settings)
    context = Context(settings, monitor, Group(settings), decode.Decoder(settings.input))
    async with connected(settings.kafka) as client:
        await topics.input_shape(client, settings)
        await topics.ensure_topics(client, settings)
        if denied := await missing_permissions(client, settings):
            raise ServiceError(f"this user lacks {', '.join(denied)}")

    # Off the loop and before joining: a first compilation would outlast the group's patience.
    loading = asyncio.create_task(asyncio.to_thread(_load, context, state))
    while not (await asyncio.wait([loading], timeout=1))[0]:
        monitor.condition("compiling kernels", 0)
    loading.result()

    context.advanced()
    worker = Worker(context)
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(watch(context))
            tasks.create_task(worker.work())
            tasks.create_task(keep_trying(lambda: context.group.take_part(worker), monitor))
    except* UserError as group:
        raise first_cause(group) from None


def _load(context: Context, state: Path | None) -> None:
    if state:
        context.state_file = detector.Detector.load(state, context.settings).to_bytes()
    detector.compile_kernels(context.settings)
    decode.compile_kernels(context.settings.input)
    batches.compile_kernels()
    gc.freeze()  # numba's many objects would slow every collection
