"""Tests of what a sample of numbers is, given the order in which they came."""

import numpy as np

from stream_iforest.records import Codes, Floats, Ints

SERIES_PACE = 10  # seconds between samples from which they are a series
_YEAR = 365 * 86_400


def pairs(values: Floats, entities: Codes) -> tuple[Floats, Floats]:
    """Each value that has a next one of the same entity, and that next one."""
    order = np.argsort(entities, kind="stable")
    same = entities[order][1:] == entities[order][:-1]
    return values[order][:-1][same], values[order][1:][same]


def pace(times: Floats, entities: Codes, fewest: float = 20) -> float | None:
    """The seconds between an entity's events, if most such gaps are about the same.

    The sample must have `fewest` gaps for each entity, on average.
    """
    earlier, later = pairs(times, entities)
    gaps = later - earlier
    entity_count = len(times) - len(gaps)
    usual = float(np.median(gaps)) if len(gaps) >= fewest * entity_count else 0
    return usual if usual > 0 and (np.abs(gaps - usual) <= 0.2 * usual).mean() > 0.7 else None


def ranks(values: Floats) -> Floats:
    """Equal values share the middle of their ranks."""
    _, order, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((ties.cumsum() - ties / 2)[order])


def groups(keys: Codes) -> Ints:
    """Keys as the numbers from 0 up."""
    return np.unique(keys, return_inverse=True)[1]


def explained(values: Floats, groupings: list[Ints]) -> list[float]:
    """For each way to group some values, the share of their variance that lies between groups.

    Ranks show a difference between large groups, and sizes one that a small group makes.
    """
    known, shares = np.isfinite(values), [0.0] * len(groupings)
    if (count := np.count_nonzero(known)) < 100 or not groupings:
        return shares
    sizes = np.clip(values[known], *np.sort(values[known])[[3, -4]])
    views = ranks(values[known]), sizes / (np.abs(sizes).max() or 1)
    for view in views:
        view -= view.mean()
        if (total := view @ view) < 1e-20:
            continue
        for index, grouping in enumerate(groupings):
            members = np.bincount(own := grouping[known])
            if count >= 3 * (found := np.count_nonzero(members)):
                within = total - (np.bincount(own, view) ** 2 / np.maximum(members, 1)).sum()
                shares[index] = max(
                    shares[index], 1 - within / total * (count - 1) / (count - found)
                )
    return shares


def rising_steps(values: Floats, entities: Codes) -> Floats | None:
    """The steps of values that only rise, but for a few resets or late events."""
    earlier, later = pairs(values, entities)
    ups, downs = (later > earlier).sum(), (later < earlier).sum()
    return (later / 2 - earlier / 2)[later >= earlier] * 2 if ups > max(15, 50 * downs) else None


def never_fall(values: Floats, entities: Codes) -> bool:
    """True also of a counter of rare things, which may not move at all in the sample."""
    earlier, later = pairs(values, entities)
    return bool(len(later) > 15 and (later >= earlier).all())


def like_numbering(steps: Floats, *, named: bool) -> bool:
    """Whether the steps are those of a sequence number: nearly all the same.

    One partition sees only some of a topic's numbers, so for a field that is `named` like an
    identifier it is enough that the least step is 1.
    """
    return bool((steps == np.median(steps)).mean() > 0.9 or (named and steps.min() == 1))


def like_shuffled_numbering(values: Floats) -> bool:
    """Several producers interleave one sequence, so it is out of order only locally.

    A drifting level whose values lay this close together would repeat some.
    """
    dense = len(values) >= 20 and values.max() / 50 - values.min() / 50 < len(values)
    return bool(dense and len(np.unique(values)) == len(values) and _in_order(values))


def like_timestamps(values: Floats, times: Floats, *, surely_named: bool, named: bool) -> bool:
    """Whether the values are epoch times, in seconds, milli-, micro- or nanoseconds.

    The field's name may suggest a time (`named`), or allow nothing else (`surely_named`).
    """
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], method="lower")
    for unit in 1, 1e3, 1e6, 1e9:
        if 1e9 <= middle / unit < 4.1e9:
            recent = 1.4e9 < middle / unit < 2.3e9
            tight = high / unit - low / unit < _YEAR / 12
            on_time = (np.abs(values / unit - times) < 86_400).mean() > 0.5
            untimed = np.isnan(times).all()
            ticking = recent and _in_order(values) and (named or (untimed and tight))
            return bool(surely_named or on_time or ticking or (named and tight))
    return False


def like_early_timestamps(values: Floats) -> bool:
    """Epoch times of 1973 to 2014, in order. A total of time spent looks alike: check the name."""
    middle = np.quantile(values, 0.5, method="lower")
    return any(1e8 <= middle / unit <= 1.4e9 for unit in (1, 1e3, 1e6, 1e9)) and _in_order(values)


def like_calendar(values: Floats, top: int) -> bool:
    """Whether the values are a part of the calendar that runs up to `top`, such as the hour.

    They must count up, or be spread over that whole range, as a duration would not be.
    """
    if values.min() < (1900 if top > 2000 else 0) or values.max() > top:
        return False
    steps = np.diff(values)
    ticking = np.isin(steps, (0, 1)).mean() > 0.8 and (steps < 0).mean() < 0.01 + 1 / top
    spread = values.max() > 0.7 * top and values.std() > top / 7 and values.mean() > top / 3
    return bool(ticking or spread or top in (1, 2100))


def like_clock(values: Floats) -> bool:
    """Whether the values are times of day, written as 1545 for 15:45."""
    minutes = values % 100
    in_range = values.min() >= 0 and 500 < values.max() <= 2400 and (minutes < 60).all()
    return bool(in_range and len(np.unique(minutes)) > 6 and len(np.unique(values // 100)) > 2)


def like_dates(values: Floats) -> bool:
    """Whether the values are dates, written as 20270102 or as 20270102063114."""
    days = values // 1e6 if values.max() > 1e13 else values
    valid = (days // 100 % 100 - 1) // 12 == 0, (days % 100 - 1) // 31 == 0
    return bool(days.min() > 19900000 and days.max() < 21000000 and np.all(valid))


def like_date_parts(parts: Floats) -> bool:
    """Three columns that are a year, a month and a day, as Java's dates are written in JSON."""
    parts = parts[~np.isnan(parts).any(axis=1)]
    in_range = (parts >= (1900, 1, 1)) & (parts <= (2100, 12, 31)) & (parts % 1 == 0)
    return bool(len(parts) and in_range.all())


def like_labels(values: Floats) -> bool:
    """Whether values are spread evenly, as ids are, over more than the range of a percentage."""
    low, first, third, high = np.quantile(values, [0, 0.25, 0.75, 1])
    return bool(low >= 0 and high > 100 and third - first > 0.35 * (high - low))


def _in_order(values: Floats) -> bool:
    ranked = ranks(values)
    return bool(ranked.std() and np.corrcoef(ranked, np.arange(len(values)))[0, 1] > 0.99)
