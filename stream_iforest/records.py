"""The few types that pass between stages, and the four records that leave the detector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, NotRequired, Self, TypedDict

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Codes = NDArray[np.uint64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]


class Messages(Struct):
    """Undecoded messages of one partition, in order, as spans of one buffer.

    A span is a row `(start, end)`. A start of -1 means null: a tombstone, or no key.
    """

    buffer: Bytes
    values: Ints  # (n, 2)
    keys: Ints  # (n, 2)
    offsets: Ints
    times: Floats  # the records' own times in epoch seconds; NaN where there is none
    schema_ids: Ints | None = None  # (n, 2): the record header that names the value's schema

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, part: slice) -> Self:
        columns = self.values[part], self.keys[part], self.offsets[part], self.times[part]
        schema_ids = None if self.schema_ids is None else self.schema_ids[part]
        return type(self)(self.buffer, *columns, schema_ids)


# What a cell holds. Numbers written as text are NUMBER; null, "" and "NA" are MISSING;
# NaN, infinity, an overflow, or an object where a scalar belongs are UNUSABLE.
MISSING, NUMBER, TEXT, BOOLEAN, UNUSABLE = range(5)


class Cells(NamedTuple):
    """Some paths of a batch of events, as C-ordered arrays of shape (events, paths).

    Equal values give equal cells, whatever format they came in.
    """

    values: Floats  # finite for NUMBER, 0 or 1 for BOOLEAN, else NaN
    codes: Codes  # identity of a NUMBER, TEXT or BOOLEAN, exact for long integers too
    kinds: Bytes

    def part(self, events: slice) -> "Cells":
        return Cells(self.values[events], self.codes[events], self.kinds[events])


class Refusal(NamedTuple):
    """A message, or one part of it, that could not be decoded."""

    offset: int
    part: int
    cause: str  # one of a few fixed words, safe as a metric label
    reason: str  # a sentence that quotes none of the message
    raw: bytes


class Events(ABC):
    """Decoded events of one partition, in order. Values are read only when asked for."""

    offsets: Ints
    indexes: Ints  # each event's place in its message
    times: Floats  # event time in epoch seconds; NaN where there is none
    refusals: Sequence[Refusal] = ()
    skipped: int = 0  # tombstones and deletes
    surplus: int = 0  # events, rejects and skips beyond one for each record given from Python
    _kept: tuple[tuple[str, ...], Cells] | None = None

    def __len__(self) -> int:
        return len(self.offsets)

    @abstractmethod
    def cells(self, paths: tuple[str, ...]) -> Cells:
        """The values at `paths`, of which `paths.KAFKA_KEY` may be one."""

    def cells_in(self, paths: tuple[str, ...], part: slice) -> Cells:
        """As `cells`, of some events. All are read at the first call, and kept for the next."""
        if self._kept is None or self._kept[0] is not paths:
            self._kept = paths, self.cells(paths)
        return self._kept[1].part(part)

    @abstractmethod
    def originals(self, rows: Sequence[int]) -> list[Any]:
        """Some events as they came, out of any envelope, in types that strict JSON can hold."""

    def key(self, row: int) -> str | None:
        """An event's Kafka key, as text."""
        return None


class Head(Events):
    """The first events of a batch."""

    def __init__(self, events: Events, count: int) -> None:
        self._events = events
        self.offsets, self.indexes = events.offsets[:count], events.indexes[:count]
        self.times = events.times[:count]

    def cells(self, paths: tuple[str, ...]) -> Cells:
        return self.cells_in(paths, slice(None))

    def cells_in(self, paths: tuple[str, ...], part: slice) -> Cells:
        return self._events.cells_in(paths, slice(*part.indices(len(self))))

    def originals(self, rows: Sequence[int]) -> list[Any]:
        return self._events.originals(rows)

    def key(self, row: int) -> str | None:
        return self._events.key(row)


class Source(TypedDict):
    """Where an event came from. `index` is its place in a message that holds several."""

    topic: str
    partition: int
    offset: int
    index: int


class Reason(TypedDict):
    """What one field adds to an alert. `expected` is a range, or a category's usual values."""

    field: str
    value: NotRequired[Any]
    expected: NotRequired[list[Any]]
    direction: Literal["high", "low", "new", "rare", "missing", "stuck"]
    share: float


class Alert(TypedDict):
    """One flagged event."""

    id: str
    detector: str
    time: str | None
    source: Source
    score: float
    rarity: float
    incident: str
    entity: Any
    summary: str
    reasons: list[Reason]
    event: Any
    truncated: NotRequired[bool]


class Incident(TypedDict):
    """Related alerts: one record when the first comes, and one when they have ended."""

    id: str
    status: Literal["open", "closed"]
    source: Source
    time: str | None
    entity: Any
    field: str
    summary: str
    events: NotRequired[int]
    outcome: NotRequired[Literal["recovered", "new_normal"]]
    last_time: NotRequired[str | None]
    truncated: NotRequired[bool]


class Reject(TypedDict):
    """A message that could not be decoded. `raw` is base64, cut to fit a message."""

    source: Source
    cause: str
    reason: str
    raw: NotRequired[str]
    truncated: NotRequired[bool]


Measure = Literal["count", "share", "median", "p95", "value"]


class Finding(TypedDict):
    """What is wrong with one measure of one group. `about` is empty for the whole topic."""

    about: dict[str, Any]
    field: str
    measure: Measure
    of: NotRequired[Any]
    value: NotRequired[Any]
    expected: NotRequired[list[Any]]
    direction: Literal["high", "low", "new", "rare", "missing", "stuck"]
    condition: NotRequired[str]
    every: NotRequired[float]


class Trace(TypedDict):
    """The measure of one of a problem's findings, before and during the problem.

    A point is `[time, value]` or `[time, value, low, high]`. Null stands for unmeasured time.
    """

    finding: int
    measure: Literal["count", "share", "median", "p95", "value", "presence"]
    start: float
    stretch: float
    points: list[list[float | None]]
    marked: NotRequired[list[int]]
    every: NotRequired[float]
    name: NotRequired[str]
    alike: NotRequired[list[str]]
    is_series: NotRequired[bool]
    is_timed: NotRequired[bool]
    is_momentary: NotRequired[bool]


class Problem(TypedDict):
    """One thing that is wrong, across the whole topic. Each of its records is complete."""

    id: str
    detector: str
    status: Literal["open", "updated", "closed"]
    time: str | None
    known_at: str | None
    severity: Literal["page", "ticket"]
    muted: bool
    summary: str
    findings: list[Finding]
    groups: int
    incidents: list[str]
    trace: NotRequired[Trace]
    outcome: NotRequired[Literal["recovered", "accepted", "new_normal"]]
    truncated: NotRequired[bool]


class Result(Struct):
    """What a batch gave. The arrays have one entry for each accepted event.

    `score`, `mean_length`, `rarity` and `threshold` are NaN during warm-up.
    """

    offsets: Ints
    indexes: Ints
    times: Floats
    score: Floats
    mean_length: Floats
    rarity: Floats
    threshold: Floats
    flagged: Flags
    alerts: list[Alert]
    incidents: list[Incident]
    rejects: list[Reject]
    unusable: int = 0  # values that were left out of events that were still scored
    summaries: list[Any] = field(default_factory=list)  # for the topic's detector
    problems: list[Problem] = field(default_factory=list)  # only from a `Pipeline`


class Status(Struct):
    """A detector's condition, for metrics and summaries. It holds no event data."""

    events: int
    warm_up: float  # from 0 to 1
    fields: int  # how many are scored
    problem: str | None  # why nothing can be scored, when that is so
    complaints: list[str]  # what in the settings does not fit the first events
    threshold: float
    rebuilds: int
    open_incidents: int
    last_event_time: float  # NaN without event time
    canary: float  # share of made-up faults caught at the last rebuild; NaN before it
    entities: int
    evictions: int


class TopicStatus(Struct):
    """The condition of a topic's detector. It holds no event data."""

    warm_up: float  # of the rollups, from 0 to 1
    judged_until: float  # the event time that every partition has passed; NaN before that
    behind_seconds: float  # from there to the foremost partition
    waiting_for: list[int]  # the partitions that hold it there
    pages: int  # open problems of each severity
    tickets: int
    groups: int
    left_out: int  # events that no group had room for
    late: int  # events that came after their bucket had closed


class Explanation(Struct):
    """The verdict on one event, flagged or not."""

    source: Source
    score: float
    rarity: float
    threshold: float
    flagged: bool
    summary: str
    reasons: list[Reason]
