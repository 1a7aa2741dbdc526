"""Something familiar but uncommon that suddenly takes over, as errors do in an outage.

Each thing has Page's CUSUM for "half of the other events have turned into this". Healthy streams
come in runs too, so the score must pass several times the highest that was healthy.
"""

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.evidence.tally import HALF_LIFE
from stream_iforest.features.keys import grown
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import Flags, Floats, Ints

UNCOMMON = 0.15  # the greatest usual share of a thing that can surge
_LEAST_LIMIT, _MARGIN = 30.0, 5.0
_MISS = 0.3  # what an event without the thing takes off its score; one with it adds at most 1
_HEADROOM = 6.0  # over the limit; it is small, so that alerts stop when the surge does
_YOUNG = 950  # events, which only show how long healthy runs are
_RECENT = 500  # events; a swing that is slower than this is followed
_SCORE, _LAST, _HIGHEST, _HIT, _LIMIT, _COUNT, _EVENTS, _LATELY, _HEALTHY = range(9)


class Surges(Struct):
    """A sighting is an entry of `rows`, which says when, and of `things`, which says of what."""

    pooled: bool = False  # the things are one field's values, so the runs of one excuse all
    state: Floats = field(default_factory=lambda: np.zeros((0, 9)))
    clock: int = 0  # events

    def follow(self, rows: Ints, things: Ints, events: int) -> list[tuple[int, Ints, float]]:
        """Each thing that surges in the next `events`, with those rows and its usual share."""
        start, self.clock = self.clock, self.clock + events
        if not len(rows):
            return []
        surging = np.empty(len(rows), np.int64)
        if not (found := _follow(rows, things, start, self.state, surging)):
            return []
        rows, things = rows[surging[:found]], things[surging[:found]]
        shares = self.state[:, _COUNT] / np.maximum(self.state[:, _EVENTS], 1)
        return [(i, rows[things == i], shares.item(i)) for i in np.unique(things).tolist()]

    def learn(self, rows: Ints, things: Ints, learned: Flags, accepted: Flags) -> None:
        """`learned` marks the events that were followed last, and `accepted` marks things."""
        self.state = state = grown(self.state, len(accepted))
        if self.pooled:
            state[:, _EVENTS] = state[:, _EVENTS].max(initial=0)
        _learn(rows, things, learned, accepted, self.clock, state)
        _set_limits(state, self.pooled)


def sightings(marks: Flags) -> tuple[Ints, Ints]:
    """The rows and things of an (events, things) array."""
    places = marks.ravel().nonzero()[0]
    return np.divmod(places, marks.shape[1]) if len(places) else (places, places)


@frugal
def _follow(rows: Ints, things: Ints, clock: int, state: Floats, surging: Ints) -> int:
    found = 0
    for i in range(len(rows)):
        thing, now = things[i], clock + rows[i]
        if 0 <= thing < len(state):
            misses, limit = max(now - state[thing, _LAST] - 1, 0), state[thing, _LIMIT]
            score = max(state[thing, _SCORE] - _MISS * misses, 0) + state[thing, _HIT]
            state[thing, _SCORE], state[thing, _LAST] = min(score, limit + _HEADROOM), now
            state[thing, _HIGHEST] = max(state[thing, _HIGHEST], score)
            if score > limit:
                surging[found] = i
                found += 1
    return found


@inlined
def _is_calm(own: Floats) -> bool:
    """A run that may become a surge must not be its own yardstick."""
    return bool(own[_HIGHEST] <= _LEAST_LIMIT or own[_LIMIT] == np.inf)


@frugal
def _learn(
    rows: Ints, things: Ints, learned: Flags, accepted: Flags, clock: int, state: Floats
) -> None:
    events, fading = 0, 0.5 ** (len(learned) / HALF_LIFE)
    for healthy in learned:
        events += healthy
    weight = 1 - np.exp(-events / _RECENT)
    for own in state:
        own[_COUNT] *= fading
        own[_EVENTS] = own[_EVENTS] * fading + events
        own[_HEALTHY] *= fading
        own[_LATELY] *= 1 - weight * _is_calm(own)
    for i in range(len(rows)):
        thing = things[i]
        if 0 <= thing < len(state) and learned[rows[i]]:
            state[thing, _COUNT] += 1
            state[thing, _LATELY] += weight / events * _is_calm(state[thing])
    for thing in range(len(accepted)):
        own = state[thing]
        surged = own[_HIGHEST] > own[_LIMIT]
        if surged and accepted[thing]:
            own[_SCORE], own[_HIGHEST], own[_LATELY] = 0, 0, 1
        elif own[_SCORE] <= _MISS * (clock - own[_LAST]) or own[_LIMIT] == np.inf:
            # A surge doubles the limit: an outage alerts again, a nightly batch not for long.
            healthy = 2 * own[_LIMIT] / _MARGIN if surged else own[_HIGHEST]
            own[_HIGHEST], own[_HEALTHY] = 0, max(own[_HEALTHY], healthy)
        usual = max(own[_COUNT] / max(own[_EVENTS], 1), own[_LATELY], 1e-9)
        own[_HIT] = min(np.log10(0.5 + 0.5 / usual), 1.0)


@frugal
def _set_limits(state: Floats, pooled: bool) -> None:
    of_all = 0.0
    for own in state:
        of_all = max(of_all, own[_HEALTHY] * pooled)
    for own in state:
        limit = max(_LEAST_LIMIT, _MARGIN * max(own[_HEALTHY], of_all))
        watched = own[_EVENTS] > _YOUNG and own[_COUNT] <= UNCOMMON * own[_EVENTS]
        own[_LIMIT] = limit if watched else np.inf
