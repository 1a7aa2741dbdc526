"""The kernels that count and read tallies, against plain Python."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest import Detector
from stream_iforest.rollups import histograms, items
from stream_iforest.rollups.counting import table_of
from stream_iforest.summaries import TALLY
from tests.support.runs import START

numbers = st.floats(-1e12, 1e12).filter(lambda value: value == 0 or abs(value) > 1e-300)


def histogram(values):
    counts = sorted(Counter(int(items.bin_of(value)) for value in values).items())
    return np.array([(0, 0, item, weight, 1, 0) for item, weight in counts], TALLY)


@given(numbers, numbers)
def test_a_bin_holds_its_value_and_bins_are_in_order(one, other):
    low, high = items.edges_of(np.uint64(items.bin_of(one)))
    assert low <= one <= high
    assert high - low <= abs(one) / 16
    assert items.bin_of(min(one, other)) <= items.bin_of(max(one, other))


@given(st.lists(numbers, min_size=1, max_size=60), st.sampled_from([0.5, 0.95]))
def test_a_quantile_is_within_a_bin_of_the_true_one(values, share):
    found = histograms.quantile(histogram(values), share, 0.0, 0.0)
    assert found == pytest.approx(np.quantile(values, share, method="inverted_cdf"), rel=1 / 15)


def test_small_steps_from_single_values_find_the_quantile(rng):
    estimate = 0.0
    for seen, value in enumerate(rng.normal(50, 10, 3000)):
        estimate = histograms.quantile(histogram([value]), 0.95, estimate, seen / 160)
    assert estimate == pytest.approx(50 + 1.645 * 10, abs=2)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 6), max_size=600))
def test_a_table_adds_up_equal_tallies(rows):
    table, expected = table_of(np.array(rows, TALLY), 0), Counter()
    for end, group, item, weight, field, rollup in rows:
        expected[end, group, item, field, rollup] += weight
    found = {(*row[:3], *row[4:]): row[3] for row in table.rows[: table.used[0]].tolist()}
    assert found == dict(expected)


def last_bucket(columns, per_second, **settings):
    """The summary of 135 s of events, and its tallies of the second minute."""
    times = START + np.arange(135 * per_second) / per_second
    table = pa.table({"ts": times, **{name: make(len(times)) for name, make in columns.items()}})
    [summary] = Detector(input={"time": "ts"}, **settings).process(table).summaries[-1:]
    return table.slice(60 * per_second, 60 * per_second), summary


def test_counts_are_exact_and_numbers_a_fair_sample(rng):
    columns = {
        "code": lambda n: rng.choice([200, 500, None], n, p=[0.9, 0.09, 0.01]),
        "ms": lambda n: np.tile([1.0, 100, 100, 100], n // 4) * rng.lognormal(0, 0.1, n),
    }
    minute, summary = last_bucket(columns, 404, fields={"code": "category", "ms": "number"})
    rows = np.sort(summary.tallies[summary.tallies["end"] == START + 120], order="item")
    codes = rows[rows["field"] == items.field_id("code", "category")]
    found = {summary.names.get(item): weight for item, weight in codes[["item", "weight"]].tolist()}
    assert found == Counter(minute["code"].to_pylist())
    bins = rows[rows["field"] == items.field_id("ms", "number")]
    assert bins["weight"].sum() == pytest.approx(len(minute), rel=0.1)
    assert histograms.above(bins, 10.0)[0] / bins["weight"].sum() == pytest.approx(0.75, abs=0.05)


def test_groups_and_values_are_bounded_and_what_is_left_out_is_counted(rng):
    columns = {"card": np.arange, "kind": lambda n: np.maximum(np.arange(n), 1000), "x": rng.random}
    settings = {"rollups": [{"by": "card"}], "fields": {"kind": "category", "x": "number"}}
    _, summary = last_bucket(columns, 205, **settings)
    rows = summary.tallies[summary.tallies["end"] == START + 120]
    header = rows[rows["group"] == items.HEADER]
    assert dict(header[["item", "weight"]].tolist()) == {items.LEFT_OUT: 2300, items.CROWDED: 1}
    whole = rows[rows["group"] == rows["rollup"].astype(np.uint64) + np.uint64(1)]
    assert (whole["field"] == items.field_id("kind", "category")).sum() == 512 + 32 + 1


@pytest.mark.parametrize(("listed", "thin_counted"), [([], 4095), ([{"by": "card"}], 6000)])
def test_among_very_many_entities_only_the_busy_have_their_numbers_counted(
    rng, listed, thin_counted
):
    minute = np.concatenate([np.arange(1, 6001), np.zeros(60, int)])
    columns = {"card": lambda n: np.resize(minute, n), "x": rng.random}
    _, summary = last_bucket(columns, 101, entity="card", rollups=listed, fields={"x": "number"})
    rows = summary.tallies[summary.tallies["end"] == START + 120]
    bins = rows[rows["field"] == items.field_id("x", "number")]
    cards = [summary.names[group].get("card") for group in np.unique(bins["group"]).tolist()]
    assert 0 in cards
    assert sum(map(bool, cards)) == thin_counted
