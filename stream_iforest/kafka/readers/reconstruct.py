"""Reconstructing the detector as it stood just before a past message, for `explain`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from stream_iforest.decode import Decoder
from stream_iforest.detector import Detector
from stream_iforest.errors import UserError
from stream_iforest.kafka.state.offsets import committed
from stream_iforest.kafka.state.replay import Replayer
from stream_iforest.kafka.state.store import Manifest, SnapshotStore
from stream_iforest.kafka.wire import topics
from stream_iforest.kafka.wire.connection import connected
from stream_iforest.kafka.wire.log import Log
from stream_iforest.records import Events
from stream_iforest.settings import Settings
from stream_iforest.snapshot import DamagedSnapshot, decode


class Reconstruction(NamedTuple):
    detector: Detector
    events: Events  # those of the message
    exact: bool
    basis: str


async def reconstruct(settings: Settings, partition: int, offset: int) -> Reconstruction:
    """Replay from the last snapshot before `offset`, or else learn from history. Only reads."""
    topics.check_names(settings)
    async with connected(settings.kafka) as client:
        count = (await topics.input_shape(client, settings)).partitions
        if partition >= count:
            raise UserError(f'topic "{settings.topic}" has partitions 0 to {count - 1}')
        replayer = Replayer(Log(client, settings.topic), settings, Decoder(settings.input))
        first, end = await replayer.log.first(partition), await replayer.log.end(partition)
        if not first <= offset < end:
            held = f"offsets {first} to {end - 1}" if first < end else "no messages"
            expired = "; older ones have been deleted" * (offset < first)
            raise UserError(f"partition {partition} holds {held}{expired}")

        saved, start, basis = await _snapshot_before(client, settings, partition, offset)

        async def replay(first: int) -> tuple[Detector, bool, str]:
            detector = Detector(settings, partition=partition, partitions=count)
            detector = Detector.from_bytes(saved) if saved else detector
            if not saved or start < first:
                async for events in replayer.history(detector, partition, first, offset):
                    detector.learn(events)
                cause = "the input since its snapshot is gone" if saved else basis
                return (
                    detector,
                    False,
                    f"{cause}, so the events just before it were learned instead",
                )
            async for events in replayer.events(detector, partition, start, offset):
                detector.process(events, muted=True)
            if decode(saved).needs_refit:
                return detector, False, f"{basis}, of an earlier release whose model differed"
            return detector, True, basis

        try:
            detector, exact, basis = await replay(first)
        except OffsetOutOfRangeError:  # retention has just deleted the oldest, and may go on
            detector, exact, basis = await replay((first + offset) // 2)
        if (message := await replayer.message(detector, partition, offset)) is not None:
            return Reconstruction(detector, message, exact, basis)
    raise UserError(f"offset {offset} holds no message: it was compacted, aborted, or is a marker")


async def _snapshot_before(
    client: Any, settings: Settings, partition: int, offset: int
) -> tuple[bytes | None, int, str]:
    """Its bytes and its offset; and words on it, or on why there is none."""
    if await topics.shape_of(client, topics.state_topic(settings)):
        source, store = TopicPartition(settings.topic, partition), SnapshotStore(client, settings)
        commit = await committed(client, settings.detector_name, source)
        await store.refresh()
        lineage = _lineage(store.manifests[partition], commit.snapshots if commit else [])
        if found := next((each for each in lineage if each.offset <= offset), None):
            try:
                saved = await store.load(found)
            except DamagedSnapshot:
                return None, 0, "the snapshot from before it is no longer whole"
            return saved, found.offset, f"replayed from the snapshot at offset {found.offset}"
    return None, 0, f'"{settings.detector_name}" has kept no snapshot from before it'


def _lineage(manifests: list[Manifest], named: list[str]) -> Iterator[Manifest]:
    """The committed snapshot and its ancestors. Any others were written by expelled owners."""
    by_id = {manifest.id: manifest for manifest in manifests}
    manifest = by_id.get(named[0]) if named else None
    while manifest:
        yield manifest
        manifest = by_id.get(manifest.previous or "")
