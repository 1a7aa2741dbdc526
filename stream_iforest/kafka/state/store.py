"""Snapshots in the compacted state topic.

A snapshot is written as chunks, then a manifest that lists them. It counts only once an offset
commit names it, so a half-written one is never seen. Each partition's snapshots take turns
among three sets of keys: compaction keeps the two that a commit names, and nothing needs deleting.
Partition 0 holds only manifests and `commands`, so it is quick to read as an index.
"""

import asyncio
import logging
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec
from aiokafka.errors import OffsetOutOfRangeError

from stream_iforest.kafka.wire.log import Log, OnThrottle, keyed_values
from stream_iforest.kafka.wire.topics import key_prefix, state_topic
from stream_iforest.kafka.wire.writer import Writer
from stream_iforest.settings import Settings
from stream_iforest.snapshot import DamagedSnapshot

log = logging.getLogger(__name__)

CHUNK_BYTES = 512 << 10
KEY_SETS = 3
INDEX = 0
TOPIC_DETECTOR = -1  # stands for a partition's number

Decoded = TypeVar("Decoded")


def label(partition: int) -> str:
    return "the topic's detector" if partition == TOPIC_DETECTOR else f"partition {partition}"


class Manifest(msgspec.Struct, frozen=True):
    id: str
    partition: int
    offset: int  # it holds the state after every event below this offset
    partitions: int  # how many the input had
    serial: int
    previous: str | None
    chunk_partition: int
    chunks: tuple[int, ...]  # their offsets
    size: int
    crc: int


class SnapshotStore:
    """Reads and writes the snapshots of one detector and input topic."""

    def __init__(
        self, client: Any, settings: Settings, on_throttle: OnThrottle | None = None
    ) -> None:
        self._log = Log(client, state_topic(settings), on_throttle)
        self._refreshing = asyncio.Lock()
        self._prefix = key_prefix(settings)
        self._read_to = 0
        self.manifests: dict[int, list[Manifest]] = defaultdict(list)  # the newest first

    async def refresh(self) -> None:
        """Bring `manifests` up to date."""
        async with self._refreshing:
            first, stop = await self._log.bounds(INDEX)
            async for messages in self._log.read(INDEX, max(self._read_to, first), stop):
                for _, key, value in keyed_values(messages):
                    if key.startswith(self._prefix):
                        self._note(value)
            self._read_to = stop

    async def load(self, manifest: Manifest) -> bytes:
        """A snapshot's bytes. Raises DamagedSnapshot if they are not all there."""
        data = bytearray()
        try:
            for offset in manifest.chunks:
                async for chunk in self._log.read(
                    manifest.chunk_partition % self._partition_count(), offset, offset + 1, size=1
                ):
                    for span in chunk.values:
                        data += chunk.buffer[slice(*span)].data
        except OffsetOutOfRangeError:
            raise DamagedSnapshot("part of the snapshot has been deleted") from None
        if zlib.crc32(data) != manifest.crc:
            raise DamagedSnapshot("the snapshot is incomplete or fails its checksum")
        return bytes(data)

    async def load_newest(
        self, manifests: list[Manifest], decode: Callable[[bytes], Decoded]
    ) -> Decoded | None:
        """Decode the first snapshot that is whole. Those before it are removed from `manifests`."""
        while manifests:
            try:
                return decode(await self.load(manifests[0]))
            except DamagedSnapshot as error:
                damaged = manifests.pop(0)
                log.warning("%s, offset %d: %s", label(damaged.partition), damaged.offset, error)
        return None

    async def save(
        self,
        writer: Writer,
        data: bytes,
        partition: int,
        partitions: int,
        offset: int,
        earlier: Sequence[Manifest],
    ) -> Manifest:
        """Write a snapshot, without overwriting `earlier` ones."""
        topic, step = self._log.topic, min(CHUNK_BYTES, writer.max_value_bytes(self._log.topic))
        serial = earlier[0].serial + 1 if earlier else 0
        key = self._prefix + f"{partition}/{serial % KEY_SETS}".encode()
        chunk_partition = min(1, self._partition_count() - 1)
        chunks = [
            await writer.append(topic, chunk_partition, b"%s/%d" % (key, n), data[at : at + step])
            for n, at in enumerate(range(0, len(data), step))
        ]
        manifest = Manifest(
            uuid.uuid4().hex,
            partition,
            offset,
            partitions,
            serial=serial,
            previous=earlier[0].id if earlier else None,
            chunk_partition=chunk_partition,
            chunks=tuple(chunks),
            size=len(data),
            crc=await asyncio.to_thread(zlib.crc32, data),
        )
        await writer.append(topic, INDEX, key, msgspec.msgpack.encode(manifest))
        return manifest

    def _partition_count(self) -> int:
        return len(self._log.client.cluster.partitions_for_topic(self._log.topic) or [INDEX])

    def _note(self, value: bytes) -> None:
        try:
            manifest = msgspec.msgpack.decode(value, type=Manifest)
        except msgspec.DecodeError:  # a command, damage, or a chunk in a topic of one partition
            return
        self.manifests[manifest.partition].insert(0, manifest)
