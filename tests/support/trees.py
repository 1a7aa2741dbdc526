"""Isolation trees in plain numpy: what the kernels must compute."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from stream_iforest.forest.trees.nodes import average_length


class Tree(NamedTuple):
    node: int
    light: "Tree | None" = None
    heavy: "Tree | None" = None


def nested(forest):
    nodes = iter(range(len(forest.sizes)))

    def read():
        node = next(nodes)
        return Tree(node) if np.isnan(forest.thresholds[node]) else Tree(node, read(), read())

    return [read() for _ in range(forest.trees)]


def signed_values(forest, rows):
    half_centre, factor = forest.units.T
    with np.errstate(over="ignore"):
        values = np.clip((rows / 2 - half_centre) * factor, -1e15, 1e15).astype(np.float32)
    return np.stack([values, -values], axis=2).reshape(len(rows), -1)


def projection(forest, node, values):
    if forest.planes is None:
        return values[:, forest.columns[node]]
    partner, slope, _ = forest.planes[node]
    return values[:, forest.columns[node]] + slope * values[:, int(partner)]


def path_length(forest, rows, height_limit=None):
    values = signed_values(forest, rows)

    def length(tree, depth):
        if tree.light is None or depth == height_limit:
            return np.full(len(rows), depth + average_length(forest.sizes[tree.node]))
        projected, threshold = projection(forest, tree.node, values), forest.thresholds[tree.node]
        below = length(tree.light, depth + 1), length(tree.heavy, depth + 1)
        reach = np.inf if forest.planes is None else forest.planes[tree.node, 2]
        return np.where(projected <= threshold, *below) - (abs(projected - threshold) > reach)

    return np.mean([length(tree, 0) for tree in nested(forest)], axis=0)


@st.composite
def awkward_rows(draw):
    """Columns with ties, constants, near neighbours, extremes and missing values."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    count = draw(st.sampled_from([1, 2, 3, 40, 200]))
    makers = [
        lambda: rng.normal(size=count),
        lambda: rng.integers(-1, 2, count) * 1.0,
        lambda: np.full(count, 7.0),
        lambda: np.full(count, np.nan),
        lambda: rng.standard_cauchy(count) ** 9,
        lambda: rng.choice([0, 1e9], count) + rng.integers(0, 4, count) * 64,
        lambda: np.where(rng.random(count) < 0.3, np.nan, rng.normal(size=count)),
        lambda: rng.choice([-np.inf, -1.7e308, -0.0, 5e-324, 1, 1.7e308, np.inf], count),
    ]
    return np.column_stack(
        [make() for make in draw(st.lists(st.sampled_from(makers), min_size=1, max_size=4))]
    )
