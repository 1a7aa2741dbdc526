"""Past events, read again for a detector that has to catch up."""

from collections.abc import AsyncIterator, Iterator

import msgspec

from stream_iforest.decode import Decoder
from stream_iforest.detector import HISTORY_EVENTS, Detector
from stream_iforest.kafka.registry import fetch_schemas
from stream_iforest.kafka.wire.log import Log
from stream_iforest.records import Events, Messages
from stream_iforest.settings import Settings

# The most messages that are scored without giving the group's heartbeat a turn.
SLICE = 8192


def slices(messages: Messages) -> Iterator[Messages]:
    return (messages[at : at + SLICE] for at in range(0, len(messages), SLICE))


class Past:
    """The input topic as events."""

    def __init__(self, log: Log, settings: Settings, decoder: Decoder) -> None:
        self.log = log
        self._input = settings.input
        self._decoder = decoder

    async def events(
        self, detector: Detector, partition: int, start: int, stop: int
    ) -> AsyncIterator[Events]:
        """Decoded as `detector` first saw them, which may have been under other settings."""
        if start >= stop:
            return
        now = self._input
        then = msgspec.structs.replace(
            detector.settings.input, registry=now.registry, start=now.start
        )
        decoder = self._decoder if then == now else Decoder(then)
        async for messages in self.log.read(partition, start, stop):
            for part in slices(messages):
                await fetch_schemas(decoder, part)
                yield decoder.decode(part, detector.paths)

    async def history(
        self, detector: Detector, partition: int, first: int, stop: int
    ) -> AsyncIterator[Events]:
        """As many events before `stop` as a new detector should learn from."""
        start = await self.log.rewind(partition, stop, HISTORY_EVENTS, first)
        async for events in self.events(detector, partition, start, stop):
            yield events
