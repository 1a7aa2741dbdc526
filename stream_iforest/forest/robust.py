"""The robust forest: an Isolation Forest that also sees what trees are blind to.

Trees and clusters isolate an event in the space of all columns. The profile finds the one
column, or the one relation, that is far out, which among many columns neither of them can.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct

from stream_iforest.forest.clusters import Clusters
from stream_iforest.forest.profile import ORDINARY, Profile
from stream_iforest.forest.profile.blame import COMBINATION, OWN, Blame
from stream_iforest.forest.profile.scale import compress, expand
from stream_iforest.forest.profile.tails import Tails
from stream_iforest.forest.profile.wander import STRETCHES
from stream_iforest.forest.trees import Forest
from stream_iforest.kernel import kernel
from stream_iforest.records import Floats, Floats32

MOST_ROWS = 8192
_WANDERING = 1.5  # times as far as the rows themselves have wandered
_TRIMMED = 0.03  # of the rows, the most isolated, stay out of the clusters
_TREE_WEIGHT = 0.4  # against 1 for the clusters
_CONCLUSIVE = 3.2  # below this the profile's surprise is marked down: isolation ranks better
_TELLING = 3.0  # the profile's surprise from which it shortens a path


class Assessment(NamedTuple):
    mean_length: Floats
    surprise: Floats32  # roughly -log10 of the chance of so strange an event


class RobustForest(Struct, frozen=True, tag=True):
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
        filled = _filled(points).T
        forest = Forest.grow(
            filled,
            trees=trees,
            sample_size=sample_size,
            seed=seed,
            column_weights=_kurtosis_weights(filled),
            **tree_options,
        )
        lengths = forest.path_length(filled)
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
            lengths, distances = forest.path_length(_filled(points).T), clusters.distance(points)
        isolation = Tails.fit_upper(_isolation(lengths, distances, norms))
        return cls(profile, forest, clusters, norms, isolation)

    def assess(
        self, rows: Floats, evidence: Floats32, height_limit: int | None = None
    ) -> Assessment:
        """`evidence` is each event's surprise on grounds that its row does not show."""
        assessment = Assessment(np.empty(len(rows)), evidence.copy())
        for tile, standard in self._tiles(rows):
            isolation = self._isolate(compress(standard), height_limit)
            surprise = assessment.surprise[tile]
            self.profile.raise_surprise(standard, surprise)
            _join(isolation, surprise, self.norms, assessment.mean_length[tile])
            self.isolation.surprise(isolation, surprise)
        return assessment

    def path_length(self, rows: Floats, height_limit: int | None = None) -> Floats:
        """The trees' mean path length, shortened by what the clusters and the profile see."""
        return self.assess(rows, np.zeros(len(rows), np.float32), height_limit).mean_length

    def score(self, mean_lengths: Floats) -> Floats:
        return self.forest.score(mean_lengths)

    def blame(self, standard: Floats32) -> Blame:
        """The profile's blame, plus isolation shared out by each column's gap to its cluster."""
        blame = self.profile.blame(standard)
        points = compress(standard)
        unused = np.zeros(points.shape[1], np.float32)
        isolated = self.isolation.surprise(self._isolate(points), unused)
        centre, width = self.clusters.nearest(points)
        gaps = np.nan_to_num(np.abs(points - centre) / width)
        share = gaps**3 / ((gaps**3).sum(axis=0) + 1e-9)
        # Isolation is news only as far as it exceeds what single columns account for.
        news = np.maximum(isolated - ORDINARY / 2 - blame.weight.max(axis=0), 0.01)
        blame.weight[:] += share * news
        within = (blame.basis == OWN) & (standard >= blame.low) & (standard <= blame.high)
        reach = width * np.where(gaps > 2, np.float32(2), np.float32(1))
        low, high = expand(centre - reach), expand(centre + reach)
        blame.expect(slice(None), within, basis=COMBINATION, low=low, high=high)
        return blame

    def shares(self, rows: Floats) -> Floats:
        """(events, columns): each column's share in how strange an event is."""
        weights = np.empty(rows.shape)
        for tile, standard in self._tiles(rows):
            weights[tile] = self.blame(standard).weight.T + 1e-12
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

    def _isolate(self, points: Floats32, height_limit: int | None = None) -> Floats32:
        lengths = self.forest.path_length(_filled(points).T, height_limit)
        return _isolation(lengths, self.clusters.distance(points), self.norms)

    def _tiles(self, rows: Floats) -> Iterator[tuple[slice, Floats32]]:
        """Pieces that fit the processor's cache."""
        rows = np.ascontiguousarray(rows, np.float64)
        size = max(256, min(2048, 32_768 // rows.shape[1] // 128 * 128))
        for start in range(0, len(rows), size):
            tile = slice(start, start + size)
            yield tile, self.profile.scale.standardise(rows[tile])


def _kurtosis_weights(rows: Floats32) -> Floats:
    """Columns with heavy tails isolate sooner, so trees draw them more often (Liu et al., 2008)."""
    squares = np.square(rows - rows.mean(axis=0))
    variance = squares.mean(axis=0, dtype=np.float64) + 1e-12
    return np.asarray(np.log1p(np.square(squares).mean(axis=0) / variance**2) + 1e-9)


@kernel
def _filled(points: Floats32) -> Floats32:
    """With the centre for what is missing."""
    filled = np.empty_like(points)
    for column in range(len(points)):
        for i in range(points.shape[1]):
            value = points[column, i]
            filled[column, i] = 0 if np.isnan(value) else value
    return filled


@kernel
def _isolation(lengths: Floats, distances: Floats32, norms: Floats) -> Floats32:
    """(1, events): how isolated each event is, in standard deviations."""
    isolation = np.empty((1, len(lengths)), np.float32)
    for i in range(len(lengths)):
        by_trees = (norms[0] - lengths[i]) / norms[1]
        by_clusters = (distances[i] - norms[2]) / norms[3]
        isolation[0, i] = (by_clusters + _TREE_WEIGHT * by_trees) / (1 + _TREE_WEIGHT)
    return isolation


@kernel
def _join(isolation: Floats32, surprise: Floats32, norms: Floats, lengths: Floats) -> None:
    """A path length that falls toward 0, and never reaches it, as an event gets stranger."""
    for i in range(len(lengths)):
        strange = isolation[0, i] + max(surprise[i] - _TELLING, 0.0) * 2
        shorter = strange * max(norms[1] / max(norms[0], 1.0), 0.05)
        lengths[i] = norms[0] / (1 + shorter) if shorter > 0 else norms[0] * (1 - shorter)
        surprise[i] -= max(_CONCLUSIVE - surprise[i], 0.0) * 0.8
