"""The messages that the topic's detector reads: partitions' summaries, and people's commands."""

import logging
import zlib
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct, field

from stream_iforest import packing
from stream_iforest.frame import Records
from stream_iforest.records import Finding

log = logging.getLogger(__name__)

# One count of a bucket. `rollups/items.py` says what a field's and an item's numbers stand for.
TALLY = np.dtype(
    [
        ("end", "f8"),  # of the bucket, in event time
        ("group", "u8"),
        ("item", "u8"),
        ("weight", "f8"),
        ("field", "u4"),
        ("rollup", "u4"),
    ]
)
TICK = 60.0  # seconds of event time; a partition sends a summary at least so often
LONG_IDLE = 60.0  # seconds, after which an idle partition takes the time of the others
PAST_POINTS = 96  # of a chart, before the fault
# Ends the key of a record that is no message, but an open problem as it stands, for the dashboard.
CURRENT_PROBLEM = b"problem"
_VERSION = 1
_PIECE_HEADER_BYTES = 32
_MOST_UNFINISHED = 256  # messages of which only some pieces have come


# A time, a value, and the range expected of it. NaN stands for a gap, and for no range.
Point = tuple[float, float, float, float]


class Signal(Struct):
    """Names one measure of one group of a rollup."""

    rollup: int
    every: float
    key: int
    total: int = 0  # for a share: the key that marks the buckets in which its field was counted


class Samples(Struct):
    """What one of an incident's findings is about, in some events."""

    field: str
    key: str  # equal in all partitions for the same measure of the same events
    name: str | None  # of a number; without one, the values say whether an event is like this one
    alike: list[str]  # the paths in which these events equal the flagged one
    is_series: bool
    is_timed: bool  # if not, offsets stand for times
    share: Signal | None = None  # how often the whole topic has that value
    is_momentary: bool = False  # the finding's range holds only for its own event
    points: list[Point] = []  # only the flagged events of a momentary finding have a range


class Note(Struct):
    """The state of one incident: when it opens, now and then while it lasts, and at its end.

    A note without `alerts` only brings samples.
    """

    incident: str
    place: tuple[int, int]  # the offset and index of the event at which the note was made
    time: float  # the partition's
    stated: float  # the event's own
    alerts: int
    strength: float  # grows with each alert
    patience: float  # seconds without a note after which it is over
    is_series: bool = False
    within: dict[str, Any] = field(default_factory=dict)  # the rollups' group of most alerts
    findings: list[Finding] = field(default_factory=list)  # none if only its state is told
    sentences: list[str] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)  # as `problems.severity` has them
    samples: list[Samples] = field(default_factory=list)
    outcome: Literal["recovered", "new_normal"] | None = None


class Coverage(Struct):
    every: float  # the seconds in a bucket
    since: float  # the time from which a partition has counted every event


class Summary(Struct, tag=True):
    """What one partition has seen since its last summary."""

    partition: int
    partitions: int
    place: tuple[int, int]  # the offset and index of its last event
    clock: float  # its event time; NaN before its first event
    rollups: dict[int, Coverage]
    tallies: Records  # of TALLY: the whole counts of some buckets
    names: dict[int, Any] = field(default_factory=dict)  # of their groups, fields and values
    notes: list[Note] = field(default_factory=list)
    idle: float = 0.0  # seconds for which it has been caught up, with no new event
    is_history: bool = False
    late: int = 0  # events that came after their bucket had closed


class Interruption(Struct, tag=True):
    """Kafka was out of reach, or input was lost. Counts say nothing for that time."""

    partition: int
    start: float
    seconds: float  # infinite: until its next events


class Mute(Struct, tag=True):
    """Problems about this field and group are not sent from `start` to `end`, in epoch seconds."""

    id: str
    start: float
    end: float
    about: dict[str, Any] = field(default_factory=dict)
    field: str | None = None


class Accept(Struct, tag=True):
    """The problem `id` is fine, and so is the like of these findings of its records."""

    id: str
    summary: str
    findings: list[Finding]


class Cancel(Struct, tag=True):
    """Undoes the mute or acceptance `id`."""

    id: str


Command = Mute | Accept | Cancel
Message = Summary | Interruption | Command


class _Piece(Struct, array_like=True):
    version: int
    checksum: int  # of the whole message
    index: int
    count: int
    data: bytes


def encode(message: Message, room: int) -> list[bytes]:
    """A message as one or more pieces of at most `room` bytes, to be delivered in order."""
    data, step = zlib.compress(packing.pack(message), 1), room - _PIECE_HEADER_BYTES
    starts, checksum = range(0, len(data), step), zlib.crc32(data)
    return [
        msgspec.msgpack.encode(_Piece(_VERSION, checksum, index, len(starts), data[at : at + step]))
        for index, at in enumerate(starts)
    ]


class Assembler(Struct):
    """Joins pieces into messages. Those of different writers may come mixed, and repeated."""

    unfinished: dict[int, dict[int, bytes]] = field(default_factory=dict)

    def add(self, value: bytes) -> Iterator[Message]:
        """Yield the message that this piece completes, if any."""
        try:
            piece = msgspec.msgpack.decode(value, type=_Piece)
            pieces = self.unfinished.setdefault(piece.checksum, {})
            pieces[piece.index] = piece.data
            if len(self.unfinished) > _MOST_UNFINISHED:
                del self.unfinished[next(iter(self.unfinished))]
            if len(pieces) < piece.count:
                return
            del self.unfinished[piece.checksum]
            data = b"".join(pieces[index] for index in sorted(pieces))
            message: Message = packing.convert(packing.unpack(zlib.decompress(data)), Message)
        except (msgspec.DecodeError, zlib.error):
            log.warning("a record of the summaries topic cannot be read, and is skipped")
        else:
            yield message
