"""Each kernel of the robust forest, beside a few lines of numpy that say what it computes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from stream_iforest.forest.clusters import Clusters
from stream_iforest.forest.profile import Profile
from stream_iforest.forest.profile.relations import Relations
from stream_iforest.forest.profile.scale import BEND, Scale, compress
from stream_iforest.forest.profile.tails import Tails
from stream_iforest.forest.robust import RobustForest
from stream_iforest.learning.reservoir import Reservoir

seeds = st.integers(0, 2**32)


def surprise(tails, values):
    values = np.array([values], np.float32)
    return tails.surprise(values)[0]


def tails_of(values, **options):
    return Tails.fit(np.array([values], np.float32), np.array([1e-5]), **options)


@given(
    arrays(np.float32, (2, 40), elements=st.floats(-(2.0**49), 2.0**49, width=32) | st.just(np.nan))
)
def test_compress_is_asinh(values):
    expected = BEND * np.arcsinh(values.astype(float) / BEND)
    np.testing.assert_allclose(compress(values), expected, rtol=1e-5, atol=2e-6)


@given(seeds)
def test_scale_is_the_median_and_half_the_95th_percentile_of_deviations(seed):
    rows = np.random.default_rng(seed).lognormal(size=(1001, 2))
    scale, centre = Scale.fit(rows), np.median(rows, axis=0)
    spread = np.sort(np.abs(rows - centre), axis=0)[-50] / 2
    np.testing.assert_allclose(scale.standardise(rows).T, (rows - centre) / spread, rtol=1e-6)


@pytest.mark.parametrize("law", [stats.norm(), stats.expon(), stats.lognorm(1), stats.t(3)])
def test_a_tail_is_near_the_truth_and_errs_toward_caution(rng, law):
    probes = law.isf([1e-2, 1e-3, 1e-5])
    found = np.median([surprise(tails_of(law.rvs(4096, rng)), probes) for _ in range(15)], axis=0)
    assert found[:2] == pytest.approx([2, 3], abs=0.35)
    assert 3.7 < found[2] < 5.3


def test_tied_values_are_as_surprising_as_they_are_rare():
    assert surprise(tails_of([0] * 980 + [1] * 20), [0, 1, np.nan]) == pytest.approx(
        [0, 1.7, 0], abs=0.01
    )


def test_only_a_real_gap_is_a_hole(rng):
    assert len(tails_of(rng.normal(size=4000) + rng.choice([0, 30], 4000), holes=True).holes) == 1
    routes = rng.choice([187, 199, 200, 260, 261, 1000, 1100, 1101], 4000) / 400
    assert len(tails_of(routes, holes=True).holes) <= 1
    for values in rng.poisson(3, 4000), rng.lognormal(0, 2, 4000), rng.integers(0, 2, 4000):
        assert len(tails_of(values, holes=True).holes) == 0


def test_a_wandering_signal_gets_wider_tails(rng):
    walk = rng.normal(size=4000).cumsum()
    beyond = [walk.max() + walk.std()]
    assert surprise(tails_of(walk, in_order=True), beyond) < 3
    assert surprise(tails_of(rng.permutation(walk), in_order=True), beyond) > 4


@given(seeds)
def test_cluster_distance_is_the_mean_of_the_nearest(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(5, 300)).astype(np.float32)
    points[rng.random(points.shape) < 0.05] = np.nan
    clusters = Clusters.fit(points, rng)
    terms = (points - clusters.centres[..., None]) ** 2 * clusters.precisions[..., None]
    expected = np.sqrt(np.nan_to_num(terms, nan=0.5).sum(axis=2).min(axis=1)).mean(axis=0)
    np.testing.assert_allclose(clusters.distance(points), expected, rtol=1e-4)
    squares = np.nan_to_num(terms[0], nan=0.5).sum(axis=1)
    nearest = squares[clusters.labels(points), np.arange(300)]
    np.testing.assert_allclose(nearest, squares.min(axis=0), atol=1e-4)


def test_relations_are_least_squares_on_the_columns_that_matter(rng):
    rows = rng.normal(size=(1000, 6))
    rows[:, 5] = 2 * rows[:, 1] - rows[:, 3] + rng.normal(0, 0.1, 1000)
    scale = Scale.fit(rows)
    standard = scale.standardise(rows)
    relations = Relations.fit(standard, scale, np.arange(6))
    assert relations.predicted.tolist() == [1, 3, 5]
    design = np.column_stack([np.ones(1000), standard[1], standard[3]])
    predicted = design @ np.linalg.lstsq(design, standard[5])[0]
    expected = (standard[5] - predicted) / np.sqrt(1 + predicted**2 / 16)
    np.testing.assert_allclose(relations.residuals(standard)[2], expected, atol=0.01)


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 80), st.integers(1, 4)),
        elements=st.floats(allow_infinity=False),
    )
)
def test_any_rows_give_finite_scores_that_no_batch_changes(rows):
    forest = RobustForest.grow(rows, trees=10, seed=0, profile=Profile.fit(rows, in_order=True))
    lengths = forest.path_length(rows)
    scores = forest.score(lengths)
    assert ((scores > 0) & (scores <= 1)).all()
    assert [forest.path_length(row[None])[0] for row in rows] == lengths.tolist()
    assert forest.shares(rows).sum(axis=1) == pytest.approx(1)


def test_the_two_scoring_kernels_equal_the_stages_one_by_one(rng):
    rows = np.exp(rng.normal(size=(3000, 4)) + 3 * rng.normal(size=(3000, 1)))
    model = RobustForest.grow(rows, trees=10, seed=0)
    profile, probes = model.profile, rows[:300] * rng.choice([1, 1, 1, 90, np.nan], (300, 4))
    assert len(profile.relations)
    standard, expected = profile.scale.standardise(probes), np.zeros(300, np.float32)
    profile.margins.raise_surprise(standard, expected)
    profile.residuals.raise_surprise(profile.relations.residuals(standard), expected)
    expected -= np.maximum(3.2 - expected, 0) * 0.8
    points, (length, its_spread, distance, spread) = compress(standard), model.norms
    by_trees = (length - model.forest.path_length(np.nan_to_num(points.T))) / its_spread
    isolation = ((model.clusters.distance(points) - distance) / spread + 0.4 * by_trees) / 1.4
    model.isolation.raise_surprise(np.float32([isolation]), expected)
    model.assess(probes, found := np.zeros(300, np.float32))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@given(seeds, st.lists(st.integers(0, 90), min_size=1, max_size=8))
def test_the_reservoir_keeps_the_highest_priorities(seed, sizes):
    priorities, reservoir = (
        np.random.default_rng(seed).normal(size=sum(sizes)),
        Reservoir.empty(50, 1),
    )
    for piece in np.split(priorities, np.cumsum(sizes)[:-1]):
        reservoir.offer(piece[:, None], piece, np.zeros((len(piece), 1), np.uint64))
    assert sorted(reservoir.rows[:, 0]) == sorted(priorities)[-50:]
