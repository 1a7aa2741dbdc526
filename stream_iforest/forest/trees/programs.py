"""Trees rewritten as programs for the stack machine of `sweeping.py`.

A tree is the expression `light if value <= threshold else heavy`, nested. Its splits, taken in
reverse preorder, evaluate that expression from the leaves up.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_iforest.forest.trees.nodes import HEAVY, LIGHT, PARTNER, REACH, SLOPE, Indexes, Links
from stream_iforest.forest.trees.ranks import rank_splits
from stream_iforest.records import Floats32, Ints

Steps = NDArray[Any]

# The bits of a step's kind: which of its children are leaves, and whether it ends a tree.
LIGHT_LEAF, HEAVY_LEAF, ROOT = 1, 2, 4

# Compares ranks and yields a leaf's number within its tree, so that a lane is one byte.
RANKED_STEP = np.dtype(
    [("kind", "u1"), ("threshold", "i1"), ("light", "i1"), ("heavy", "i1"), ("column", "u4")],
    align=True,
)
MOST_LEAVES = 256
LENGTH_UNIT = 2.0**-23  # a float32 path length is a whole number of these
GROUP = 4  # trees whose leaves are looked up together
# Compares projections and yields a path length.
PLANE_STEP = np.dtype(
    [(name, "u4") for name in ("kind", "column", "partner")]
    + [(name, "f4") for name in ("threshold", "light", "heavy", "slope", "reach")],
    align=True,
)


def ranked_program(
    columns: Indexes, thresholds: Floats32, links: Links, width: int
) -> tuple[Any, ...] | None:
    """The arguments of `sweep_ranks` that describe the trees.

    None for trees with too many leaves: visiting them all would not beat a walk anyway.
    """
    is_leaf = np.isnan(thresholds)
    leaves = np.flatnonzero(is_leaf)
    firsts = np.searchsorted(leaves, links.roots)
    counts = np.diff(firsts, append=len(leaves))
    if counts.max() > MOST_LEAVES:
        return None
    numbers = np.zeros(len(is_leaf), np.int8)
    numbers[leaves] = np.arange(len(leaves)) - np.repeat(firsts, counts)
    nodes, steps = _steps(RANKED_STEP, is_leaf, links, numbers)
    cuts, steps["column"], steps["threshold"] = rank_splits(
        columns[nodes], thresholds[nodes], width
    )
    # Trees that add nothing make up whole groups.
    lengths = np.append(links.lengths[leaves] / LENGTH_UNIT, np.zeros(MOST_LEAVES))
    firsts = np.append(firsts[::-1], np.full(-len(firsts) % GROUP, len(leaves)))
    return steps, lengths.astype(np.uint32), firsts, *cuts


def plane_program(columns: Indexes, thresholds: Floats32, links: Links, planes: Floats32) -> Steps:
    nodes, steps = _steps(PLANE_STEP, np.isnan(thresholds), links, links.lengths)
    steps["column"], steps["threshold"] = columns[nodes], thresholds[nodes]
    for name, place in ("partner", PARTNER), ("slope", SLOPE), ("reach", REACH):
        steps[name] = planes[nodes, place]
    return steps


def _steps(
    step: np.dtype[Any], is_leaf: NDArray[np.bool_], links: Links, results: NDArray[Any]
) -> tuple[Ints, Steps]:
    """A tree that is a single leaf gets one step, with that leaf on both sides."""
    is_root = links.depths == 0
    nodes = np.flatnonzero(is_root | ~is_leaf)[::-1]
    children = links.children.take(nodes, axis=0).astype(np.int64)
    light, heavy = children[:, LIGHT], children[:, HEAVY]
    steps = np.empty(len(nodes), step)
    steps["kind"] = (
        LIGHT_LEAF * is_leaf[light] + HEAVY_LEAF * is_leaf[heavy] + ROOT * is_root[nodes]
    )
    steps["light"], steps["heavy"] = results[light], results[heavy]
    return nodes, steps
