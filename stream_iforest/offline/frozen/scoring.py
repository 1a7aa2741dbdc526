"""Score a file with a frozen model, on all cores and in bounded memory."""

import functools
import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stream_iforest.decode.columns import pieces
from stream_iforest.decode.scalars.shapes import source_of
from stream_iforest.decode.telemetry import IS_COUNTER, SERIES
from stream_iforest.detector import Detector
from stream_iforest.errors import UserError, did_you_mean
from stream_iforest.offline.files import EventSource
from stream_iforest.offline.frozen.counts import Counts
from stream_iforest.offline.frozen.parallel import ordered_map
from stream_iforest.offline.frozen.passed_columns import passed_columns
from stream_iforest.offline.frozen.spool import Spool, TypedColumn
from stream_iforest.pages import printable
from stream_iforest.paths import is_within, leaves
from stream_iforest.records import MISSING, Events, Result

log = logging.getLogger(__name__)

SCORES = ("score", "rarity", "mean_length", "flagged")
ADDED = ("offset", *SCORES)
_REMEMBERED_PATHS = 4096


def passed_name(name: str, added: Collection[str] = ADDED) -> str:
    """An input column's name in the output: with `input_` in front if it clashes with `added`."""
    return f"input_{name}" if name.removeprefix("input_") in added else name


def score_file(
    source: EventSource,
    detector: Detector,
    spool: Spool,
    *,
    keep: Sequence[str],
    keep_all: bool,
    on_batch: Callable[[Counts], None],
    watch: Callable[[Events, Result], None] = lambda events, result: None,
) -> Counts:
    """Add each row to `spool`, with the columns that the model does not score, and `keep`."""
    is_passed = _passed_paths(detector, keep, keep_all=keep_all)

    def work(decode: Callable[..., Events]) -> tuple[Events, Result, dict[str, TypedColumn]]:
        events = decode(detector.paths)
        return events, detector.score(events), passed_columns(events, is_passed)

    counts = Counts()
    for events, result, passed in ordered_map(work, source.unordered()):
        if len(events) and not counts.rows:
            _check_fields(events, detector, source.name)
            _check_kept(keep, passed, events)
        added = {name: TypedColumn.of(pa.array(getattr(result, name))) for name in SCORES}
        passed = {passed_name(name): column for name, column in passed.items()}
        spool.add({"offset": TypedColumn.of(pa.array(result.offsets))} | passed | added)
        counts.add(events)
        counts.flagged += int(np.count_nonzero(result.flagged))
        watch(events, result)
        on_batch(counts)
    if not counts.rows:
        cause = f"; at {counts.first_reject}" if counts.rejects else ""
        raise UserError(f"{source.name} holds no row that can be scored{cause}")
    return counts


def _passed_paths(
    detector: Detector, keep: Sequence[str], *, keep_all: bool
) -> Callable[[str], bool]:
    """Which paths are written out. Keys that keep changing, such as ids, would each be a column."""
    scored = set(detector.paths) - {*detector.settings.entity_paths, SERIES}
    known = {field.path for field in detector.fields}
    roots = (path[:-1] for path in sorted(known) if path == "*" or path.endswith(".*"))
    maps = tuple(root for root in roots if not (keep_all or is_within(root, keep)))
    for root in maps:
        log.warning(
            "the keys in '%s*' keep changing, so only the common ones are written out",
            printable(root, 200),
        )

    @functools.lru_cache(_REMEMBERED_PATHS)
    def is_passed(path: str) -> bool:
        is_stray = path.startswith(maps) and path not in known
        return keep_all or not (path in scored or is_stray) or is_within(path, keep)

    return is_passed


def _check_fields(events: Events, detector: Detector, name: str) -> None:
    """Raise if the events have none of the model's fields, and warn if they lack some."""
    paths = tuple(p for p in detector.paths if p != IS_COUNTER and not source_of(p)[1])
    seen = np.zeros(len(paths), np.bool_)
    for piece in pieces(len(events), len(paths)):
        seen |= (events.cells_in(paths, piece).kinds != MISSING).any(axis=0)
    absent = [path for path, is_seen in zip(paths, seen, strict=True) if not is_seen]
    listed = ", ".join(f"'{printable(path, 200)}'" for path in absent[:5]) + ", ..." * (
        len(absent) > 5
    )
    if not seen.any():
        raise UserError(f"the first rows of {name} have none of the model's fields: {listed}")
    if absent:
        log.warning("the first rows of %s have no value in the model's fields %s", name, listed)


def _check_kept(keep: Sequence[str], passed: dict[str, Any], events: Events) -> None:
    for root in keep:
        if not any(is_within(path, [root]) for path in passed):
            hint = did_you_mean(root, leaves(events.originals([0])[0]))
            raise UserError(f'there is no column "{root}" in the first rows{hint}')
