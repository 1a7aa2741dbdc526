"""The stateful kernels against plain Python, however their input is cut into batches."""

import math
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.clock import Clock
from stream_iforest.frame import EXPECTATION, Frame
from stream_iforest.keys import NO_KEY, NO_SLOT, KeyTable, Places
from stream_iforest.transforms import baselines, levels, peaks, seasons
from stream_iforest.transforms.baselines import Baselines
from stream_iforest.transforms.counters import Counter
from stream_iforest.transforms.windows import TICKS, Window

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
    rows, keys, table, counter = (
        np.array(rows),
        codes(events)[:, 0].copy(),
        KeyTable(9),
        Counter(0, True),
    )
    for part in parts(len(rows), cuts):
        counter.to_steps(rows[part], table.place(keys[part]))
    np.testing.assert_array_equal(rows[:, 0], expected)


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([90, 100, 3, 13], [10, None, 10]),
        ([80, 100, 90, 110, 120], [20, None, None, 10]),
        ([10, 20, np.nan, 40, 50], [10, None, 20, 10]),
    ],
    ids=["reset", "late", "missing"],
)
def test_a_counter_has_no_step_where_it_cannot_know(values, steps):
    rows = np.array(values, float)[:, None].copy()
    Counter(0, True).to_steps(rows, alone(len(rows)))
    np.testing.assert_array_equal(rows[1:, 0], np.array(steps, float))


@pytest.mark.parametrize(("certain", "step"), [(True, np.nan), (False, -100)])
def test_a_fall_to_zero_is_a_reset_only_in_a_sure_counter(certain, step):
    rows = np.array([[90.0], [100], [0]])
    Counter(0, certain).to_steps(rows, alone(3))
    np.testing.assert_array_equal(rows[2], step)


def compared(learner, values, places, progress):
    rows = np.column_stack([values, values])
    frame = Frame(None, rows, rows.copy(), np.zeros((len(rows), 1), EXPECTATION))
    learner.apply(frame, 0, places, progress)
    return frame.values[:, 1], frame.expected[:, 0]


@given(st.integers(0, 999), st.integers(100, 600), cuts)
def test_a_baseline_is_a_running_mean_and_deviation(seed, count, cuts):
    rng = np.random.default_rng(seed)
    keys = rng.integers(0, 3, count)
    values, table, learner = 100 + 10 * keys + rng.uniform(-3, 3, count), KeyTable(3), Baselines()
    learner.add(0, values)
    for part in parts(count, cuts):
        compared(learner, values[part], table.place(codes(keys[part])), np.zeros(count))
    residuals, expected = compared(learner, np.full(3, 500.0), table.find(codes(range(3))), None)

    for key in range(3):
        mean = variance = 0.0
        for seen, value in enumerate(values[keys == key], 1):
            weight, gap = 1 / min(seen, baselines.MEMORY), value - mean
            mean, variance = mean + weight * gap, (1 - weight) * (variance + weight * gap**2)
        assert expected["low"][key] == pytest.approx(mean, rel=1e-5)
        assert 1 <= expected["spread"][key] / math.sqrt(variance) < 1 + 25 / seen
    np.testing.assert_allclose(expected["low"] + expected["spread"] * residuals, 500, rtol=1e-6)


def test_a_baseline_stands_still_until_a_change_has_lasted(rng):
    values, learner = rng.normal(size=1500) + 50 * (np.arange(1500) >= 1000), Baselines()
    learner.add(0, values[:1000])
    residuals, _ = compared(learner, values, alone(1500), np.arange(1500) / 200)
    assert residuals[1000:1200].min() > 30
    assert np.abs(residuals[1210:]).max() < 4


def ticked(clock, times, cuts=()):
    pieces = [clock.advance(times[part], "1h") for part in parts(len(times), cuts)]
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


@given(st.lists(st.floats(-20, 30), min_size=1, max_size=200), cuts)
def test_the_clock_is_the_running_maximum_of_times_that_are_near(noise, cuts):
    times = np.arange(len(noise)) + np.array(noise)
    _, now, elapsed, progress, settled = ticked(Clock(), times, cuts)
    np.testing.assert_array_equal([now, settled], [np.maximum.accumulate(times)] * 2)
    np.testing.assert_allclose([elapsed, 3600 * progress], [now - now[0]] * 2, atol=1e-9)


@given(st.lists(st.sampled_from([0, 1e9, 4e9, np.nan]), min_size=1, max_size=20), cuts)
def test_the_clock_never_runs_back_and_returns_from_wrong_times(wrong, cuts):
    ticks = 1.8e9 + np.arange(300.0)
    times, clock = np.concatenate([ticks[:50], np.repeat(wrong, 9), ticks[50:]]), Clock()
    _, now, *_ = timeline = ticked(clock, times, cuts)
    np.testing.assert_array_equal(timeline, ticked(Clock(), times))
    assert (np.diff(now) >= 0).all()
    assert (clock.latest, now[-1] - now[-101]) == (ticks[-1], 100)


def test_the_settled_time_follows_a_gap_and_not_a_batch_of_wrong_clocks():
    ticks = 1.8e9 + np.arange(300.0)
    wrong = np.concatenate([ticks[:100], ticks[100:140] + 7200, ticks[140:]])
    assert ticked(Clock(), wrong)[-1].max() == ticks[-1]
    gap = np.concatenate([ticks[:100], ticks[100:] + 7200])
    assert ticked(Clock(), gap)[-1][-1] == gap[-1]


def test_one_wrong_time_does_not_move_the_clock():
    assert ticked(Clock(), np.array([10.0, 4e9, 11, 0, np.nan]))[1].tolist() == [10, 10, 11, 11, 11]


@pytest.mark.parametrize("length", [8, 100, 1000])
def test_batches_of_wrong_clocks_add_a_minute_at_most(length):
    times = np.arange(20_000) / 100
    times[(np.arange(20_000) + 1000) % 2000 < length] += 7200
    assert ticked(Clock(), times)[2][-1] <= 200 + 60


def test_wrong_clocks_that_keep_rising_add_minutes_and_not_hours():
    times = np.arange(2000.0)
    times[1000:1040] += 7200 * np.repeat([1, 2, 3, 4, 5], 8)
    assert ticked(Clock(), times)[2][-1] <= 2000 + 600


def test_a_fleet_that_reports_all_at_once_keeps_time():
    elapsed = ticked(Clock(), np.repeat(np.arange(100) * 300.0, 200))[2]
    assert elapsed[-1] == pytest.approx(99 * 300, abs=700)


@given(st.lists(st.integers(-500, 500), min_size=1, max_size=250))
def test_the_list_of_levels_is_the_sorted_set_of_values(values):
    listed, count = np.zeros(levels.CAPACITY), 0
    for value in values:
        count = levels.remember(listed, count, float(value), 0.0)
    assert listed[:count].tolist() == sorted(set(values))


@pytest.mark.parametrize("grain", [0.0, 0.1])
def test_a_list_of_levels_keeps_the_extremes(rng, grain):
    signal, listed, count = rng.normal(size=5000), np.zeros(levels.CAPACITY), 0
    signal[100] = 50
    for value in signal:
        count = levels.remember(listed, count, value, grain)
    assert listed[[0, count - 1]].tolist() == [signal.min(), 50]
    assert (np.diff(listed[:count]) > 0).all()


@pytest.mark.parametrize(
    ("spikes", "size", "ratio"), [([500], 1e9, 1), ([500], 10, 10**0.7), ([300, 500], 1e9, 30**0.7)]
)
def test_a_peak_grows_part_of_the_way_and_passes_over_one_wild_value(spikes, size, ratio):
    peak = np.zeros(1, peaks.PEAK)[0]
    for i in range(512):
        peaks.observe(peak, size if i in spikes else 1.0, peaks.RESIDUAL)
    assert peak["size"] == pytest.approx(ratio, rel=0.05)


@given(st.integers(0, 999))
def test_a_band_runs_from_the_second_lowest_to_the_second_highest_day(seed):
    days = np.random.default_rng(seed).normal(size=(9, seasons.BINS)).astype(np.float32)
    history = seasons.History(np.zeros((seasons.DAYS, seasons.BINS), "f4"), np.zeros(29, np.int64))
    history.means[:9], history.days[:9] = days, np.arange(1, 10)
    history.means[8, :100] = np.tile([-9, 9], 50)  # so that nothing is overdue
    season = np.zeros(1, seasons.SEASON)[0]
    band = seasons.follow(season, history, (8 * seasons.BINS + 100) * 300.0, 0.0)
    near = days[:8, 96:105]
    expected = np.sort(near.min(axis=1))[1], np.sort(near.max(axis=1))[-2]
    assert band[:2] == pytest.approx(expected, abs=1e-5)


def test_the_settled_time_follows_many_events_on_each_full_hour():
    times = 1.8e9 + 3600.0 * (np.arange(20_000) // 200)
    settled = Clock().advance(times, "1h").settled
    assert (times - settled).max() == 2 * 3600
