"""The model that a detector scores with: a forest of the chosen kind, with tails and reasons."""

import numpy as np
from msgspec import Struct

from stream_iforest.forest.profile import Profile
from stream_iforest.forest.profile.blame import Blame
from stream_iforest.forest.profile.tails import Tails
from stream_iforest.forest.robust import RobustForest
from stream_iforest.forest.trees import Forest, SciForest
from stream_iforest.records import Floats, Floats32
from stream_iforest.settings.detection import ForestSettings


class PaperForest(Struct, frozen=True, tag=True):
    """A forest as its paper has it. The profile only explains; it adds nothing to the score."""

    forest: Forest | SciForest
    profile: Profile
    isolation: Tails

    def assess(self, rows: Floats, surprise: Floats32) -> Floats:
        """As `RobustForest.assess`."""
        lengths = self.forest.path_length(rows)
        surprise[surprise <= 0] = -np.inf
        self.isolation.raise_surprise(_isolation(lengths), surprise)
        return lengths

    def score(self, mean_lengths: Floats) -> Floats:
        return self.forest.score(mean_lengths)

    def blame(self, standard: Floats32) -> Blame:
        return self.profile.blame(standard)


Model = RobustForest | PaperForest


def fit_model(rows: Floats, sources: list[int], settings: ForestSettings, seed: int) -> Model:
    """`rows` are oldest first, and `sources` is as in `Profile.fit`."""
    profile = Profile.fit(rows, in_order=True, sources=np.array(sources))
    trees, size, height = settings.trees, settings.sample_size, settings.height_limit
    if settings.kind == "robust":
        return RobustForest.grow(
            rows, trees=trees, sample_size=size, seed=seed, profile=profile, max_depth=height
        )
    kind = Forest if settings.kind == "classic" else SciForest
    forest = kind.grow(rows, trees=trees, sample_size=size, seed=seed, max_depth=height)
    return PaperForest(forest, profile, Tails.fit_upper(_isolation(forest.path_length(rows))))


def _isolation(mean_lengths: Floats) -> Floats32:
    return (-mean_lengths).astype(np.float32)[None]
