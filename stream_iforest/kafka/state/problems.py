"""Reading back the problem records that a detector has published."""

from collections.abc import AsyncIterator
from typing import Any

import msgspec

from stream_iforest.kafka.wire import topics
from stream_iforest.kafka.wire.log import Log, keyed_values
from stream_iforest.records import Problem
from stream_iforest.settings import Settings

MOST_RECORDS = 100_000


async def published_problems(client: Any, settings: Settings) -> AsyncIterator[Problem]:
    """Yield this detector's records among the topic's newest, in order."""
    source = Log(client, settings.problem_topic)
    await topics.shape_of(client, source.topic)
    first, end = await source.bounds(0)
    async for messages in source.read(0, max(first, end - MOST_RECORDS), end):
        for _, _, value in keyed_values(messages):
            try:
                problem = msgspec.json.decode(value, type=Problem)
            except msgspec.DecodeError:  # the topic may hold other kinds of record too
                continue
            if problem["detector"] == settings.detector_name:
                problem.pop("trace", None)  # the callers keep many records, and draw none
                yield problem
