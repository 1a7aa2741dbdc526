"""The detector as it stood just before a past message. Only reads; the group sees nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from stream_iforest.decode import Decoder
from stream_iforest.detector import Detector
from stream_iforest.errors import UserError
from stream_iforest.kafka.state.offsets import committed
from stream_iforest.kafka.state.replay import Past
from stream_iforest.kafka.state.store import Manifest, Store
from stream_iforest.kafka.wire import topics
from stream_iforest.kafka.wire.connection import connected
from stream_iforest.kafka.wire.log import Log
from stream_iforest.records import Events
from stream_iforest.settings import Settings
from stream_iforest.snapshot import DamagedSnapshot


class Recalled(NamedTuple):
    detector: Detector
    events: Events  # those of the message
    exact: bool
    basis: str


async def recall(settings: Settings, partition: int, offset: int) -> Recalled:
    topics.check_names(settings)
    async with connected(settings.kafka) as client:
        count = (await topics.input_shape(client, settings)).partitions
        if partition >= count:
            raise UserError(f'topic "{settings.topic}" has partitions 0 to {count - 1}')
        past = Past(Log(client, settings.topic), settings, Decoder(settings.input))
        first, end = await past.log.first(partition), await past.log.end(partition)
        if not first <= offset < end:
            held = f"offsets {first} to {end - 1}" if first < end else "no messages"
            raise UserError(f"partition {partition} holds {held}")

        store = Store(client, settings)
        if await topics.shape_of(client, topics.state_topic(settings)):
            commit = await committed(client, settings, partition)
            await store.refresh()
            lineage = _lineage(store.manifests[partition], commit.snapshots if commit else [])
            snapshot = next((m for m in lineage if m.offset <= offset), None)
        else:
            snapshot = None

        detector = Detector(settings, partition=partition, partitions=count)
        exact, basis = False, f'"{settings.detector_name}" has kept no snapshot from before it'
        try:
            if snapshot:
                detector = Detector.from_bytes(await store.load(snapshot))
                exact, basis = snapshot.offset >= first, "the input since its snapshot is gone"
        except DamagedSnapshot:
            basis = "the snapshot from before it is no longer whole"

        if snapshot and exact:
            basis = f"replayed from the snapshot at offset {snapshot.offset}"
            async for events in past.events(detector, partition, snapshot.offset, offset):
                detector.process(events, muted=True)
        else:
            basis += ", so the events just before it were learned instead"
            async for events in past.history(detector, partition, first, offset):
                detector.learn(events)
        async for events in past.events(detector, partition, offset, offset + 1):
            return Recalled(detector, events, exact, basis)
    raise UserError(f"offset {offset} holds no message: it was compacted, aborted, or is a marker")


def _lineage(manifests: list[Manifest], named: list[str]) -> Iterator[Manifest]:
    """The committed snapshot and its forebears. Others were written by owners that had lost."""
    by_id = {manifest.id: manifest for manifest in manifests}
    manifest = by_id.get(named[0]) if named else None
    while manifest:
        yield manifest
        manifest = by_id.get(manifest.previous or "")
