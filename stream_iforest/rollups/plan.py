"""Which rollups a partition counts, and which fields in each."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from stream_iforest.records import Cells, Codes
from stream_iforest.rollups.counting import Layout
from stream_iforest.rollups.items import field_id
from stream_iforest.settings import Settings
from stream_iforest.settings.base import seconds
from stream_iforest.settings.paging import RollupSettings

_LONGEST_WAIT = 10.0  # seconds
_ROWS, _FEWEST_ROWS = 1 << 20, 1 << 15  # in a bucket: of all partitions together, and of each


class Fields(NamedTuple):
    """What a partition has inferred."""

    paths: tuple[str, ...]  # the columns of its cells
    roles: Mapping[str, str | None] | None  # None during the warm-up
    entity: list[str]
    entity_keys: Callable[[Cells], Codes]
    is_series: bool
    label: Callable[[str, Any], Any]  # a path's value as summaries may hold it


class Rollup(NamedTuple):
    by: list[str]
    columns: list[int]  # of `by`
    layout: Layout


def wait(every: float) -> float:
    """For how many seconds a bucket stays open for late events."""
    return min(_LONGEST_WAIT, every)


def last_closed(clock: float, every: float) -> float:
    """The end of the last bucket that has closed by this event time."""
    return (clock - wait(every)) // every * every


def plan(settings: Settings, fields: Fields, partitions: int) -> list[Rollup]:
    """The configured rollups, and by default the whole topic's and the entities'."""
    if settings.rollups is None:
        return []
    asked = {(frozenset(each.paths), seconds(each.every)): each for each in settings.rollups}
    groupings = {by for by, _ in asked}
    defaults = {frozenset(by): RollupSettings(by) for by in ([], fields.entity)}
    implied = [each for by, each in defaults.items() if by not in groupings]
    groupings |= set(defaults)

    def rollup(each: RollupSettings) -> Rollup:
        by, every, roles = each.paths, seconds(each.every), fields.roles or {}
        # A series' own scorers judge its values over time.
        is_judged = fields.is_series and each in implied
        numbers = [roles.get(path) == "number" and not is_judged for path in fields.paths]
        # The shares of a field that some rollup groups by are that rollup's rates.
        categories = [
            roles.get(path) in ("category", "text")
            and not any({*by, path} <= other for other in groupings)
            and not (is_judged and by)
            for path in fields.paths
        ]
        ids = [field_id(path, roles.get(path)) for path in fields.paths]
        layout = Layout(
            zlib.crc32(repr((sorted(by), every)).encode()),
            every,
            wait(every),
            np.flatnonzero(categories),
            np.flatnonzero(numbers),
            np.array(ids, np.int64),
            max(_FEWEST_ROWS, _ROWS // partitions),
            9 + 2 * sum(categories) + sum(numbers),
            fields.roles is None,
            each in implied,  # an entity's baselines judge each of its values
        )
        return Rollup(by, [fields.paths.index(path) for path in sorted(by)], layout)

    return [rollup(each) for each in (*implied, *asked.values())]
