"""The table of fields for a report, and warnings of scored fields that vanish or turn into text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stream_iforest.decode.columns import pieces
from stream_iforest.detector import Detector
from stream_iforest.fields.inference import Field
from stream_iforest.pages import Table, count, name
from stream_iforest.paths import leaves
from stream_iforest.records import MISSING, TEXT, UNUSABLE, Bytes, Events, Flags

MAX_FIELDS, MAX_WARNINGS = 200, 10
_LONG_RUN = 100  # events in a row; by chance that never happens to a field that half of all have
_MANY_UNUSABLE = 0.01


def fields_of(detectors: Sequence[Detector]) -> list[Field]:
    """Each field once, as a partition that scores it has it. The scored ones come first."""
    every = [field for each in detectors for field in each.fields]
    found: dict[str, Field] = {}
    for field in sorted(every, key=lambda field: not field.role):
        found.setdefault(field.path, field)
    return list(found.values())


def field_table(fields: Sequence[Field]) -> Table:
    rows = [[name(each.path), each.role or "left out", each.why] for each in fields[:MAX_FIELDS]]
    rest = len(fields) - len(rows)
    note = f"Not shown: {count(rest, 'field')}." if rest else ""
    return Table("Fields", ["Field", "Scored as", "Why"], rows, note)


@dataclass
class _Run:
    """Events in a row without a usable value."""

    offset: int = 0
    length: int = 0
    is_text: bool = False
    is_first: bool = False  # whether the field had no value before
    newcomers: Sequence[str] = ()  # fields that the first events did not have


class _History:
    def __init__(self) -> None:
        self.events = self.usable = self.unusable = 0
        self.run, self.longest = _Run(), _Run()

    def add_usable(self, count: int) -> None:
        """As `add`, for events that all have a usable value."""
        self.run = _Run() if self.run.length else self.run
        self.events += count
        self.usable += count

    def add(
        self, events: Events, first: int, kinds: Bytes, lacking: Flags, known: set[str]
    ) -> None:
        """`kinds` and `lacking` are those of the events from `first` on."""
        starts, stops = (
            np.flatnonzero(np.diff(lacking, prepend=False, append=False)).reshape(-1, 2).T
        )
        counts = (starts == 0) | (stops == len(kinds)) | (stops - starts >= _LONG_RUN)
        for start, stop in zip(starts[counts].tolist(), stops[counts].tolist(), strict=True):
            if start or not self.run.length:
                is_text, is_first = bool(kinds[start] == TEXT), not (start or self.usable)
                self.run = _Run(events.offsets.item(first + start), 0, is_text, is_first)
            self.run.length += stop - start
            if self.run.length - (stop - start) < _LONG_RUN <= self.run.length:
                paths = leaves(events.originals([first + stop - 1])[0])
                self.run.newcomers = [path for path in paths if path not in known][:3]
            if self.run.length > self.longest.length:
                self.longest = self.run
        self.run = self.run if lacking[-1] else _Run()
        self.events += len(kinds)
        self.usable += len(kinds) - int(np.count_nonzero(lacking))
        self.unusable += int(np.count_nonzero(lacking & (kinds != MISSING)))


class FieldCheck:
    """Follows each scored field through a file. `fields` are those of a model that came with it."""

    def __init__(self, fields: Sequence[Field] = ()) -> None:
        self._known = {field.path for field in fields}
        self._histories: defaultdict[str, _History] = defaultdict(_History)

    def add(self, events: Events, paths: tuple[str, ...], fields: Sequence[Field]) -> None:
        """`paths` are the detector's, since a batch of one piece usually still holds those."""
        if not len(events):
            return
        self._known = self._known or set(leaves(events.originals([0])[0]))
        roles = {each.path: each.role for each in fields if each.role and not each.is_empty}
        watched = [(at, self._histories[path]) for at, path in enumerate(paths) if path in roles]
        is_number = np.array([roles.get(path) in ("number", "counter") for path in paths])
        for piece in pieces(len(events), len(paths)) if watched else ():
            kinds = events.cells_in(paths, piece).kinds
            lacking = (kinds == MISSING) | (kinds == UNUSABLE) | ((kinds == TEXT) & is_number)
            lacks_any = lacking.any(axis=0).tolist()
            for at, history in watched:
                if lacks_any[at]:
                    column = kinds[:, at].copy(), lacking[:, at].copy()
                    history.add(events, piece.start, *column, self._known)
                else:
                    history.add_usable(len(kinds))

    def warnings(self) -> list[str]:
        found, rest = [*self._warnings()], "other fields also lack usable values"
        more = len(found) - MAX_WARNINGS
        return found[:MAX_WARNINGS] + [f"{more:,} {rest}"] * (more > 0)

    def _warnings(self) -> Iterator[str]:
        for path, seen in self._histories.items():
            run, field = seen.longest, f'"{name(path)}"'
            is_usually_there = 2 * seen.usable >= seen.events - run.length
            came_later = path not in self._known and run.is_first
            if run.length >= _LONG_RUN and is_usually_there and not came_later:
                state = "holds text in place of numbers" if run.is_text else "has no usable value"
                text = (
                    f"{field} {state} in {run.length:,} events in a row, from offset {run.offset}"
                )
                if run.newcomers and not run.is_text:
                    names = " and ".join(f'"{name(each)}"' for each in run.newcomers)
                    text += f". They have {names} instead: was it renamed?"
                yield text
            elif seen.unusable > _MANY_UNUSABLE * seen.events:
                yield f"{field} has {count(seen.unusable, 'value')} that cannot be scored"
