"""Reconstructing the detector as it stood just before a past message, for `explain`."""

from collections.abc import Iterator
from typing import NamedTuple

from aiokafka import TopicPartition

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
            raise UserError(f"partition {partition} holds {held}")

        store = SnapshotStore(client, settings)
        if await topics.shape_of(client, topics.state_topic(settings)):
            source = TopicPartition(settings.topic, partition)
            commit = await committed(client, settings.detector_name, source)
            await store.refresh()
            lineage = _lineage(store.manifests[partition], commit.snapshots if commit else [])
            snapshot = next((m for m in lineage if m.offset <= offset), None)
        else:
            snapshot = None

        detector = Detector(settings, partition=partition, partitions=count)
        exact, basis = False, f'"{settings.detector_name}" has kept no snapshot from before it'
        try:
            if snapshot:
                detector = Detector.from_bytes(data := await store.load(snapshot))
                exact, basis = snapshot.offset >= first, "the input since its snapshot is gone"
        except DamagedSnapshot:
            basis = "the snapshot from before it is no longer whole"

        if snapshot and exact:
            basis = f"replayed from the snapshot at offset {snapshot.offset}"
            if decode(data).needs_refit:
                exact, basis = (
                    False,
                    f"{basis}, whose model an earlier release had fitted otherwise",
                )
            async for events in replayer.events(detector, partition, snapshot.offset, offset):
                detector.process(events, muted=True)
        else:
            basis += ", so the events just before it were learned instead"
            async for events in replayer.history(detector, partition, first, offset):
                detector.learn(events)
        if (message := await replayer.message(detector, partition, offset)) is not None:
            return Reconstruction(detector, message, exact, basis)
    raise UserError(f"offset {offset} holds no message: it was compacted, aborted, or is a marker")


def _lineage(manifests: list[Manifest], named: list[str]) -> Iterator[Manifest]:
    """The committed snapshot and its ancestors. Any others were written by expelled owners."""
    by_id = {manifest.id: manifest for manifest in manifests}
    manifest = by_id.get(named[0]) if named else None
    while manifest:
        yield manifest
        manifest = by_id.get(manifest.previous or "")
