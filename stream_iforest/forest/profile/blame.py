"""Which columns make an event strange, and what was expected of them.

Each value first gets the blame that it earns by itself. Then a hole, a broken relation or the
nearest cluster may say better what was expected.
"""

import numpy as np

from stream_iforest.forest.profile.relations import doubt
from stream_iforest.forest.profile.scale import expand
from stream_iforest.kernel import frugal
from stream_iforest.records import Floats32, Ints

f32 = np.float32

# The planes of a blame, each (columns, events). Bounds are in spreads. DETAIL is the far side of
# a HOLE, or the main predictor's column in a RELATION.
Blame = Floats32
WEIGHT, BASIS, LOW, HIGH, DETAIL = range(5)
# Why a range was expected: the column's OWN values, its values on the near side of a HOLE,
# a RELATION to other columns, or the COMBINATION of values in the nearest cluster.
OWN, HOLE, RELATION, COMBINATION = range(4)

ORDINARY = 1.7  # a surprise up to this, one in fifty, earns next to no blame
_FAR_OUT = 4.0


@frugal
def blame_values(
    standard: Floats32, surprise: Floats32, usual: Floats32, holes: Floats32, blame: Blame
) -> None:
    for column, i in np.ndindex(standard.shape):
        own, its = surprise[column, i], blame[:, column, i]
        its[WEIGHT], its[BASIS], its[DETAIL] = max(own - f32(ORDINARY), own / f32(100)), OWN, 0
        its[LOW], its[HIGH] = usual[column, 0], usual[column, 1]
    for hole in holes:
        column, start, end = int(hole[0]), hole[1], hole[2]
        low, high = usual[column, 0], usual[column, 1]
        for i in range(standard.shape[1]):
            value, its = standard[column, i], blame[:, column, i]
            if start < value <= (start + end) / 2:
                its[BASIS], its[LOW], its[HIGH], its[DETAIL] = HOLE, min(low, start), start, end
            elif start < value < end:
                its[BASIS], its[LOW], its[HIGH], its[DETAIL] = HOLE, end, max(high, end), start


@frugal
def blame_relations(
    surprise: Floats32,
    columns: Ints,
    ratios: Floats32,
    terms: Ints,
    predictions: Floats32,
    broken: Floats32,
    usual: Floats32,
    blame: Blame,
) -> None:
    """`broken` is the surprise of each relation's residual, and `usual` that residual's range."""
    for relation, i in np.ndindex(broken.shape):
        own, weight = terms[relation], broken[relation, i] - f32(ORDINARY)
        its, ratio = blame[:, columns[own[0]], i], ratios[own[0]]
        worse = weight > its[WEIGHT]
        # A value that is far out by itself breaks its relations, and takes the blame alone.
        for term in own[: len(own) * worse]:
            worse &= term < 0 or surprise[columns[term], i] < _FAR_OUT
        if worse:
            its[WEIGHT], its[BASIS], its[DETAIL] = weight, RELATION, columns[own[1]]
            predicted = f32(predictions[relation, i])
            for side in range(2):
                bound = predicted + usual[relation, side] * doubt(predicted)
                its[LOW + side] = np.expm1(bound * np.log1p(ratio)) / ratio if ratio else bound


@frugal
def blame_combinations(
    standard: Floats32,
    points: Floats32,
    isolated: Floats32,
    centres: Floats32,
    widths: Floats32,
    blame: Blame,
) -> None:
    """Share out the surprise of being `isolated` by each column's gap to the nearest cluster."""
    for i in range(len(isolated)):
        total, weightiest = 1e-9, -np.inf
        for column in range(len(points)):
            gap = abs(points[column, i] - centres[i, column]) / widths[i, column]
            total += gap**3 if gap > 0 else 0
            weightiest = max(weightiest, blame[WEIGHT, column, i])
        # Isolation is news only as far as it exceeds what single columns account for.
        news = max(isolated[i] - ORDINARY / 2 - weightiest, 0.01)
        for column in range(len(points)):
            centre, width, its = centres[i, column], widths[i, column], blame[:, column, i]
            gap = abs(points[column, i] - centre) / width
            its[WEIGHT] += gap**3 / total * news if gap > 0 else 0
            if its[BASIS] == OWN and its[LOW] <= standard[column, i] <= its[HIGH]:
                reach = 2 * width if gap > 2 else width
                its[BASIS] = COMBINATION
                its[LOW], its[HIGH] = expand(centre - reach), expand(centre + reach)
