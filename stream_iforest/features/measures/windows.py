"""Sliding count, sum and distinct count in event time, for each slot.

One log holds what is inside the window, oldest first, and each slot has a running total that
entries join and leave. An owner's entries within one tick, 1/256 of the window, share an entry,
so the log grows with the active entities and not with the rate. For a distinct count the owner
is a pair of entity and value, and its new entry cancels its old one.
"""

import logging

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.keys import NO_SLOT, KeyTable, Places, grown
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import Codes, Flags, Floats, Ints

log = logging.getLogger(__name__)

TICKS = 256
MOST_ENTRIES = 1 << 21
_HEAD, _TAIL, _DROPPED = range(3)  # serial numbers; entry n lies at n modulo the log's length
_TICK, _SLOT, _AMOUNT = range(3)
_SUM, _ERROR, _BORN = range(3)


class Window(Struct):
    span: float
    pairs: KeyTable | None  # only for a distinct count
    start: float = np.nan
    entries: Floats = field(default_factory=lambda: np.zeros((16, 3)))
    ends: Ints = field(default_factory=lambda: np.array([1, 1, 0]))
    totals: Floats = field(default_factory=lambda: np.zeros((0, 3)))  # for each slot
    newest: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # for each owner

    def slide(self, now: Floats, places: Places, amounts: Floats, pairs: Codes) -> Floats:
        """Each event's total, itself included. NaN until the stream has filled one window."""
        owners = places if self.pairs is None else self.pairs.place(pairs)
        self.totals = grown(self.totals, places.room)
        self.newest = grown(self.newest, owners.room)
        self._make_room(len(now))
        totals, dropped = np.empty(len(now)), self.ends[_DROPPED]
        _slide(
            self.entries, self.ends, self.totals, self.newest, self.pairs is not None,
            now, TICKS / self.span, *places[:2], *owners[:2], amounts, totals,
        )  # fmt: skip
        if self.ends[_DROPPED] and not dropped:
            log.warning("a window holds over %d entries, so its oldest leave early", MOST_ENTRIES)
        if np.isnan(self.start):
            self.start = float(np.fmin.reduce(now))
        if not now[0] >= self.start + self.span:
            totals[~(now >= self.start + self.span)] = np.nan
        return totals

    def _make_room(self, events: int) -> None:
        needed = min(self.ends[_TAIL] - self.ends[_HEAD] + events, MOST_ENTRIES)
        while len(self.entries) < needed:
            # Both halves hold every entry, so each is found under the longer modulus.
            self.entries = np.concatenate([self.entries, self.entries])


@inlined
def _add(totals: Floats, slot: int, amount: float) -> None:
    """Compensated, so that a huge amount leaves no residue when it goes (Neumaier, 1974)."""
    before = totals[slot, _SUM]
    after = totals[slot, _SUM] = before + amount
    large, small = (before, amount) if abs(before) >= abs(amount) else (amount, before)
    totals[slot, _ERROR] += (large - after) + small


@inlined
def _cancel(entries: Floats, totals: Floats, serial: int) -> None:
    at = serial & (len(entries) - 1)
    slot = int(entries[at, _SLOT])
    if serial >= totals[slot, _BORN]:
        _add(totals, slot, -entries[at, _AMOUNT])
    entries[at, _AMOUNT] = 0


@frugal
def _slide(
    entries: Floats,
    ends: Ints,
    totals: Floats,
    newest: Ints,
    distinct: bool,
    now: Floats,
    ticks_a_second: float,
    slots: Ints,
    fresh: Flags,
    owners: Ints,
    fresh_owners: Flags,
    amounts: Floats,
    out: Floats,
) -> None:
    head, tail, mask = ends[_HEAD], ends[_TAIL], len(entries) - 1
    for i in range(len(now)):
        slot, owner, amount = slots[i], owners[i], amounts[i]
        tick = np.floor(now[i] * ticks_a_second)
        if fresh[i]:
            totals[slot, _SUM], totals[slot, _ERROR], totals[slot, _BORN] = 0, 0, tail
        if fresh_owners[i]:
            newest[owner] = 0
        if slot == NO_SLOT or np.isnan(tick):
            out[i] = np.nan
            continue
        while head < tail:
            expired = entries[head & mask, _TICK] <= tick - TICKS
            if not expired and tail - head < MOST_ENTRIES:
                break
            _cancel(entries, totals, head)
            ends[_DROPPED] += not expired
            head += 1
        if owner != NO_SLOT and abs(amount) < 1e300:
            last = newest[owner]
            live = last >= max(head, totals[slot, _BORN]) and entries[last & mask, _SLOT] == slot
            shared = live and entries[last & mask, _TICK] == tick
            if shared and not distinct:
                amount += entries[last & mask, _AMOUNT]
            if shared or (live and distinct):
                _cancel(entries, totals, last)
            if not shared:
                last = newest[owner] = tail
                tail += 1
            at = last & mask
            entries[at, _TICK], entries[at, _SLOT], entries[at, _AMOUNT] = tick, slot, amount
            _add(totals, slot, amount)
        out[i] = totals[slot, _SUM] + totals[slot, _ERROR]
    ends[_HEAD], ends[_TAIL] = head, tail
