"""Taking a partition over: where to start, and with what state.

The state comes from the first of these that works:

1. memory, when nobody else has committed since we did;
2. the snapshot that the commit names, or the one before, and a muted replay up to the commit;
3. after offsets were reset or expired, the last snapshot before the start, and history;
4. the file given with `--state`;
5. history alone.
"""

import asyncio
import logging
import math

from stream_iforest.detector import Detector
from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.service.partition import Partition
from stream_iforest.kafka.state.offsets import Commit
from stream_iforest.kafka.state.replay import Past
from stream_iforest.kafka.state.store import Manifest, Store
from stream_iforest.kafka.wire.log import READ_UNCOMMITTED
from stream_iforest.snapshot import DamagedSnapshot

log = logging.getLogger(__name__)


class Restorer:
    def __init__(self, context: Context, past: Past, store: Store, partitions: int) -> None:
        self._context = context
        self._settings = context.settings
        self._past = past
        self._store = store
        self._partitions = partitions
        self._one_at_a_time = asyncio.Lock()  # or replays together would starve the heartbeat

    async def restore(
        self, number: int, commit: Commit | None, kept: Partition | None
    ) -> Partition:
        first = await self._past.log.first(number)
        end = await self._past.log.end(number, READ_UNCOMMITTED)
        if kept and kept.committed == commit:
            partition, source = kept, "memory"
            start = self._within(number, kept.position, first, end)
            partition.diverged |= start != kept.position
            partition.position = start
        else:
            async with self._one_at_a_time:
                partition, source = await self._load(number, commit, first, end)
            self._context.advanced()
            log.info(
                "partition %d starts at offset %d, from %s", number, partition.position, source
            )
        if partition.detector.partitions != self._partitions:
            partition.detector.partitions = self._partitions
            partition.diverged = True
        partition.end = end
        self._context.monitor.restored(source.replace(" ", "_"))
        return partition

    async def _load(
        self, number: int, commit: Commit | None, first: int, end: int
    ) -> tuple[Partition, str]:
        await self._store.refresh()
        known = self._store.manifests[number]
        named = commit.snapshots if commit else []
        if commit is None and known and known[0].offset > end:
            # The topic was made anew, which deleted its offsets.
            start = self._within(number, known[0].offset, first, end)
        else:
            start = commit.offset if commit else await self._start_of_new_group(number, first)
            start = self._within(number, start, first, end)
            if known and not named:
                self._report_reset(number, known[0].offset, start)
        usable = [m for m in known if m.offset <= start and (m.id in named or not named)][:2]

        while usable:
            try:
                detector = Detector.from_bytes(await self._store.load(usable[0]))
            except DamagedSnapshot as error:
                log.warning("partition %d, offset %d: %s", number, usable.pop(0).offset, error)
                continue
            partition = Partition(number, detector, start, commit, usable)
            return partition, await self._catch_up(partition, usable[0], named, first)

        if named:
            log.warning("partition %d has no usable snapshot, so it learns anew", number)
        place = {"partition": number, "partitions": self._partitions}
        if self._context.state_file:
            detector = Detector.from_bytes(self._context.state_file, self._settings, **place)
        else:
            detector = Detector(self._settings, **place)
        partition = Partition(number, detector, start, commit, diverged=True)
        if detector.status.warm_up < 1:
            await self._learn(partition, first)
        return partition, "file" if self._context.state_file else "history"

    async def _catch_up(
        self, partition: Partition, snapshot: Manifest, named: list[str], first: int
    ) -> str:
        """Replay under the snapshot's own settings, and only then take up the present ones."""
        number, detector = partition.number, partition.detector
        replayable = bool(named) and snapshot.offset >= first
        if replayable:
            replay = self._past.events(detector, number, snapshot.offset, partition.position)
            async for events in replay:
                detector.process(events, muted=True)
                partition.note(events, size=1)
                partition.saved_at = -math.inf  # soon, or each new owner would replay more
                self._context.advanced()
        else:
            if named:
                log.warning("partition %d: input since its snapshot is gone; it may differ", number)
            await self._learn(partition, max(first, snapshot.offset))
        is_latest = named[:1] == [snapshot.id]
        partition.diverged = not (replayable and is_latest)

        if detector.settings.saved() != self._settings.saved():
            log.info("partition %d: the settings have changed since its snapshot", number)
            partition.detector = Detector.from_bytes(detector.to_bytes(), self._settings)
            partition.diverged, partition.rejects_in_a_row = True, 0
            status = partition.detector.status
            if status.warm_up < detector.status.warm_up or not status.events:
                await self._learn(partition, first)
        return "snapshot" if is_latest else "older snapshot"

    async def _learn(self, partition: Partition, first: int) -> None:
        detector = partition.detector
        async for events in self._past.history(
            detector, partition.number, first, partition.position
        ):
            detector.learn(events)
            partition.note(events, size=0)
            self._context.advanced()

    async def _start_of_new_group(self, number: int, first: int) -> int:
        """A partition that was added under a running detector holds only new events."""
        manifests = self._store.manifests
        added = not manifests[number] and any(
            manifest.partitions <= number for known in manifests.values() for manifest in known
        )
        if added or self._settings.input.start == "earliest":
            return first
        return await self._past.log.end(number)

    def _within(self, number: int, offset: int, first: int, end: int) -> int:
        if offset < first:
            log.error(
                "gap in partition %d: offsets %d to %d were deleted before they were scored",
                *(number, offset, first - 1),
            )
            self._context.monitor.gap(first - offset)
        elif offset > end:
            log.error(
                "gap in partition %d: it ends at offset %d, before our %d, so it was truncated or"
                " made anew; starting from its beginning",
                *(number, end, offset),
            )
            self._context.monitor.gap(0)
        return offset if first <= offset <= end else first

    def _report_reset(self, number: int, last: int, start: int) -> None:
        if start > last:
            log.error(
                "gap in partition %d: its committed offset was reset or has expired, and offsets"
                " %d to %d may never have been scored",
                *(number, last, start - 1),
            )
            self._context.monitor.gap(start - last)
        elif start < last:
            log.warning("partition %d was set back to offset %d: alerts may repeat", number, start)
