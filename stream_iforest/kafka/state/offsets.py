"""The group's committed offsets, each with the snapshots that lead up to it."""

import asyncio
from collections.abc import Iterable
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.commit import OffsetFetchRequest

from stream_iforest.kafka.wire.log import check
from stream_iforest.settings import Settings

_MARK = "snapshots:"


class Commit(NamedTuple):
    """All that a partition's next owner needs, in the shape that aiokafka commits."""

    offset: int
    metadata: str

    @classmethod
    def of(cls, offset: int, snapshots: Iterable[str]) -> "Commit":
        return cls(offset, _MARK + ",".join(snapshots))

    @property
    def snapshots(self) -> list[str]:
        """Their ids, the newest first. Resetting the offsets wipes them."""
        ours = self.metadata.startswith(_MARK)
        return self.metadata.removeprefix(_MARK).split(",") if ours else []


async def committed(client: Any, settings: Settings, partition: int) -> Commit | None:
    """aiokafka's consumer drops the metadata, and its admin client takes a coordinator that is
    still loading for a group with no offsets, which would skip events."""
    group = settings.detector_name
    request = OffsetFetchRequest(group, [(settings.topic, [partition])])
    async with asyncio.timeout(30):
        while True:
            try:
                coordinator = await client.coordinator_lookup(CoordinationType.GROUP, group)
                response = await client.send(coordinator, request)
                check(getattr(response, "error_code", 0), group)
                ((_, ((_, offset, metadata, code),)),) = response.topics
                check(code, group)
                return Commit(offset, metadata or "") if offset >= 0 else None
            except errors.BrokerResponseError as error:
                if not error.retriable:
                    raise
                await asyncio.sleep(0.1)
