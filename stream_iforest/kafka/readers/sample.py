"""A look at the input's newest events, without joining the group."""

from typing import Any

from stream_iforest.decode import Decoder
from stream_iforest.kafka.registry import fetch_schemas
from stream_iforest.kafka.wire import topics
from stream_iforest.kafka.wire.log import Log
from stream_iforest.records import Events
from stream_iforest.settings import Settings

MOST_BYTES = 256 << 20


async def last_events(client: Any, settings: Settings, count: int) -> list[Events]:
    """Those of about `count` messages, shared among the partitions that hold any."""
    shape = await topics.input_shape(client, settings)
    log, decoder = Log(client, settings.topic), Decoder(settings.input)
    spans = [(n, await log.first(n), await log.end(n)) for n in range(shape.partitions)]
    spans.sort(key=lambda span: span[2] - span[1])  # what thin ones lack, fuller ones make up
    sample, size = [], 0
    for done, (partition, first, end) in enumerate(spans):
        share = -(-count // (len(spans) - done))
        start = await log.rewind(partition, end, share, first) if share > 0 else end
        async for messages in log.read(partition, start, end):
            if len(messages):
                await fetch_schemas(decoder, messages)
                sample.append(decoder.decode(messages))
            count, size = count - len(messages), size + len(messages.buffer)
            if size > MOST_BYTES:
                return sample
    return sample
