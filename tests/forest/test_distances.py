import numpy as np
import pytest

from stream_iforest.forest.distances import OFFSET
from stream_iforest.forest.leaves import LeafForest


@pytest.mark.parametrize("width", [1, 15, 16, 17, 40])
def test_distances_are_those_of_numpy_at_any_width_and_in_any_batch(rng, width):
    points = rng.normal(size=(width, 600)).astype(np.float32)
    points[rng.random(points.shape) < 0.1] = np.nan
    forest, events = LeafForest.grow(points, rng, trees=20), np.arange(600)
    places = np.repeat(forest.roots[:, None], 600, axis=1)
    for _ in range(forest.height):
        nodes = forest.nodes[places]
        values = np.nan_to_num(points[nodes["column"], events])
        places = nodes["child"] + (values > nodes["threshold"])
    leaves = forest.nodes[places]["leaf"]
    terms = np.nan_to_num((points.T - forest.means[leaves]) ** 2 * forest.precisions[leaves])
    expected = np.exp(np.log(OFFSET + terms.mean(axis=2)).mean(axis=0))

    distances, parts = forest.distance(points), forest.explain(points)
    np.testing.assert_allclose(distances, expected, rtol=1e-5)
    np.testing.assert_allclose(parts[0], terms.mean(axis=0).T, rtol=1e-4, atol=1e-6)
    for some in slice(0, 1), slice(255, 258), slice(100, 600), slice(0, 0):
        alone = np.ascontiguousarray(points[:, some])
        np.testing.assert_array_equal(forest.distance(alone), distances[some])
        np.testing.assert_array_equal(forest.explain(alone), parts[:, :, some])
