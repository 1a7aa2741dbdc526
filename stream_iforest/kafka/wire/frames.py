"""A broker's answers, received straight into the buffer that the kernels will read.

aiokafka's own reader copies each byte three times, which costs as much as decoding it does.
"""

import asyncio
from typing import Any

import numpy as np

SIZE_BYTES = 4
LONGEST_STRING = 2**15 - 1


def receive_in_place(connection: Any) -> None:
    """Take over the receiving half of an aiokafka connection that is waiting for no answer."""
    transport = connection._writer.transport
    if not isinstance(transport.get_protocol(), _Frames):
        transport.set_protocol(_Frames(connection))


class _Frames(asyncio.BufferedProtocol):
    """Fills a buffer for a frame's size, then one for the frame. aiokafka does all the rest."""

    def __init__(self, connection: Any) -> None:
        self._connection, self._stock = connection, connection._protocol
        self._expect(SIZE_BYTES, is_size=True)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        self._filled += nbytes
        if self._filled < len(self._buffer):
            return
        if self._is_size:
            self._expect(int.from_bytes(self._buffer), is_size=False)
        else:
            self._answer(_Frame(self._buffer.toreadonly()))
            self._expect(SIZE_BYTES, is_size=True)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stock.connection_lost(exc)

    def _expect(self, size: int, *, is_size: bool) -> None:
        self._buffer, self._filled, self._is_size = np.empty(size, np.uint8).data, 0, is_size

    def _answer(self, frame: "_Frame") -> None:
        number, request, future = self._connection._requests[0]
        if request.parse_response_header(frame).correlation_id != number:
            raise ConnectionError("the broker answered another request")
        if not future.done():
            future.set_result(request.RESPONSE_TYPE.decode(frame))
        self._connection._requests.popleft()


class _Frame:
    """A file for aiokafka's parsers. Only record batches are long, and those come as views."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def read(self, size: int) -> bytes | memoryview:
        part = self._data[self._at : self._at + size]
        self._at += size
        return part if size > LONGEST_STRING else part.tobytes()
