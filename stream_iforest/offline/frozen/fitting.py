"""Fit a model on a uniform sample of a file, read once and in bounded memory."""

from collections.abc import Callable
from itertools import compress, groupby
from typing import Any, Self

import numpy as np
import pyarrow as pa
from msgspec import Struct

from stream_iforest.decode.tables import TableEvents
from stream_iforest.detector import HISTORY_EVENTS, Detector
from stream_iforest.errors import UserError
from stream_iforest.offline.files import EventSource
from stream_iforest.offline.frozen.parallel import in_order
from stream_iforest.records import Events, Floats, Ints
from stream_iforest.settings import Settings


class Counts(Struct):
    """How far a pass over a file has come."""

    rows: int = 0
    flagged: int = 0
    rejects: int = 0
    first_reject: str = ""

    def add(self, events: Events) -> None:
        self.rows += len(events)
        self.rejects += len(events.refusals)
        if events.refusals and not self.first_reject:
            first = events.refusals[0]
            self.first_reject = f"offset {first.offset}: {first.reason}"

    def lines(self) -> list[tuple[str, str]]:
        rejected = "Rejected", f"{self.rejects:,}; the first at {self.first_reject}"
        return [("Rows", f"{self.rows:,}"), *[rejected] * bool(self.rejects)]


def sample_size(settings: Settings) -> int:
    return max(HISTORY_EVENTS, settings.reservoir.size, settings.forest.sample_size)


def fit_file(
    source: EventSource, settings: Settings, on_batch: Callable[[Counts], None]
) -> tuple[Detector, Counts]:
    sample, counts = Sample(sample_size(settings), settings), Counts()
    for events in in_order(lambda decode: decode(()), source):
        sample.offer(events)
        counts.add(events)
        on_batch(counts)
    if counts.rejects and not counts.rows:
        raise UserError(f"no record of {source.name} can be read; at {counts.first_reject}")
    return Detector(settings).fit(sample.events()), counts


class Piece(Struct):
    """Sampled rows. Those of a table stay in Arrow, since most will be displaced."""

    lots: Floats
    rows: Any  # a record batch, or a list of events
    untyped: bool = False

    @classmethod
    def of(cls, events: Events, lots: Floats, chosen: Ints) -> Self:
        if isinstance(events, TableEvents):
            return cls(lots[chosen], events.table.take(chosen), events.untyped)
        return cls(lots[chosen], events.originals(chosen.tolist()))

    @property
    def form(self) -> Any:
        return None if isinstance(self.rows, list) else (self.rows.schema, self.untyped)


class Sample:
    """Each row draws a lot, and the `size` lowest stay, in the order of the file."""

    def __init__(self, size: int, settings: Settings) -> None:
        self._size, self._input = size, settings.input
        self._rng = np.random.default_rng(settings.seed)
        self._pieces: list[Piece] = []
        self._held, self._bar = 0, 1.0

    def offer(self, events: Events) -> None:
        lots = self._rng.random(len(events))
        if len(chosen := np.flatnonzero(lots < self._bar)):
            self._pieces.append(Piece.of(events, lots, chosen))
            self._held += len(chosen)
        if self._held > 2 * self._size:
            self._thin()

    def events(self) -> Events | list[Any]:
        self._thin()
        parts = [
            TableEvents(piece.rows, self._input, np.arange(len(piece.rows)), untyped=piece.untyped)
            if piece.form
            else piece.rows
            for piece in self._pieces
        ]
        if len(parts) == 1:
            return parts[0]
        lists = (p if isinstance(p, list) else p.originals(range(len(p))) for p in parts)
        return [event for some in lists for event in some]

    def _thin(self) -> None:
        if self._held > self._size:
            lots = np.concatenate([piece.lots for piece in self._pieces])
            self._held, self._bar = self._size, np.partition(lots, self._size)[self._size]
        runs = [list(run) for _, run in groupby(self._pieces, lambda piece: piece.form)]
        self._pieces = [self._joined(run) for run in runs]

    def _joined(self, run: list[Piece]) -> Piece:
        lots = np.concatenate([piece.lots for piece in run])
        kept = lots < self._bar
        if run[0].form:
            rows = pa.concat_batches([piece.rows for piece in run]).filter(kept)
        else:
            rows = list(compress((event for piece in run for event in piece.rows), kept))
        return Piece(lots[kept], rows, run[0].untyped)
