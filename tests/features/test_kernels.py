"""The stateful kernels against plain Python, however their input is cut into batches."""

import math
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.features import baselines
from stream_iforest.features.baselines import Baselines
from stream_iforest.features.clock import Clock
from stream_iforest.features.columns import Sheet
from stream_iforest.features.keys import NO_KEY, NO_SLOT, KeyTable, Places
from stream_iforest.features.measures.counters import Counter
from stream_iforest.features.measures.windows import TICKS, Window
from stream_iforest.features.series import novelty, seasons

cuts = st.lists(st.integers(1, 300), max_size=5)
few = st.integers(0, 5)


def parts(count, cuts):
    return [slice(a, b) for a, b in pairwise([0, *sorted({c for c in cuts if c < count}), count])]


def codes(keys):
    return np.array(keys, np.uint64)


def alone(count):
    return Places(np.zeros(count, np.int64), np.zeros(count, np.bool_), 1)


def plain_slots(keys, capacity):
    """GCLOCK. Gives each key's slot, and whether it was given out just then."""
    stored, hits, hand = [], [], 0
    for key in keys:
        fresh = key not in stored
        if not fresh:
            hits[stored.index(key)] = min(hits[stored.index(key)] + 1, 63)
        elif len(stored) < capacity:
            stored, hits = [*stored, key], [*hits, 0]
        else:
            while hits[hand]:
                hits[hand], hand = hits[hand] - 1, (hand + 1) % capacity
            stored[hand], hand = key, (hand + 1) % capacity
        yield stored.index(key), fresh


@given(st.lists(st.integers(0, 60), min_size=30, max_size=300), st.integers(1, 40), cuts)
def test_the_key_table_is_a_gclock_cache(keys, capacity, cuts):
    table, expected = KeyTable(capacity), list(plain_slots(keys, capacity))
    placed = [table.place(codes(keys[part])) for part in parts(len(keys), cuts)]
    assert [pair for each in placed for pair in zip(*each[:2], strict=True)] == expected
    assert table.evictions == sum(fresh for _, fresh in expected) - len(table)
    owners = {slot: key for key, (slot, _) in zip(keys, expected, strict=True)}
    slots = {key: slot for slot, key in owners.items()}
    assert table.find(codes(range(61))).slots.tolist() == [slots.get(k, NO_SLOT) for k in range(61)]


def test_an_event_without_a_key_takes_no_slot():
    table = KeyTable(4)
    assert table.place(codes([NO_KEY, 7])).slots.tolist() == [NO_SLOT, 0]
    assert len(table) == 1


@pytest.mark.parametrize("measure", ["count", "sum", "distinct"])
@given(
    events=st.lists(
        st.tuples(st.sampled_from([0, 0.01, 1, 3, 20]), few, st.sampled_from([1, 2.5, -4, 1e15])),
        min_size=30,
        max_size=200,
    ),
    capacity=st.sampled_from([3, 9]),
    cuts=cuts,
)
def test_a_window_totals_each_entitys_recent_events(measure, events, capacity, cuts):
    span, (gaps, keys, values) = 16.0, map(np.array, zip(*events, strict=True))
    now, table = gaps.cumsum() + 0.0, KeyTable(capacity)
    window = Window(span, KeyTable(100) if measure == "distinct" else None)
    amounts = values + 0.0 if measure == "sum" else np.ones(len(now))
    pairs = codes(keys * 10 + np.unique(values, return_inverse=True)[1])
    totals = [
        window.slide(now[part], table.place(codes(keys[part])), amounts[part], pairs[part])
        for part in parts(len(now), cuts)
    ]

    seen, expected, ticks = defaultdict(list), [], now * (TICKS / span) // 1
    for i, (_, fresh) in enumerate(plain_slots(keys, capacity)):
        seen[keys[i]] = [j for j in seen[keys[i]] if not fresh and ticks[j] > ticks[i] - TICKS] + [
            i
        ]
        inside = values[seen[keys[i]]]
        total = {"count": len(inside), "sum": math.fsum(inside), "distinct": len(set(inside))}
        expected.append(total[measure] if now[i] >= now[0] + span else np.nan)
    np.testing.assert_allclose(np.concatenate(totals), expected, rtol=1e-12)


@given(st.lists(st.tuples(few, st.integers(0, 50)), min_size=1, max_size=200), cuts)
def test_a_counter_gives_each_entitys_steps(events, cuts):
    totals, rows, expected = {}, [], []
    for key, step in events:
        expected.append(step if key in totals else np.nan)
        totals[key] = totals.get(key, 1000) + step
        rows.append([float(totals[key])])
    rows, keys, table, counter = np.array(rows), codes(events)[:, 0].copy(), KeyTable(9), Counter(0)
    for part in parts(len(rows), cuts):
        counter.to_steps(rows[part], table.place(keys[part]))
    np.testing.assert_array_equal(rows[:, 0], expected)


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([90, 100, 3, 13], [10, None, 10]),
        ([80, 100, 90, 110, 120], [20, None, None, 10]),
        ([10, 20, np.nan, 40, 50], [10, None, None, 10]),
    ],
    ids=["reset", "late", "missing"],
)
def test_a_counter_has_no_step_where_it_cannot_know(values, steps):
    rows = np.array(values, float)[:, None].copy()
    Counter(0).to_steps(rows, alone(len(rows)))
    np.testing.assert_array_equal(rows[1:, 0], np.array(steps, float))


@given(st.integers(0, 999), st.integers(100, 600), cuts)
def test_a_baseline_is_a_running_mean_and_deviation(seed, count, cuts):
    rng = np.random.default_rng(seed)
    keys = rng.integers(0, 3, count)
    values = 100 + 10 * keys + rng.uniform(-3, 3, count)
    healthy, table, learner = rng.random(count) < 0.9, KeyTable(3), Baselines.empty()
    learner.add(0, values)
    for part in parts(count, cuts):
        learner.learn(values[part, None].copy(), table.place(codes(keys[part])), healthy[part])
    sheet = Sheet.blank(3, 1, 1)
    sheet.rows[:, 0] = 500
    learner.compare(sheet, 0, table.find(codes(range(3))), frozen=True)

    for key in range(3):
        own = healthy[keys == key]
        own[0] = True
        mean = variance = 0.0
        for seen, value in enumerate(values[keys == key][own], 1):
            weight, gap = 1 / min(seen, baselines.MEMORY), value - mean
            mean, variance = mean + weight * gap, (1 - weight) * (variance + weight * gap**2)
        assert sheet.centres[key, 0] == pytest.approx(mean, rel=1e-5)
        assert 1 <= sheet.spreads[key, 0] / math.sqrt(variance) < 1 + 25 / seen
    np.testing.assert_allclose(sheet.centres + sheet.spreads * sheet.rows[:, 1:], 500)


@given(st.lists(st.floats(-20, 30), min_size=1, max_size=200), cuts)
def test_the_clock_is_the_running_maximum_of_times_that_are_near(noise, cuts):
    times, clock = np.arange(len(noise)) + np.array(noise), Clock()
    now = np.concatenate([clock.advance(times[part]) for part in parts(len(times), cuts)])
    np.testing.assert_array_equal(now, np.maximum.accumulate(times))


@given(st.lists(st.sampled_from([0, 1e9, 4e9, np.nan]), min_size=1, max_size=20), cuts)
def test_the_clock_never_runs_back_and_returns_from_wrong_times(wrong, cuts):
    ticks = 1.8e9 + np.arange(300.0)
    times, clock = np.concatenate([ticks[:50], np.repeat(wrong, 9), ticks[50:]]), Clock()
    now = np.concatenate([clock.advance(times[part]) for part in parts(len(times), cuts)])
    np.testing.assert_array_equal(now, Clock().advance(times))
    assert (np.diff(now) >= 0).all()
    assert (clock.latest, now[-1] - now[-101]) == (ticks[-1], 100)


def test_one_wrong_time_does_not_move_the_clock():
    assert Clock().advance(np.array([10.0, 4e9, 11, 0, np.nan])).tolist() == [10, 10, 11, 11, 11]


@given(st.lists(st.integers(-500, 500), min_size=5, max_size=300), st.integers(1, 4), cuts)
def test_the_memory_of_levels_finds_the_nearest_earlier_values(values, lag, cuts):
    signal, memory = np.array(values, float), novelty.Novelty.empty(lag)
    pieces = [signal[part] for part in parts(len(signal), cuts)]
    levels = np.vstack([memory.follow(some, alone(len(some)), some * 0) for some in pieces])
    for i in range(lag, len(values)):
        earlier = values[: i - lag + 1]
        below = max((v for v in earlier if v < values[i]), default=min(earlier))
        above = min((v for v in earlier if v >= values[i]), default=max(earlier))
        assert levels[i].tolist() == [min(earlier), below, above, max(earlier)]


def test_a_full_memory_keeps_the_extremes(rng):
    signal, memory = rng.normal(size=30_000), novelty.Novelty.empty()
    signal[100] = 50
    levels = memory.follow(signal, alone(len(signal)), np.empty(len(signal)))
    assert levels[-1, [0, 3]].tolist() == [signal[:-1].min(), 50]
    assert (np.diff(memory.values[0]) > 0).all()


@given(st.integers(0, 999))
def test_a_season_expects_the_middle_of_the_earlier_days(seed):
    days = np.random.default_rng(seed).normal(size=(6, 24))
    times = 1.8e9 // 86_400 * 86_400 + np.arange(days.size) * 3600.0
    forecast = seasons.Season.empty().follow(days.ravel(), times, alone(days.size))
    expected = forecast[seasons.EXPECTED, -24:]
    np.testing.assert_allclose(expected, np.median(days[:5], axis=0), atol=1e-5)
