"""The service: join the consumer group, and work on its assignments until cancelled.

group, worker        stay in the group, and run each assignment until it is revoked
assignment           for each `partition`: restore -> fetcher -> scoring -> send_queue -> delivery
input_partition      a partition with its own detector; `outages` tells when it was out of reach
summary_partition    the summaries, with the topic's detector; `restore_summaries` takes it over
readiness, monitor   report health and metrics; `conflicts` compares the members' settings, and
                     `topic_watch` follows the topic's detector

Start reading at `assignment.py`.
"""

import asyncio
import gc
from pathlib import Path

from stream_iforest import decode, detector
from stream_iforest.errors import UserError
from stream_iforest.kafka.service.conflicts import member_client_id
from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.service.group import Group
from stream_iforest.kafka.service.monitor import Monitor
from stream_iforest.kafka.service.readiness import COMPILING, report_status
from stream_iforest.kafka.service.retry import first_cause, retry_forever
from stream_iforest.kafka.service.worker import Worker
from stream_iforest.kafka.wire import batches, topics
from stream_iforest.kafka.wire.connection import Denied, connected
from stream_iforest.kafka.wire.permissions import missing_permissions
from stream_iforest.precompile import load_kernels
from stream_iforest.settings import Settings


async def serve(settings: Settings, monitor: Monitor, state: Path | None = None) -> None:
    """Run until cancelled. `state` is a saved state for partitions that have no snapshot.

    Raises UserError for wrong settings, and Denied if Kafka refuses a login or a permission at
    the start. Every other failure of Kafka is retried for ever.
    """
    topics.check_names(settings)
    group = Group(
        settings.kafka, settings.detector_name, settings.topic, member_client_id(settings)
    )
    context = Context(settings, monitor, group, decode.Decoder(settings.input))
    try:
        async with asyncio.TaskGroup() as tasks:
            context.startup_step = "waiting for Kafka"
            tasks.create_task(report_status(context))
            await retry_forever(lambda: _prepare_cluster(context), context, unless=Denied)
            # Off the loop and before joining: a first compilation outlasts the session timeout.
            context.startup_step = COMPILING
            await asyncio.to_thread(_load, context, state)
            context.startup_step = None

            context.note_progress()
            worker = Worker(context)
            tasks.create_task(worker.wait_for_crash())
            await retry_forever(lambda: context.group.join(worker), context)
    except* (UserError, Denied) as raised:
        raise first_cause(raised) from None


async def _prepare_cluster(context: Context) -> None:
    settings = context.settings
    async with connected(settings.kafka) as client:
        if not context.last_failure:  # a broker that has just come back may not know its topics yet
            await topics.input_shape(client, settings)
        await topics.ensure_topics(client, settings)
        if denied := await missing_permissions(client, settings):
            raise Denied(f"this user lacks {', '.join(denied)}")


def _load(context: Context, state: Path | None) -> None:
    if state:
        context.state_file = detector.Detector.load(state, context.settings).to_bytes()
    load_kernels(context.settings, batches.compile_kernels)
    gc.freeze()  # numba's many objects would slow every collection
