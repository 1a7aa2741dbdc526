"""How far a detector has scored, seen from outside: its group's offsets against the topic's ends.

It reads no event, so it needs only Describe on the input topic and on the group. The commits also
say whether the events that they pass were scored.
"""

import contextlib
import time
from collections import defaultdict
from typing import Any

from aiokafka import errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.admin import DescribeGroupsRequest

from stream_iforest.errors import ServiceError
from stream_iforest.kafka.state.offsets import Commit, Condition, commits
from stream_iforest.kafka.wire import topics
from stream_iforest.kafka.wire.log import READ_UNCOMMITTED, Log, check
from stream_iforest.settings import Settings


class Progress:
    def __init__(self, settings: Settings) -> None:
        self._topic, self._group = settings.topic, settings.detector_name
        self.scored_until: float | None = None  # every event that came before then is scored
        self.faults: dict[str, list[int]] = {}  # the partitions that cannot be scored, by cause
        self.warming: dict[int, float] = {}  # how far each partition that warms up has come
        self.rollups_warm_up = 1.0
        self._summaries, self._partitions = topics.summaries_topic(settings), 0
        self._marked_at = 0.0
        self._awaited: dict[int, int] = {}  # the ends at that time that are not yet reached

    async def update(self, client: Any) -> None:
        """Raises ServiceError, with a clause for the page, if it cannot be scoring."""
        try:
            await self._compare(client)
            if not self._awaited:
                await self._mark(client)
                await self._compare(client)
            with contextlib.suppress(errors.TopicAuthorizationFailedError):
                found = await commits(client, self._group, self._summaries, [0])
                self.rollups_warm_up = found[0].condition.warm_up if found else 1.0
            if not await self._has_members(client):
                raise ServiceError("no instance of the detector is running")
        except errors.GroupAuthorizationFailedError:
            raise ServiceError(f'this user needs Describe on group "{self._group}"') from None

    async def _mark(self, client: Any) -> None:
        if not (shape := await topics.shape_of(client, self._topic)):
            raise ServiceError(f'topic "{self._topic}" does not exist')
        source, now = Log(client, self._topic), time.time()
        ends = {n: await source.end(n, READ_UNCOMMITTED) for n in range(shape.partitions)}
        self._marked_at, self._awaited, self._partitions = now, ends, shape.partitions

    async def _compare(self, client: Any) -> None:
        if not self._awaited:
            return
        found = await commits(client, self._group, self._topic, range(self._partitions))
        self._note_conditions(found)
        for number, end in list(self._awaited.items()):
            if (found[number].offset if number in found else 0) < end:
                # A topic that was made anew may never reach the old end.
                if await Log(client, self._topic).end(number, READ_UNCOMMITTED) < end:
                    await self._mark(client)
                return
            del self._awaited[number]
        self.scored_until = self._marked_at

    def _note_conditions(self, found: dict[int, Commit]) -> None:
        self.faults, self.warming = defaultdict(list), {}
        conditions = [
            found[n].condition if n in found else Condition(0.0) for n in range(self._partitions)
        ]
        # A partition with no events leaves none unscored, and may stay empty for ever.
        has_events = any(condition.warm_up for condition in conditions)
        for number, (warm_up, fault) in enumerate(conditions):
            if fault:
                self.faults[fault].append(number)
            elif warm_up < 1 and (warm_up or not has_events):
                self.warming[number] = warm_up

    async def _has_members(self, client: Any) -> bool:
        coordinator = await client.coordinator_lookup(CoordinationType.GROUP, self._group)
        try:
            response = await client.send(coordinator, DescribeGroupsRequest([self._group]))
        except errors.IncompatibleBrokerVersion:  # the demo's broker
            return True
        code, _, _, _, _, members, *_ = response.groups[0]
        check(code, self._group)
        return bool(members)
