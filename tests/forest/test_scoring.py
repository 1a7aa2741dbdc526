"""The walk and the sweep against plain numpy, and what a path length must not depend on."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.forest.trees import Forest, SciForest
from stream_iforest.forest.units import to_columns, units_of
from tests.support.trees import awkward_rows, path_length

KINDS = pytest.mark.parametrize("kind", [Forest, SciForest])


def one_by_one(forest, rows, height_limit=None):
    return np.concatenate([forest.path_length(row[None], height_limit) for row in rows])


@KINDS
@given(rows=awkward_rows(), limit=st.sampled_from([None, 1, 4]), seed=st.integers(0, 9))
def test_a_batch_and_its_single_rows_get_the_plain_path_length(kind, rows, limit, seed):
    forest = kind.grow(rows, trees=4, seed=seed, max_depth=30)
    rng = np.random.default_rng(seed)
    shuffled = rng.permuted(rows[rng.integers(len(rows), size=290)], axis=0)
    probes = np.vstack(
        [shuffled, np.outer([np.nan, np.inf, -np.inf, 0, 3], np.ones(rows.shape[1]))]
    )
    batch = forest.path_length(probes, limit)
    np.testing.assert_array_equal(batch, one_by_one(forest, probes, limit))
    np.testing.assert_allclose(batch, path_length(forest, probes, limit), atol=1e-5)


@pytest.mark.parametrize("trees", [1, 4, 5, 9, 33, 100])
def test_values_on_and_beside_every_cut_are_ranked_exactly(rng, trees):
    forest = Forest.grow(rng.normal(size=(256, 1)), trees=trees, seed=trees, max_depth=99)
    cuts = (forest.thresholds * np.where(forest.columns, -1, 1)).astype(np.float32)
    near = np.concatenate([np.nextafter(cuts, cuts + np.float32(side)) for side in (-1, 0, 1)])
    probes = 2 * (np.unique(near)[:, None] / forest.units[:, 1] + forest.units[:, 0])
    small_batches = np.array_split(probes, len(probes) // 20)
    walked = np.concatenate([forest.path_length(batch) for batch in small_batches])
    np.testing.assert_array_equal(forest.path_length(probes), walked)


@pytest.mark.parametrize("sample_size", [255, 256, 257, 2000])
def test_trees_of_any_size_are_scored_right(rng, sample_size):
    rows = rng.normal(size=(2000, 3))
    forest = Forest.grow(rows, trees=3, sample_size=sample_size, seed=0, max_depth=99)
    np.testing.assert_allclose(forest.path_length(rows), path_length(forest, rows), atol=1e-5)


@given(
    shape=st.tuples(st.integers(0, 150), st.integers(1, 20)),
    dtype=st.sampled_from([np.float32, np.float64]),
    order=st.sampled_from("CF"),
)
def test_rows_turn_into_columns_in_their_units(shape, dtype, order):
    rng = np.random.default_rng(shape)
    rows = np.array(
        rng.choice([1, 1, 1, 1e30, np.nan], shape) * rng.normal(size=shape), dtype, order=order
    )
    centres, spreads = rng.normal(size=shape[1]), 2.0 ** rng.integers(-9, 9, shape[1])
    expected = np.clip((rows - centres) / spreads, -1e15, 1e15).astype(np.float32).T
    np.testing.assert_array_equal(to_columns(rows, units_of(centres, spreads)), expected)


def test_order_in_memory_and_float32_change_nothing(rng):
    narrow = rng.normal(size=(700, 5)).astype(np.float32)
    rows = narrow.astype(float)
    expected = Forest.grow(rows, seed=0).path_length(rows)
    for same in narrow, np.asfortranarray(rows), np.repeat(rows, 2, axis=1)[:, ::2]:
        np.testing.assert_array_equal(Forest.grow(same, seed=0).path_length(same), expected)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
@pytest.mark.slow
def test_a_processor_with_narrow_registers_gives_the_same_bits():
    script = """
import numpy as np
from stream_iforest.forest.trees import Forest
rows = np.random.default_rng(0).normal(size=(600, 7))
print(Forest.grow(rows, seed=0).path_length(rows).tobytes().hex())
"""
    narrow = {"NUMBA_CPU_NAME": "x86-64-v2", "NUMBA_CPU_FEATURES": ""}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | extra)
        for extra in ({}, narrow)
    )
    assert first == second


@KINDS
@pytest.mark.parametrize(("scale", "shift"), [(1e-300, 0), (1e39, 0), (100, 1.7e12), (4e307, 0)])
def test_units_do_not_matter(kind, rng, scale, shift):
    rows = np.clip(rng.normal(size=(500, 3)), -4, 4)
    moved = rows * scale + shift
    expected = kind.grow(rows, trees=20, seed=0).path_length(rows)
    found = kind.grow(moved, trees=20, seed=0).path_length(moved)
    assert np.mean(abs(found - expected) < 1e-3) > 0.95


def test_one_huge_training_value_does_not_blur_the_rest(rng):
    rows = rng.normal(size=(256, 1))
    rows[0], rows[1] = 1.7e308, 6
    assert Forest.grow(rows, seed=0).path_length(rows).argsort()[:2].tolist() == [0, 1]


@KINDS
@pytest.mark.parametrize("missing_share", [0, 0.3])
def test_a_missing_value_is_neither_zero_nor_strange(kind, rng, missing_share):
    rows = rng.normal(100, 1, size=(2000, 3))
    rows[rng.random(rows.shape) < missing_share] = np.nan
    forest = kind.grow(rows, trees=40, seed=0)
    probes = np.array([[np.nan, 100, 100], [np.nan] * 3, [0, 100, 100], [np.nan, 110, 90]])
    missing, empty, zero, strange = forest.path_length(probes)
    usual = np.quantile(forest.path_length(rows), [0.1, 0.4])
    assert min(missing, empty) >= usual[1]
    assert max(zero, strange) <= usual[0]


@pytest.mark.parametrize("count", [1, 2, 500])
def test_equal_rows_score_one_half(count):
    forest = Forest.grow(np.ones((count, 2)), seed=0)
    assert forest.score(forest.path_length(np.zeros((40, 2)))) == pytest.approx([0.5] * 40)


@KINDS
def test_contributions_add_up_and_name_the_strange_column(kind, rng):
    rows = rng.normal(size=(1000, 5))
    forest = kind.grow(rows, trees=50, seed=0)
    probes = np.vstack([np.eye(5) * 9, rows[:50]])
    found = forest.contributions(probes)
    shortened = forest.average_length - forest.path_length(probes)
    np.testing.assert_allclose(found.sum(axis=1), shortened, atol=1e-5)
    assert found[:5].argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


def test_rows_of_the_wrong_width_are_refused(rng):
    forest = Forest.grow(rng.normal(size=(10, 3)), seed=0)
    with pytest.raises(ValueError, match="3 columns"):
        forest.path_length(np.zeros((5, 2)))
    assert forest.path_length(np.zeros((0, 3))).shape == (0,)
