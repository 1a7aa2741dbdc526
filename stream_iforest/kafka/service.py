"""The service: join the group, and work shifts on whatever it assigns, until cancelled."""

import asyncio
import gc
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiokafka import errors

from stream_iforest import decode, detector
from stream_iforest.errors import ServiceError, UserError
from stream_iforest.kafka.context import Context
from stream_iforest.kafka.group import Group
from stream_iforest.kafka.monitor import Monitor
from stream_iforest.kafka.permissions import missing_permissions
from stream_iforest.kafka.shift import Shift
from stream_iforest.kafka.watch import watch
from stream_iforest.kafka.wire import batches, topics
from stream_iforest.kafka.wire.connection import FAILURES, connected, describe
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)

HANDOVER_SECONDS = 6
LONGEST_PAUSE_SECONDS = 5
_HOPELESS = {
    errors.InvalidSessionTimeoutError: "the brokers do not allow this kafka.session_timeout",
    errors.InconsistentGroupProtocolError: "another application uses this group; set `name`",
}


async def serve(settings: Settings, monitor: Monitor, state: Path | None = None) -> None:
    """Raises on what is wrong at the start. Later failures of Kafka are retried for ever."""
    topics.check_names(settings)
    context = Context(settings, monitor, Group(settings), decode.Decoder(settings.input), None)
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
            tasks.create_task(_keep_trying(lambda: context.group.take_part(worker), monitor))
    except* UserError as group:
        raise _first(group) from None


def _load(context: Context, state: Path | None) -> None:
    if state:
        context.state_file = detector.Detector.load(state, context.settings).to_bytes()
    detector.compile_kernels(context.settings)
    decode.compile_kernels(context.settings.input)
    batches.compile_kernels()
    gc.freeze()  # numba's many objects would slow every collection


class Worker:
    """Keeps a shift going between an assignment and its revocation."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._shift = Shift(context)
        self._task: asyncio.Task[None] | None = None
        self._crash: asyncio.Future[None] = asyncio.Future()

    async def work(self) -> None:
        """Raises whatever ends a shift that trying again cannot mend."""
        await self._crash

    def assigned(self, partitions: set[int]) -> None:
        context = self._context
        log.info("assigned %d of the partitions of %s", len(partitions), context.settings.topic)
        context.assigned = partitions
        context.partitions = {n: p for n, p in context.partitions.items() if n in partitions}
        self._task = asyncio.create_task(self._work_shifts())

    async def revoked(self, *, leaving: bool) -> None:
        if not (task := self._task):
            return
        try:
            async with asyncio.timeout(HANDOVER_SECONDS):
                await self._shift.end(snapshots=leaving)
        except TimeoutError:
            log.warning("Kafka did not take the last commit, so its events will be scored again")
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _work_shifts(self) -> None:
        try:
            await _keep_trying(self._work_one_shift, self._context.monitor)
        except Exception as error:
            if not self._crash.done():
                self._crash.set_exception(error)

    async def _work_one_shift(self) -> None:
        self._shift = Shift(self._context)
        await self._shift.run()


async def _keep_trying(attempt: Callable[[], Awaitable[None]], monitor: Monitor) -> None:
    pause, said = 0.0, ""
    while True:
        began = time.monotonic()
        try:
            return await attempt()
        except Exception as raised:
            error = _first(raised)
            if not isinstance(error, FAILURES):
                raise error from None
            if type(error) in _HOPELESS:
                raise UserError(_HOPELESS[type(error)]) from None
        if time.monotonic() - began > 60:
            pause, said = 0.0, ""
        if said != (said := describe(error)):
            log.error("%s; trying again until it works", said)
        monitor.failed()
        pause = min(2 * pause + 0.25, LONGEST_PAUSE_SECONDS)
        await asyncio.sleep(pause)


def _first(error: Exception) -> Exception:
    """Of tasks that failed together, the first whose failure is not Kafka's."""
    if not isinstance(error, ExceptionGroup):
        return error
    return min(map(_first, error.exceptions), key=lambda leaf: isinstance(leaf, FAILURES))
