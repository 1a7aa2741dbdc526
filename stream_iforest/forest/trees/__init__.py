"""The classic Isolation Forest and SCiForest, as immutable arrays.

>>> rows = np.random.default_rng(0).normal(size=(1000, 2))
>>> forest = Forest.grow(rows, seed=0)
>>> usual, strange = forest.score(forest.path_length(np.array([[0.0, 0.0], [4.0, 4.0]])))
>>> bool(usual < 0.5 < 0.7 < strange)
True
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stream_iforest.forest.trees.growing import grow_trees
from stream_iforest.forest.trees.nodes import Indexes, Ints32, Links, average_length, link
from stream_iforest.forest.trees.programs import plane_program, ranked_program
from stream_iforest.forest.trees.sweeping import sweep_planes, sweep_ranks
from stream_iforest.forest.trees.walking import walk
from stream_iforest.forest.units import Rows, contiguous, in_tiles, rough_units, to_columns
from stream_iforest.records import Floats, Floats32

FEWEST_SWEPT = 32  # a sweep costs as much for one row as for a tile


def usual_height(sample_size: int) -> int:
    """The 2008 paper's height limit, ceil(log2 ψ)."""
    return (sample_size - 1).bit_length()


class Forest(Struct, frozen=True, dict=True, eq=False, tag=True):
    """Isolation trees (Liu, Ting and Zhou, 2008 and 2012), laid out as `nodes.py` says.

    Rows are float64 or float32, with NaN for a missing value. A row's result is the same, bit
    for bit, in any batch.
    """

    oblique: ClassVar[bool] = False

    trees: int
    units: Floats
    columns: Indexes
    thresholds: Floats32
    sizes: Ints32  # how many training rows reached each node
    planes: Floats32 | None

    @classmethod
    def grow(
        cls,
        rows: Rows,
        *,
        trees: int = 100,
        sample_size: int = 256,
        seed: int,
        max_depth: int | None = None,
        column_weights: Floats | None = None,
        max_columns: int | None = None,
        bootstrap: bool = False,
        units: Floats | None = None,
    ) -> Self:
        """Grow each tree on `sample_size` rows (all, if there are fewer) and `max_columns` columns.

        A node draws among the columns that vary in it, in proportion to `column_weights`.
        """
        rows = contiguous(rows)
        count, width = rows.shape
        if not count or not width:
            raise ValueError(f"a forest cannot grow on {count} rows of {width} columns")
        size = min(sample_size, count)
        depth = usual_height(size) if max_depth is None else min(max_depth, size)
        weights = np.ones(width) if column_weights is None else np.asarray(column_weights, float)
        candidates = np.flatnonzero(weights > 0)
        weights = weights / weights[candidates].max(initial=np.finfo(float).tiny)
        units = rough_units(rows) if units is None else units

        room = trees * 2 * min(size, 2**depth)
        nodes = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.int32)
        planes = np.zeros((room, 3), np.float32) if cls.oblique else None
        used = grow_trees(
            rows, units, weights, np.random.default_rng(seed),
            trees, size, depth, min(max_columns or width, len(candidates)), bootstrap,
            np.zeros(count, np.bool_), candidates, *nodes, planes,
        )  # fmt: skip
        for array in nodes if planes is None else (*nodes, planes):
            array.resize((used, *array.shape[1:]), refcheck=False)
        return cls(trees, units, *nodes, planes)

    @property
    def sample_size(self) -> int:
        return int(self.sizes[0])

    @cached_property
    def average_length(self) -> float:
        """The papers' c(ψ): the mean path length that scores 0.5."""
        return average_length(self.sample_size)

    def path_length(self, rows: Rows, height_limit: int | None = None) -> Floats:
        """Each row's mean path length. `height_limit` is the 2012 paper's hlim."""
        forest = self.pruned(height_limit)
        return in_tiles(forest._lengths, rows)

    def _lengths(self, rows: Rows) -> Floats:
        columns, means = self._columns(rows), np.empty(len(rows))
        if len(means) < FEWEST_SWEPT or self._program is None:
            self._walk(columns, means, None)
        else:
            sweep: Callable[..., None] = sweep_planes if self.oblique else sweep_ranks
            sweep(columns, means, self.trees, self._height, *self._program)
        return means

    def score(self, mean_lengths: Floats) -> Floats:
        """The papers' s, in (0, 1]: higher is stranger. A forest of one row gives 0.5."""
        if not self.average_length:
            return np.full_like(mean_lengths, 0.5)
        return np.exp2(mean_lengths / self._halving)

    def contributions(self, rows: Rows) -> Floats:
        """By how many edges each column shortens each row's path, as (rows, columns).

        A row's contributions sum to `average_length` less its path length.
        """
        shortenings = np.zeros(rows.shape)
        self._walk(self._columns(rows), np.empty(len(rows)), shortenings)
        return shortenings

    def shares(self, rows: Rows) -> Floats:
        """The positive `contributions`, scaled so that each row's sum to 1."""
        shares = np.maximum(self.contributions(rows), 1e-12)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def pruned(self, height: int | None) -> Self:
        """The same trees, with the nodes at depth `height` as leaves."""
        if height is None or height >= self._height:
            return self
        if height not in self._prunings:
            depths = self._links.depths
            kept = np.flatnonzero(depths <= height)
            self._prunings[height] = replace(
                self,
                columns=self.columns[kept],
                thresholds=np.where(depths[kept] < height, self.thresholds[kept], np.nan),
                sizes=self.sizes[kept],
                planes=None if self.planes is None else self.planes[kept],
            )
        return self._prunings[height]

    def _columns(self, rows: Rows) -> Floats32:
        if rows.ndim != 2 or rows.shape[1] != len(self.units):
            raise ValueError(f"expected rows of {len(self.units)} columns, not {rows.shape}")
        return to_columns(rows, self.units)

    def _walk(self, columns: Floats32, means: Floats, shortenings: Floats | None) -> None:
        room = np.empty(2 * len(columns) + self.trees, np.float32)
        walk(columns, means, room, shortenings, *self._walked)

    @cached_property
    def _walked(self) -> tuple[Any, ...]:
        roots, children, _, lengths = self._links
        return self.columns, self.thresholds, self.planes, roots, children, lengths, self._height

    @cached_property
    def _links(self) -> Links:
        count = len(self.sizes)
        roots, children = np.empty(self.trees, np.uint32), np.empty((count, 2), np.uint32)
        links = Links(roots, children, np.empty(count, np.int32), np.empty(count, np.float32))
        link(self.thresholds, self.sizes, links)
        return links

    @cached_property
    def _halving(self) -> Floats:
        """numpy takes an array more quickly than a float."""
        return np.array(-self.average_length)

    @cached_property
    def _height(self) -> int:
        return int(self._links.depths.max())

    @cached_property
    def _prunings(self) -> dict[int, Self]:
        return {}

    @cached_property
    def _program(self) -> tuple[Any, ...] | None:
        if self.planes is None:
            return ranked_program(self.columns, self.thresholds, self._links, len(self.units))
        return (plane_program(self.columns, self.thresholds, self._links, self.planes),)


class SciForest(Forest, frozen=True):
    """Trees that split on the best of a few random planes (Liu, Ting and Zhou, 2010).

    An edge does not count for a row that lies further from the split than the node's training
    rows spanned.
    """

    oblique: ClassVar[bool] = True
