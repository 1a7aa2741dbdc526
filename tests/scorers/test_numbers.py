"""Each kernel of the scorers of numbers, beside a few lines of numpy that say what it computes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from stream_iforest.estimators.robust import RobustForest
from stream_iforest.forest.distances import OFFSET
from stream_iforest.forest.leaves import LeafForest
from stream_iforest.scorers.model import RobustModel
from stream_iforest.scorers.pareto import ParetoTails
from stream_iforest.scorers.relations import Relations
from stream_iforest.scorers.scale import BEND, Scale, compress
from stream_iforest.scorers.tails import Tails
from stream_iforest.scorers.training import Layout, Training

seeds = st.integers(0, 2**32)


def surprise(tails, values):
    values = np.array([values], np.float32)
    return tails.surprise(values)[0]


def tails_of(values, **options):
    return ParetoTails.fit(np.array([values], np.float32), 1e-5, **options)


@given(
    arrays(np.float32, (2, 40), elements=st.floats(-(2.0**49), 2.0**49, width=32) | st.just(np.nan))
)
def test_compress_is_asinh(values):
    expected = BEND * np.arcsinh(values.astype(float) / BEND)
    np.testing.assert_allclose(compress(values), expected, rtol=1e-5, atol=2e-6)


@given(seeds)
def test_scale_is_the_median_and_half_the_95th_percentile_of_deviations(seed):
    rows = np.random.default_rng(seed).lognormal(size=(1001, 2))
    scale, centre = Scale.fit(rows, np.zeros(2)), np.median(rows, axis=0)
    spread = np.sort(np.abs(rows - centre), axis=0)[-50] / 2
    np.testing.assert_allclose(scale.standardise(rows).T, (rows - centre) / spread, rtol=1e-6)


@pytest.mark.parametrize("law", [stats.norm(), stats.expon(), stats.lognorm(1), stats.t(3)])
def test_a_tail_is_near_the_truth_and_errs_toward_caution(rng, law):
    probes = law.isf([1e-2, 1e-3, 1e-5])
    found = np.median([surprise(tails_of(law.rvs(4096, rng)), probes) for _ in range(61)], axis=0)
    assert found[:2] == pytest.approx([2, 3], abs=0.35)
    assert 3.7 < found[2] < 5.3


def test_tied_values_are_as_surprising_as_they_are_rare():
    assert surprise(tails_of([0] * 980 + [1] * 20), [0, 1, np.nan]) == pytest.approx(
        [0, 1.7, 0], abs=0.01
    )


def test_only_a_wide_empty_stretch_is_a_gap(rng):
    assert len(tails_of(rng.normal(size=4000) + rng.choice([0, 30], 4000), gaps=True).gaps) == 1
    routes = rng.choice([187, 199, 200, 260, 261, 1000, 1100, 1101], 4000) / 400
    assert len(tails_of(routes, gaps=True).gaps) <= 1
    for values in rng.poisson(3, 4000), rng.lognormal(0, 2, 4000), rng.integers(0, 2, 4000):
        assert len(tails_of(values, gaps=True).gaps) == 0


def fitted(kind, rows, **changes):
    training = Training.of(rows, Layout.plain(rows.shape[1])._replace(**changes), seed=0)
    scorer = kind.fit(training)
    return lambda *row: scorer.surprise(training.scale.standardise(np.array([row], float))).item()


def test_a_wandering_signal_gets_wider_tails():
    rng = np.random.default_rng(0)
    walk = rng.normal(size=(4000, 1)).cumsum(axis=0)
    beyond = walk.max() + walk.std()
    assert fitted(Tails, walk)(beyond) < 3.5
    assert fitted(Tails, rng.permutation(walk))(beyond) > 4


def test_a_change_within_the_resolution_surprises_no_scorer(rng):
    rows = rng.normal(0, 0.001, (4000, 2))
    assert fitted(Tails, rows)(0.5, 0) > 10
    assert fitted(Tails, rows, resolutions=np.ones(2))(0.5, 0) < 1


def points_with_gaps(rng):
    points = rng.normal(size=(5, 300)).astype(np.float32)
    points[rng.random(points.shape) < 0.05] = np.nan
    return points


def leaves_of(forest, point):
    for node in forest.roots:
        while (own := forest.nodes[node])["child"] != node:
            node = own["child"] + (np.nan_to_num(point[own["column"]]) > own["threshold"])
        yield own["leaf"]


@given(seeds, st.sampled_from([1, 5, 20]))
def test_the_forests_distance_is_the_geometric_mean_over_leaves(seed, trees):
    rng = np.random.default_rng(seed)
    points = points_with_gaps(rng)
    forest, probes = LeafForest.grow(points, rng, trees=trees), points[:, :8].copy()
    leaves = np.array([list(leaves_of(forest, point)) for point in probes.T])
    terms = np.nan_to_num(
        (probes.T[:, None] - forest.means[leaves]) ** 2 * forest.precisions[leaves]
    )
    expected = np.exp(np.log(OFFSET + terms.mean(axis=2)).mean(axis=1))
    np.testing.assert_allclose(forest.distance(probes), expected, rtol=1e-4)
    np.testing.assert_allclose(
        forest.explain(probes)[0], terms.mean(axis=1).T, rtol=1e-4, atol=1e-6
    )


@given(seeds)
def test_a_leaf_has_the_mean_and_the_shrunken_variance_of_its_rows(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(3, 100)).astype(np.float32)
    forest = LeafForest.grow(points, rng, trees=1, max_depth=3)
    leaf = np.array([next(leaves_of(forest, point)) for point in points.T])
    groups = [points.T[leaf == each] for each in range(len(forest.means))]
    sizes, variances = np.bincount(leaf)[:, None], np.array([group.var(axis=0) for group in groups])
    pooled = (sizes * variances).sum(axis=0) / 100
    shrunk = (sizes * variances + 10 * np.maximum(pooled, 0.2 * pooled.mean())) / (sizes + 10)
    np.testing.assert_allclose(forest.means, [group.mean(axis=0) for group in groups], atol=1e-5)
    np.testing.assert_allclose(1 / forest.precisions, shrunk, rtol=1e-3)


def test_a_relation_is_least_squares_on_the_columns_that_matter(rng):
    rows = rng.normal(size=(1000, 6))
    rows[:, 5] = 2 * rows[:, 1] - rows[:, 3] + rng.normal(0, 0.1, 1000)
    training = Training.of(rows, None, seed=0)
    relations, standard = Relations.fit(training), training.exact
    columns = relations.terms["column"][relations.relations]
    assert columns.tolist()[2] == [5, 1, 3]
    assert columns[:, 0].tolist() == [1, 3, 5]
    design = np.column_stack([np.ones(1000), standard[1], standard[3]])
    expected = np.linalg.lstsq(design, standard[5])[0]
    np.testing.assert_allclose(relations.weights[2], expected, atol=0.01)


any_rows = arrays(
    float,
    st.tuples(st.integers(1, 80), st.integers(1, 4)),
    elements=st.floats(allow_infinity=False),
)


@given(any_rows)
def test_any_rows_give_finite_scores_that_no_batch_changes(rows):
    forest = RobustForest.grow(rows, trees=10, sample_size=64, max_depth=7, seed=0)
    lengths = forest.path_length(rows)
    scores = forest.score(lengths)
    assert ((scores > 0) & (scores <= 1)).all()
    assert [forest.path_length(row[None])[0] for row in rows] == lengths.tolist()
    assert forest.shares(rows).sum(axis=1) == pytest.approx(1)


@given(any_rows)
def test_any_rows_of_a_stream_give_a_finite_surprise(rows):
    model = RobustModel.fit(Training.of(rows, Layout.plain(rows.shape[1]), seed=0))
    assert np.isfinite(model.assess(rows).surprise).all()
