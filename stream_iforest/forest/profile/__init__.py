"""What is usual for each column, by itself and given the columns that predict it."""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.forest.profile.blame import DETAIL, Blame, blame_relations, blame_values
from stream_iforest.forest.profile.relations import Relations
from stream_iforest.forest.profile.scale import Scale
from stream_iforest.forest.profile.tails import Tails
from stream_iforest.records import Floats, Floats32, Ints


class Profile(Struct, frozen=True):
    scale: Scale
    margins: Tails
    relations: Relations
    residuals: Tails

    @classmethod
    def fit(cls, rows: Floats, *, in_order: bool = False, sources: Ints | None = None) -> Self:
        """Rows `in_order` of time show which columns wander, and the tails allow for that.

        Columns with the same entry in `sources` are views of one field, and form no relation.
        """
        scale = Scale.fit(rows)
        standard = scale.standardise(rows)
        # A constant column's spread is its rounding error, and so is its resolution.
        margins = Tails.fit(
            standard, np.where(scale.constant, 1, 1e-5), holes=True, in_order=in_order
        )
        relations = Relations.fit(
            standard, scale, np.arange(len(standard)) if sources is None else sources
        )
        residuals = Tails.fit(
            relations.residuals(standard), np.full(len(relations), 1e-3), in_order=in_order
        )
        return cls(scale, margins, relations, residuals)

    def blame(self, standard: Floats32) -> Blame:
        margins, relations, residuals = self.margins, self.relations, self.residuals
        own, blame = margins.surprise(standard), np.empty((DETAIL + 1, *standard.shape), np.float32)
        blame_values(standard, own, margins.usual, margins.holes, blame)
        if len(relations):
            predictions, off = relations.predict(standard)
            blame_relations(
                own, relations.columns, relations.ratios, relations.terms,
                predictions, residuals.surprise(off), residuals.usual, blame,
            )  # fmt: skip
        return blame
