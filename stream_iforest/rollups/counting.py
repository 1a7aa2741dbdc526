"""The kernels that add events, or other tallies, to a hash table of tallies."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_iforest.frame import Records
from stream_iforest.kernel import inlined, no_alloc
from stream_iforest.keys import NO_KEY, combine
from stream_iforest.records import MISSING, NUMBER, UNUSABLE, Cells, Codes, Floats, Ints
from stream_iforest.rollups import items
from stream_iforest.rollups.items import ABSENT, EVENTS, HEADER

MOST_GROUPS = 10_000  # in one bucket of one partition
_MOST_VALUES, _VALUES_A_GROUP = 512, 32  # of one category in a bucket
# Of a group's n-th event in a bucket, the numbers are sampled with a chance of `size / n`.
_SMALLEST_SAMPLE, _LARGEST_SAMPLE, _SAMPLED_VALUES = 8, 512, 1 << 17
_THIN_CELLS = 4096  # groups times numbers, for each event of a group that is not sampled
_FARTHEST_AHEAD = 86_400  # seconds
_EMPTY = -1

# An event that first had a group, or a category's value, in its bucket.
FIRST = np.dtype([("key", "u8"), ("event", "i4"), ("column", "i4")])
GROUP_COLUMN = -1


class Table(NamedTuple):
    rows: Records  # of TALLY
    entries: NDArray[np.int32]  # open addressing; each entry is a row, or _EMPTY
    used: Ints  # one number: how many rows are in use


class Layout(NamedTuple):
    """What one rollup counts. `categories` and `numbers` are columns of the cells."""

    rollup: int
    every: float
    wait: float
    categories: Ints
    numbers: Ints
    fields: Ints  # the id of each column
    most_rows: int  # in one bucket; after that, only its events are counted
    room: int  # the rows that one event can add
    is_unread: bool
    skips_thin: bool  # among very many groups, only the busy ones have their numbers counted


class Times(NamedTuple):
    stated: Floats
    clock: Floats


class Key(NamedTuple):
    rollup: int
    end: float
    group: np.uint64


def table_of(tallies: Records, room: int) -> Table:
    """A table with the sums of `tallies`, and room for at least so many more rows."""
    size = max(256, 1 << (len(tallies) + room - 1).bit_length())
    table = Table(
        np.empty(size, tallies.dtype), np.full(2 * size, _EMPTY, np.int32), np.zeros(1, np.int64)
    )
    _add_all(table, tallies)
    return table


@no_alloc
def _add_all(table: Table, tallies: Records) -> None:
    for each in tallies:
        key = Key(int(np.int64(each.rollup)), each.end, each.group)
        table.rows[_row(table, key, int(np.int64(each.field)), each.item)].weight += each.weight


@no_alloc
def count(
    table: Table,
    layout: Layout,
    cells: Cells,
    groups: Codes,
    times: Times,
    at: int,
    firsts: Records,
) -> tuple[int, int, int]:
    """Tally the events from `at` on, until the table or `firsts` is full.

    Returns the next event, how many `firsts` were written, and how many events were late. A late
    event is counted in the present bucket, so that it does not look like lost traffic.
    """
    rows, room, written, late = table.rows, layout.room, 0, 0
    last, header, size, row = Key(layout.rollup, np.nan, HEADER), 0, 0, 0
    for i in range(at, len(groups)):
        if table.used[0] + room > len(rows) or written + room > len(firsts):
            return i, written, late
        time, clock = times.stated[i], times.clock[i]
        is_late = time < clock - layout.wait
        time, late = clock if is_late or np.isnan(time) else time, late + is_late
        if groups[i] == NO_KEY or not 0 <= time <= clock + _FARTHEST_AHEAD:
            continue
        if not last.end - layout.every <= time < last.end:
            last = Key(layout.rollup, (np.floor(time / layout.every) + 1) * layout.every, HEADER)
            header, size = _row(table, last, EVENTS, items.GROUPS), _row(table, last, 0, items.ROWS)
        key, before = Key(layout.rollup, last.end, groups[i]), table.used[0]
        if key.group != last.group:
            row = _find(table, key, EVENTS, items.COUNT)
        if row == _EMPTY:
            if rows[header].weight >= MOST_GROUPS:
                last = Key(layout.rollup, last.end, HEADER)
                rows[_row(table, last, EVENTS, items.LEFT_OUT)].weight += 1
                continue
            row = _row(table, key, EVENTS, items.COUNT)
            rows[header].weight += 1
            written = _note_first(firsts, written, key.group, i, GROUP_COLUMN)
        last = key
        rows[row].weight += 1
        if is_late and times.stated[i] < key.end - layout.every:
            rows[_row(table, key, EVENTS, items.LATE)].weight += 1
        if layout.is_unread:
            rows[_row(table, key, EVENTS, items.UNREAD)].weight += 1
        elif rows[size].weight < layout.most_rows:
            known = rows[header].weight
            written = _count_categories(table, layout, key, cells, i, known, firsts, written)
            _count_numbers(table, layout, key, cells, i, known, rows[row].weight)
            rows[size].weight += table.used[0] - before
    return len(groups), written, late


@inlined
def _count_categories(
    table: Table,
    layout: Layout,
    key: Key,
    cells: Cells,
    i: int,
    groups: float,
    firsts: Records,
    written: int,
) -> int:
    for column in layout.categories:
        field, kind = layout.fields[column], cells.kinds[i, column]
        is_absent = (kind == MISSING) | (kind == UNUSABLE)
        item = ABSENT if is_absent else combine(np.uint64(field), cells.codes[i, column])
        row = _find(table, key, field, item)
        if row == _EMPTY:
            values = table.rows[_row(table, Key(key.rollup, key.end, HEADER), field, items.ROWS)]
            values.weight += 1
            if values.weight > _MOST_VALUES + _VALUES_A_GROUP * groups:
                item = items.OTHER
            elif not is_absent:
                written = _note_first(firsts, written, item, i, column)
            row = _row(table, key, field, item)
        table.rows[row].weight += 1
    return written


@inlined
def _count_numbers(
    table: Table, layout: Layout, key: Key, cells: Cells, i: int, groups: float, seen: float
) -> None:
    cells_in_all = groups * len(layout.numbers)
    seen -= cells_in_all // _THIN_CELLS * layout.skips_thin
    if not cells_in_all or seen < 1:
        return
    share = _SAMPLED_VALUES / cells_in_all
    weight = max(seen / min(max(share, _SMALLEST_SAMPLE), _LARGEST_SAMPLE), 1.0)
    if weight > 1:
        # A hash and not every n-th event, as sources often take turns.
        draw = combine(combine(np.uint64(seen), np.uint64(key.end)), HEADER) >> np.uint64(40)
        if draw * weight >= 2.0**24:
            return
        table.rows[_row(table, key, EVENTS, items.VARIANCE)].weight += weight * (weight - 1)
    for column in layout.numbers:
        item = items.bin_of(cells.values[i, column]) if cells.kinds[i, column] == NUMBER else ABSENT
        table.rows[_row(table, key, layout.fields[column], item)].weight += weight


@inlined
def _note_first(firsts: Records, written: int, key: np.uint64, event: int, column: int) -> int:
    firsts[written].key, firsts[written].event, firsts[written].column = key, event, column
    return written + 1


@inlined
def _seek(table: Table, key: Key, field: int, item: np.uint64) -> int:
    """The entry that holds this tally, or the empty one where it belongs."""
    mixed = combine(key.group + np.uint64(key.end) + (np.uint64(field) << np.uint64(32)), item)
    mask = len(table.entries) - 1
    at = np.int64(mixed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(34)) & mask
    while table.entries[at] != _EMPTY:
        row = table.rows[table.entries[at]]
        same = (row.item == item) & (row.group == key.group) & (row.end == key.end)
        if same & (row.field == field) & (row.rollup == key.rollup):
            break
        at = (at + 1) & mask
    return int(at)


@inlined
def _find(table: Table, key: Key, field: int, item: np.uint64) -> int:
    """The row of a tally, or _EMPTY."""
    return int(np.int64(table.entries[_seek(table, key, field, item)]))


@inlined
def _row(table: Table, key: Key, field: int, item: np.uint64) -> int:
    """The row of a tally, which is added if there is none."""
    at = _seek(table, key, field, item)
    if table.entries[at] == _EMPTY:
        table.entries[at] = table.used[0]
        row = table.rows[table.used[0]]
        row.rollup, row.end, row.group = key.rollup, key.end, key.group
        row.field, row.item, row.weight = field, item, 0
        table.used[0] += 1
    return int(np.int64(table.entries[at]))
