"""Following a detector's alerts and problems from outside its group, as the dashboard does."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec
from aiokafka.errors import BrokerResponseError, KafkaError

from stream_iforest.errors import ServiceError
from stream_iforest.kafka.readers.progress import Progress
from stream_iforest.kafka.state.commands import stored_commands
from stream_iforest.kafka.state.store import INDEX
from stream_iforest.kafka.wire import batches, topics
from stream_iforest.kafka.wire.connection import FAILURES, Denied, connected, describe
from stream_iforest.kafka.wire.log import Log, keyed_values
from stream_iforest.problems.intent import scheduled_mutes
from stream_iforest.records import Messages, Problem
from stream_iforest.settings import Settings
from stream_iforest.summaries import CURRENT_PROBLEM, Mute

log = logging.getLogger(__name__)

POLL_SECONDS, RETRY_SECONDS = 0.4, 1
POLLS_FOR_PROGRESS = 5
TIMEOUT_SECONDS = 10
# How far behind a partition's end reading may begin. A flood of alerts is sampled, not queued.
ALERT_BACKLOG, PROBLEM_BACKLOG, SUMMARY_BACKLOG = 5000, 50_000, 300


class RecordSink(Protocol):
    trouble: str | None  # why what it has may be out of date
    stall: str | None  # why the detector is not known to be scoring
    scored_until: float | None  # it has the records of every event that came before then
    faults: dict[str, list[int]]  # these three are as `Progress` has them
    warming: dict[int, float]
    rollups_warm_up: float
    mutes: list[Mute]  # some may have ended

    def take(self, messages: Messages) -> None: ...

    def skip_alerts(self, offsets: int, is_start: bool) -> None: ...

    def skip_problems(self, offsets: int, is_start: bool) -> None: ...

    def refresh(self, record: Problem) -> None: ...


@dataclass
class _Tail:
    topic: str
    backlog: int
    take: Callable[[Messages], None]
    skip: Callable[[int, bool], None] = lambda *_: None
    positions: dict[int, int] = field(default_factory=dict)


class _Mutes:
    """Those of the settings, and those of `mute --list`."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._read_until = settings, 0
        self._commanded: list[Mute] = []

    async def read(self, client: Any) -> list[Mute]:
        state = Log(client, topics.state_topic(self._settings))
        with contextlib.suppress(*FAILURES):  # as for a user who may not read that topic
            async with asyncio.timeout(TIMEOUT_SECONDS):
                exists = await topics.shape_of(client, state.topic)
                if exists and (end := await state.end(INDEX)) != self._read_until:
                    stored = (await stored_commands(client, self._settings)).values()
                    self._commanded = [c.command for c in stored if isinstance(c.command, Mute)]
                    self._read_until = end
        return self._commanded + scheduled_mutes(self._settings, time.time())


async def follow(settings: Settings, sink: RecordSink) -> None:
    """Give `sink` each new record, until cancelled. Raises only if the first login is refused."""
    topics.check_names(settings)

    def refresh(messages: Messages) -> None:
        for _, key, value in keyed_values(messages):
            if key == topics.key_prefix(settings) + CURRENT_PROBLEM:
                with contextlib.suppress(msgspec.DecodeError):
                    sink.refresh(msgspec.json.decode(value, type=Problem))

    alerts = _Tail(settings.alert_topic, ALERT_BACKLOG, sink.take, sink.skip_alerts)
    problems = _Tail(settings.problem_topic, PROBLEM_BACKLOG, sink.take, sink.skip_problems)
    tails = {tail.topic: tail for tail in (alerts, problems)}.values()  # they may be one topic
    summaries = _Tail(topics.summaries_topic(settings), SUMMARY_BACKLOG, refresh)
    progress, mutes, has_connected = Progress(settings), _Mutes(settings), False
    while True:
        try:
            async with connected(settings.kafka) as client:
                has_connected = True
                await asyncio.to_thread(batches.compile_kernels)
                for poll in itertools.count():
                    if poll % POLLS_FOR_PROGRESS == 0:
                        sink.stall = await _stall(client, progress)
                        sink.faults, sink.warming = progress.faults, progress.warming
                        sink.rollups_warm_up = progress.rollups_warm_up
                    for tail in tails:
                        await _catch_up(client, tail)
                    sink.trouble, sink.scored_until = None, progress.scored_until
                    if poll % POLLS_FOR_PROGRESS == 0:
                        # Without it, each problem is shown as of its last record.
                        with contextlib.suppress(*FAILURES):
                            await _catch_up(client, summaries)
                        sink.mutes = await mutes.read(client)
                    await asyncio.sleep(POLL_SECONDS)
        except FAILURES as error:
            if isinstance(error, Denied) and not has_connected:
                raise
            if sink.trouble != plainly(error):
                log.warning("%s; trying again", describe(error))
            sink.trouble = plainly(error)
        await asyncio.sleep(RETRY_SECONDS)


def plainly(error: BaseException) -> str:
    """One of `FAILURES` as a clause for the page, without aiokafka's class names and codes."""
    cause = error.__cause__ if isinstance(error.__cause__, KafkaError) else error
    if not isinstance(cause, KafkaError):
        return describe(error).rstrip(".")
    if isinstance(cause, BrokerResponseError) and not cause.retriable:
        subject = f' about "{cause.args[0]}"' if cause.args else ""
        return f"Kafka refused a request{subject}: {cause.message.lower().replace('_', ' ')}"
    if cause.retriable:
        return "Kafka is not ready to answer, as happens while a broker or the detector starts"
    return "a request to Kafka failed"


async def _stall(client: Any, progress: Progress) -> str | None:
    """Records are still shown when this fails, as for a user who may read only the outputs."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await progress.update(client)
    except FAILURES as error:
        return plainly(error)
    return None


async def _catch_up(client: Any, tail: _Tail) -> None:
    topic, positions = tail.topic, tail.positions
    async with asyncio.timeout(TIMEOUT_SECONDS) as timeout:

        def extend_timeout(seconds: float = 0) -> None:
            if not timeout.expired():
                timeout.reschedule(asyncio.get_running_loop().time() + seconds + TIMEOUT_SECONDS)

        source = Log(client, topic, on_throttle=extend_timeout)
        if not (shape := await topics.shape_of(client, topic)):
            raise ServiceError(f'topic "{topic}" does not exist yet; `run` makes it when it starts')
        for partition in range(shape.partitions):
            end, position = await source.end(partition), positions.get(partition)
            if position == end:
                continue
            first = await source.first(partition)
            # Past the end, the topic was made anew.
            wanted = max(first, position) if position is not None and position < end else first
            start = max(wanted, end - tail.backlog)
            tail.skip(start - wanted, position is None)
            positions[partition] = start
            async for messages in source.read(partition, start, end):
                tail.take(messages)
                positions[partition] = messages.offsets.item(-1) + 1
                extend_timeout()
            positions[partition] = end
