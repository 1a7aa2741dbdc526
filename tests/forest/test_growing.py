"""Grown trees against the papers' definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from stream_iforest.forest.trees import Forest, SciForest
from stream_iforest.forest.trees.nodes import REACH, average_length
from stream_iforest.forest.trees.planes import best_cut_of, sort_present
from stream_iforest.forest.trees.sampling import draw_rows
from tests.support.trees import awkward_rows, nested, projection, signed_values

KINDS = pytest.mark.parametrize("kind", [Forest, SciForest])


def root_columns(forest):
    return np.array([forest.columns[tree.node] // 2 for tree in nested(forest)])


@pytest.mark.parametrize(("size", "length"), [(1, 0), (2, 1), (3, 1.2074), (256, 10.2448)])
def test_the_average_length_is_the_papers(size, length):
    assert average_length(size) == pytest.approx(length, abs=1e-4)


@KINDS
@given(rows=awkward_rows(), depth=st.sampled_from([1, 3, 99]))
def test_each_node_counts_the_training_rows_that_reach_it(kind, rows, depth):
    forest = kind.grow(rows, trees=3, seed=1, max_depth=depth)

    def check(tree, values, level):
        assert forest.sizes[tree.node] == len(values)
        if tree.light is None:
            spans = np.fmax.reduce(values) > np.fmin.reduce(values)
            assert level == depth or not spans.any() or np.isnan(values).any()
            return
        projected = projection(forest, tree.node, values)
        light = projected <= forest.thresholds[tree.node]
        assert level < depth
        assert 0 < light.sum() <= (~light).sum()
        if kind is SciForest:
            assert forest.planes[tree.node, REACH] == np.nanmax(projected) - np.nanmin(projected)
        check(tree.light, values[light], level + 1)
        check(tree.heavy, values[~light], level + 1)

    for tree in nested(forest):
        check(tree, signed_values(forest, rows), 0)


def test_trees_stop_at_the_log_of_the_sample_size(rng):
    def height(tree):
        return 0 if tree.light is None else 1 + max(height(tree.light), height(tree.heavy))

    rows = rng.normal(size=(1000, 3))
    for size, expected in (256, 8), (257, 9), (2, 1), (1, 0):
        assert max(map(height, nested(Forest.grow(rows, sample_size=size, seed=0)))) == expected


def test_a_cut_is_uniform_between_the_extremes():
    rows = np.array([[0.0], [1.0], [2.0], [10.0]])
    forest = Forest.grow(rows, trees=4000, seed=0, max_depth=1)
    roots = [tree.node for tree in nested(forest)]
    half_centre, factor = forest.units[0]
    cuts = 2 * (
        forest.thresholds[roots] * np.where(forest.columns[roots], -1, 1) / factor + half_centre
    )
    assert stats.kstest(cuts, stats.uniform(0, 10).cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        (None, [1 / 3, 0, 1 / 3, 1 / 3]),
        ([1, 5, 3, 0], [0.25, 0, 0.75, 0]),
        ([1e-12, 1, 3e-12, 0], [0.25, 0, 0.75, 0]),
    ],
)
def test_columns_that_vary_are_drawn_by_weight(rng, weights, expected):
    rows = rng.normal(size=(20, 4)) * [1, 0, 1, 1]
    forest = Forest.grow(rows, trees=4000, seed=0, max_depth=1, column_weights=weights)
    assert np.bincount(root_columns(forest), minlength=4) / 4000 == pytest.approx(
        expected, abs=0.03
    )


def test_each_tree_keeps_to_its_own_few_columns(rng):
    forest = Forest.grow(rng.normal(size=(300, 6)), seed=0, max_columns=2)
    starts = [tree.node for tree in nested(forest)][1:]
    fields = np.where(np.isnan(forest.thresholds), -1, forest.columns.astype(int) // 2)
    used = {frozenset(part) - {-1} for part in np.split(fields, starts)}
    assert {len(columns) for columns in used} == {2}
    assert len(used) > 10


@pytest.mark.parametrize("bootstrap", [False, True])
def test_rows_are_sampled_evenly(rng, bootstrap):
    samples, taken = np.empty((3000, 6), np.uint64), np.zeros(10, bool)
    for sample in samples:
        draw_rows(rng, bootstrap, taken, sample)
    assert np.bincount(samples.ravel().astype(int)) / 3000 == pytest.approx([0.6] * 10, abs=0.06)
    assert any(len(set(sample)) < 6 for sample in samples) == bootstrap


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=30).filter(lambda x: len(set(x)) > 1))
def test_a_plane_is_cut_where_it_gains_most(numbers):
    values = np.sort(np.float32(numbers))

    def gain(cut):
        sides = values[values <= cut], values[values > cut]
        return 1 - np.mean([side.std(dtype=float) for side in sides]) / values.std(dtype=float)

    found, cut = best_cut_of(values, np.empty(len(values)))
    assert found == pytest.approx(gain(cut))
    assert found == pytest.approx(max(map(gain, np.unique(values)[:-1])))


@KINDS
def test_the_seed_decides_the_trees(kind, rng):
    rows = rng.normal(size=(300, 3))
    first, again, other = (kind.grow(rows, trees=5, seed=s).path_length(rows) for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("count", [1, 2, 17, 1024, 1025])
def test_sorting_by_counts_is_a_sort(rng, count):
    values, ordered = np.float32(rng.choice([np.nan, *range(-9, 40)], count)), np.empty(count, "f")
    found = ordered[: sort_present(values, ordered)]
    np.testing.assert_array_equal(found, np.sort(values[~np.isnan(values)]))
