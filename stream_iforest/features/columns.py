"""The matrix that the model sees, and what each of its columns means to the user."""

from typing import Literal, NamedTuple

from msgspec import Struct

from stream_iforest.features.baselines import Deviations
from stream_iforest.records import Codes, Flags, Floats, Floats32, Ints


class Column(Struct, frozen=True):
    """A measure of a field or, with a `context`, that measure's residual from its baseline."""

    field: str
    measure: Literal["value", "step", "count", "sum", "distinct"] = "value"
    over: str | None = None  # a window's span
    context: str | None = None  # the entity or category that the baseline belongs to


class Observed(Struct):
    """What is learned from, once it is known which events were healthy."""

    rows: Floats  # (events, columns): first the measures, then the residuals
    absent: Flags  # (events, scored fields)
    keys: Codes  # (1 + categories, events): each event's entity, then its categories


class Encoded(NamedTuple):
    observed: Observed
    rows: Floats  # as observed, less the columns that are too young to judge by
    evidence: Floats32  # each event's greatest surprise from categories and missing values
    deviations: list[Deviations]  # behind the residual columns, in order
    unusable: int


class Clue(NamedTuple):
    """Evidence from one field, for some events of a batch."""

    field: str
    events: Ints
    surprise: Floats32
    direction: Literal["new", "rare", "missing", "stuck"]
    expected: list[object]
