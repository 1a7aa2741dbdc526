"""What is usual for each column, by itself and given the columns that predict it."""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.forest.profile.blame import HOLE, RELATION, Blame
from stream_iforest.forest.profile.relations import Relations
from stream_iforest.forest.profile.scale import Scale
from stream_iforest.forest.profile.tails import Tails
from stream_iforest.records import Floats, Floats32, Ints

ORDINARY = 1.7  # a surprise up to this, one in fifty, earns next to no blame
_FAR_OUT = 4.0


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
        own = self.margins.surprise(standard)
        blame = Blame.own(np.maximum(own - ORDINARY, own / 100), self.margins.usual)
        self._blame_holes(standard, blame)
        if len(self.relations):
            broken = self.residuals.surprise(self.relations.residuals(standard))
            self._blame_relations(standard, own, broken - ORDINARY, blame)
        return blame

    def _blame_holes(self, standard: Floats32, blame: Blame) -> None:
        holes = self.margins.holes
        values = standard[holes[:, 0].astype(np.int64)]
        entered = ((values > holes[:, 1:2]) & (values < holes[:, 2:3])).any(axis=1)
        for signal, start, end, *_ in holes[entered]:
            column = int(signal)
            values, (low, high) = standard[column], self.margins.usual[column]
            middle = (start + end) / 2
            near_start = (values > start) & (values <= middle)
            near_end = (values < end) & (values > middle)
            blame.expect(
                column, near_start, basis=HOLE, low=min(low, start), high=start, detail=end
            )
            blame.expect(column, near_end, basis=HOLE, low=end, high=max(high, end), detail=start)

    def _blame_relations(
        self, standard: Floats32, own: Floats32, weights: Floats32, blame: Blame
    ) -> None:
        broken = np.flatnonzero((weights > blame.weight[self.relations.predicted]).any(axis=1))
        if not len(broken):
            return
        expected = self.relations.expected(standard, self.residuals.usual)
        for relation in broken:
            terms, weight, (low, high) = (
                self.relations.terms[relation],
                weights[relation],
                expected[relation],
            )
            columns = self.relations.columns[terms[terms >= 0]]
            # A value that is far out by itself breaks its relations, and takes the blame alone.
            worse = (weight > blame.weight[columns[0]]) & (own[columns].max(axis=0) < _FAR_OUT)
            blame.expect(
                columns[0],
                worse,
                basis=RELATION,
                weight=weight,
                low=low,
                high=high,
                detail=columns[1],
            )
