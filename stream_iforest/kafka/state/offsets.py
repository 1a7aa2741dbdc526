"""The group's committed offsets, each with the snapshots that lead up to it."""

import asyncio
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from aiokafka import TopicPartition, errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.commit import OffsetFetchRequest

from stream_iforest.kafka.state.slices import Position
from stream_iforest.kafka.wire.log import check

_SNAPSHOTS = "snapshots:"


class Condition(NamedTuple):
    """Whether a partition's detector is scoring, for those outside. It holds no event data."""

    warm_up: float = 1.0  # from 0 to 1
    fault: str = ""  # why nothing can be scored, when that is so


_SCORING = Condition()


class Commit(NamedTuple):
    """An offset and its metadata, in the shape that aiokafka commits.

    The metadata is `snapshots:ID,ID`. Inside a message of many events, `;part:N` follows. Then
    come `;warm_up:0.25` while the detector warms up, and `;fault:TEXT` while it cannot score.
    """

    offset: int
    metadata: str

    @classmethod
    def of(
        cls, position: Position, snapshots: Iterable[str], condition: Condition = _SCORING
    ) -> "Commit":
        metadata = _SNAPSHOTS + ",".join(snapshots)
        if position.part:
            metadata += f";part:{position.part}"
        if condition.warm_up < 1:
            metadata += f";warm_up:{min(condition.warm_up, 0.999):.3f}"
        if condition.fault:
            metadata += f";fault:{condition.fault}"
        return cls(position.offset, metadata)

    @property
    def position(self) -> Position:
        return Position(self.offset, int(self._item("part", r"\d+") or 0))

    @property
    def snapshots(self) -> list[str]:
        """Their ids, the newest first. Resetting the offsets wipes them."""
        before, _, ids = self.metadata.partition(";")[0].partition(_SNAPSHOTS)
        return ids.split(",") if ids and not before else []

    @property
    def condition(self) -> Condition:
        return Condition(float(self._item("warm_up", r"0\.\d+") or 1), self._item("fault", ".+"))

    def _item(self, name: str, pattern: str) -> str:
        found = re.search(f";{name}:({pattern})", self.metadata)
        return found[1] if found else ""


async def committed(client: Any, group: str, source: TopicPartition) -> Commit | None:
    """The group's commit for a partition, or None if it has none."""
    return (await commits(client, group, source.topic, [source.partition])).get(source.partition)


async def commits(client: Any, group: str, topic: str, numbers: Iterable[int]) -> dict[int, Commit]:
    """The group's commits, for those of these partitions that have one.

    aiokafka's consumer drops the metadata, and its admin client takes a coordinator that is still
    loading for a group with no offsets.
    """
    request = OffsetFetchRequest(group, [(topic, list(numbers))])
    async with asyncio.timeout(30):
        while True:
            try:
                coordinator = await client.coordinator_lookup(CoordinationType.GROUP, group)
                response = await client.send(coordinator, request)
                check(getattr(response, "error_code", 0), group)
                ((_, found),) = response.topics
                for *_, code in found:
                    check(code, group)
                return {n: Commit(at, metadata or "") for n, at, metadata, _ in found if at >= 0}
            except errors.BrokerResponseError as error:
                if not error.retriable:
                    raise
                await asyncio.sleep(0.1)
