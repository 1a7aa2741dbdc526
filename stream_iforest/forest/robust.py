"""The robust forest: an Isolation Forest that also sees what trees are blind to.

Trees and clusters isolate an event in the space of all columns. The profile finds the one
column, or the one relation, that is far out, which among many columns neither of them can.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import Struct, structs

from stream_iforest.forest.assessing import after_trees, before_trees, isolate, room_for
from stream_iforest.forest.clusters import Clusters
from stream_iforest.forest.profile import Profile
from stream_iforest.forest.profile.blame import WEIGHT, Blame, blame_combinations
from stream_iforest.forest.profile.scale import compress
from stream_iforest.forest.profile.tails import Tails
from stream_iforest.forest.profile.wander import STRETCHES
from stream_iforest.forest.trees import Forest
from stream_iforest.forest.units import Rows, contiguous, in_tiles, units_of
from stream_iforest.records import Floats, Floats32

MOST_ROWS = 8192
_CENTRE = 0.0  # what the trees take a missing value for
_WANDERING = 1.5  # times as far as the rows themselves have wandered
_TRIMMED = 0.03  # of the rows, the most isolated, stay out of the clusters


class RobustForest(Struct, frozen=True, dict=True, tag=True):
    profile: Profile
    forest: Forest
    clusters: Clusters
    norms: Floats  # mean and deviation of the path lengths, then of the cluster distances
    isolation: Tails

    @classmethod
    def grow(
        cls,
        rows: Floats,
        *,
        trees: int = 100,
        sample_size: int = 256,
        seed: int,
        profile: Profile | None = None,
        **tree_options: Any,
    ) -> Self:
        """`profile` is that of these rows, for a caller that knows more about them."""
        rng = np.random.default_rng(seed)
        if len(rows) > (most := max(MOST_ROWS, sample_size)):
            rows = rows[np.sort(rng.choice(len(rows), most, replace=False))]
        rows = np.ascontiguousarray(rows, np.float64)
        profile = profile or Profile.fit(rows)
        standard = profile.scale.standardise(rows)
        points = compress(standard)
        filled = np.where(np.isnan(points), np.float32(_CENTRE), points).T
        forest = Forest.grow(
            filled,
            trees=trees,
            sample_size=sample_size,
            seed=seed,
            column_weights=_kurtosis_weights(filled),
            units=units_of(np.zeros(len(points)), np.ones(len(points))),
            **tree_options,
        )
        lengths = forest.lengths_of(points, _CENTRE)
        ordinary = lengths >= np.partition(lengths, cut := int(_TRIMMED * len(rows)))[cut]
        clusters = Clusters.fit(points.compress(ordinary, axis=1), rng)
        distances = clusters.distance(points)
        norms = np.array(
            [lengths.mean(), lengths.std(), distances[ordinary].mean(), distances[ordinary].std()]
        )
        norms[1::2] += 0.01
        if (strays := profile.margins.strays).any():
            # What to expect of the future is how isolated these rows are after more wandering.
            steps = rng.normal(0, _WANDERING / np.sqrt(STRETCHES), (STRETCHES, len(rows)))
            points = compress(standard + (strays @ steps).astype(np.float32))
            lengths, distances = forest.lengths_of(points, _CENTRE), clusters.distance(points)
        isolation = Tails.fit_upper(_isolation(lengths, distances, norms))
        return cls(profile, forest, clusters, norms, isolation)

    def assess(self, rows: Rows, surprise: Floats32) -> Floats:
        """The trees' mean path length, shortened by what the clusters and the profile see.

        Also raises `surprise` to roughly -log10 of the chance of so strange an event.
        """
        return in_tiles(self._assess, rows, surprise)

    def _assess(self, rows: Rows, surprise: Floats32) -> Floats:
        forest = self.forest
        if rows.shape != (len(surprise), len(forest.units)):
            raise ValueError(f"expected rows of {len(forest.units)} columns, not {rows.shape}")
        room = np.empty((self._room, len(surprise)), np.float32)
        before_trees(contiguous(rows), room, surprise, *self._parts)
        lengths = forest.lengths_of(room[: len(forest.units)], _CENTRE)
        after_trees(lengths, room, surprise, self.norms, *self.isolation.arrays)
        return lengths

    @cached_property
    def _room(self) -> int:
        relations = self.profile.relations
        return room_for(len(self.forest.units), len(relations.columns), len(relations))

    @cached_property
    def _parts(self) -> tuple[Any, ...]:
        profile = self.profile
        arrays = (
            *profile.margins.arrays,
            *structs.astuple(profile.relations),
            *profile.residuals.arrays,
        )
        return profile.scale.units, self.clusters.terms, *arrays

    def path_length(self, rows: Rows, height_limit: int | None = None) -> Floats:
        forest = self.forest.pruned(height_limit)
        model = self if forest is self.forest else structs.replace(self, forest=forest)
        return model.assess(rows, np.zeros(len(rows), np.float32))

    def score(self, mean_lengths: Floats) -> Floats:
        return self.forest.score(mean_lengths)

    def blame(self, standard: Floats32) -> Blame:
        blame, points = self.profile.blame(standard), compress(standard)
        isolated = self.isolation.surprise(self._isolate(points))[0]
        blame_combinations(standard, points, isolated, *self.clusters.nearest(points), blame)
        return blame

    def shares(self, rows: Floats) -> Floats:
        """(events, columns): each column's share in how strange an event is."""
        standardise = self.profile.scale.standardise
        weights = in_tiles(
            lambda some: self.blame(standardise(some))[WEIGHT].T + np.float64(1e-12), rows
        )
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def excesses(self, rows: Floats) -> Floats32:
        """(3, columns, events): `Tails.excess` of each column, of its relation, and of isolation.

        Isolation stands in column 0.
        """
        profile, standard = self.profile, self.profile.scale.standardise(rows)
        excesses = np.zeros((3, *standard.shape), np.float32)
        excesses[0] = profile.margins.excess(standard)
        if len(relations := profile.relations):
            found = profile.residuals.excess(relations.residuals(standard))
            np.maximum.at(excesses[1], relations.predicted, found)
        excesses[2, :1] = self.isolation.excess(self._isolate(compress(standard)))
        return excesses

    def temper(self, corrections: Floats) -> None:
        """Set `Tails.tempers` from an array laid out like `excesses`."""
        self.profile.margins.tempers[:] = corrections[0]
        self.profile.residuals.tempers[:] = corrections[1, self.profile.relations.predicted]
        self.isolation.tempers[:] = corrections[2, 0]

    def _isolate(self, points: Floats32) -> Floats32:
        lengths = self.forest.lengths_of(points, _CENTRE)
        return _isolation(lengths, self.clusters.distance(points), self.norms)


def _kurtosis_weights(rows: Floats32) -> Floats:
    """Columns with heavy tails isolate sooner, so trees draw them more often (Liu et al., 2008)."""
    powers = rows - rows.mean(axis=0)
    variance = np.square(powers, out=powers).mean(axis=0, dtype=np.float64) + 1e-12
    return np.asarray(np.log1p(np.square(powers, out=powers).mean(axis=0) / variance**2) + 1e-9)


def _isolation(lengths: Floats, distances: Floats32, norms: Floats) -> Floats32:
    isolation = distances[None].copy()
    isolate(lengths, isolation, norms)
    return isolation
