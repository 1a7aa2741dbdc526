"""The model that a detector scores with: a forest of the chosen kind, with tails and reasons."""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.forest.blame import Blame
from stream_iforest.forest.profile import Profile
from stream_iforest.forest.robust import Assessment, RobustForest
from stream_iforest.forest.tails import Tails
from stream_iforest.forest.trees import Forest, SciForest
from stream_iforest.records import Floats, Floats32
from stream_iforest.settings.detection import ForestSettings


class PaperForest(Struct, frozen=True, tag=True):
    """A forest as its paper has it. The profile only explains; it adds nothing to the score."""

    forest: Forest | SciForest
    profile: Profile
    isolation: Tails

    @classmethod
    def around(
        cls, forest: Forest | SciForest, rows: Floats, height_limit: int | None, *, in_order: bool
    ) -> Self:
        isolation = _isolation(forest.path_length(rows, height_limit))
        return cls(forest, Profile.fit(rows, in_order=in_order), Tails.fit_upper(isolation))

    def assess(self, rows: Floats, height_limit: int | None, evidence: Floats32) -> Assessment:
        lengths, surprise = (
            self.forest.path_length(rows, height_limit),
            np.where(evidence > 0, evidence, -np.inf),
        )
        self.isolation.surprise(_isolation(lengths), surprise)
        return Assessment(lengths, surprise)

    def score(self, mean_lengths: Floats) -> Floats:
        return self.forest.score(mean_lengths)

    def blame(self, standard: Floats32) -> Blame:
        return self.profile.blame(standard)


Model = RobustForest | PaperForest


def fit_model(rows: Floats, settings: ForestSettings, seed: int, *, in_order: bool) -> Model:
    trees, sample_size = settings.trees, settings.sample_size
    if settings.kind == "robust":
        return RobustForest.grow(
            rows, trees=trees, sample_size=sample_size, seed=seed, in_order=in_order
        )
    kind = Forest if settings.kind == "classic" else SciForest
    forest = kind.grow(
        rows, trees=trees, sample_size=sample_size, seed=seed, max_depth=settings.height_limit
    )
    return PaperForest.around(forest, rows, settings.height_limit, in_order=in_order)


def _isolation(mean_lengths: Floats) -> Floats32:
    return (-mean_lengths).astype(np.float32)[None]
