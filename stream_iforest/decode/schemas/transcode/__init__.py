"""Avro and Protobuf messages to msgpack maps in one kernel, with no Python object for an event.

A schema becomes a list of steps, which `running.py` follows for each message. The steps cover the
usual types as serializers write them, and leave any other message to the format's library.
"""

import numpy as np

from stream_iforest.decode.columns import read_only
from stream_iforest.decode.schemas.transcode.running import run_all
from stream_iforest.decode.schemas.transcode.steps import Steps
from stream_iforest.records import Bytes, Ints


class Transcoder:
    def __init__(self, programs: list[Steps]) -> None:
        """A message is read by the first of `programs` that it fits."""
        self._steps, self._starts = np.empty((0, 4), np.int64), np.empty(0, np.int64)
        self.add(programs)

    def add(self, programs: list[Steps]) -> None:
        for steps in programs:
            # The steps first, since another thread may be reading messages.
            start, self._steps = len(self._steps), np.vstack([self._steps, steps])
            self._starts = np.append(self._starts, start)

    def messages(self, buffer: Bytes, spans: Ints) -> tuple[Bytes, Ints]:
        """A span of msgpack for each message. It is empty for those left to the library."""
        spans = np.ascontiguousarray(spans)
        out, found, _ = run_all(self._starts, self._steps, read_only(buffer), spans, False)
        return read_only(out), found

    def records(self, data: bytes, count: int) -> tuple[Bytes, Ints] | None:
        """The same for records in a row, or None if any is left to the library."""
        spans = np.tile([0, len(data)], (count, 1))
        out, found, used = run_all(self._starts, self._steps, read_only(data), spans, True)
        return (read_only(out), found) if used == len(data) else None
