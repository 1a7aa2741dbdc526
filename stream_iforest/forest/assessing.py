"""The robust forest's scoring, before and after its trees.

Each half is one kernel, or a single event would spend most of its time in calls. Their arguments
are flat because numba takes longer to check a tuple's type than to score an event.
"""

from stream_iforest.forest.clusters import fill_distances
from stream_iforest.forest.profile.relations import fill_predictions, fill_terms
from stream_iforest.forest.profile.scale import fill_compressed
from stream_iforest.forest.profile.tails import fill_surprise
from stream_iforest.forest.units import Rows, fill_columns
from stream_iforest.kernel import frugal
from stream_iforest.records import Floats, Floats32, Ints

_TREE_WEIGHT = 0.4  # against 1 for the clusters
_CONCLUSIVE = 3.2  # below this the profile's surprise is marked down: isolation ranks better
_TELLING = 3.0  # the profile's surprise from which it shortens a path
_DISTANCES, _SPARE = -1, -2  # rows of the room


def room_for(columns: int, terms: int, relations: int) -> int:
    """How many values of each event the kernels work on. The first `columns` are its point."""
    return 2 * columns + terms + 2 * relations + 2


@frugal
def before_trees(
    rows: Rows, room: Floats32, surprise: Floats32, units: Floats, cluster_terms: Floats32,
    sides: Floats32, holes: Floats32, tempers: Floats32,
    columns: Ints, powers: Ints, ratios: Floats32, terms: Ints, weights: Floats32,
    residual_sides: Floats32, residual_holes: Floats32, residual_tempers: Floats32,
) -> None:  # fmt: skip
    """Put each event's point and cluster distance in `room`; let the profile raise `surprise`."""
    width, count, spare = len(units), len(terms), room[_SPARE:_DISTANCES]
    points, standard, rest = room[:width], room[width : 2 * width], room[2 * width :]
    fill_columns(rows, units, standard)
    fill_compressed(standard, points)
    fill_distances(points, cluster_terms, room[_DISTANCES], None)
    fill_surprise(standard, sides, holes, tempers, spare, surprise)
    if count:
        predictions, residuals, values = rest[:count], rest[count : 2 * count], rest[2 * count :]
        fill_terms(standard, columns, powers, ratios, values)
        fill_predictions(values, terms, weights, predictions, residuals)
        fill_surprise(residuals, residual_sides, residual_holes, residual_tempers, spare, surprise)


@frugal
def after_trees(
    lengths: Floats, room: Floats32, surprise: Floats32, norms: Floats,
    sides: Floats32, holes: Floats32, tempers: Floats32,
) -> None:  # fmt: skip
    """Let isolation raise `surprise`, and both shorten `lengths`: toward 0, and never to it."""
    isolation = room[_DISTANCES:]
    isolate(lengths, isolation, norms)
    for i in range(len(lengths)):
        strange = isolation[0, i] + max(surprise[i] - _TELLING, 0.0) * 2
        shorter = strange * max(norms[1] / max(norms[0], 1.0), 0.05)
        lengths[i] = norms[0] / (1 + shorter) if shorter > 0 else norms[0] * (1 - shorter)
        surprise[i] -= max(_CONCLUSIVE - surprise[i], 0.0) * 0.8
    fill_surprise(isolation, sides, holes, tempers, room[_SPARE:_DISTANCES], surprise)


@frugal
def isolate(lengths: Floats, distances: Floats32, norms: Floats) -> None:
    """Turn `distances` (1, events) into how isolated each event is, in standard deviations."""
    for i in range(len(lengths)):
        by_trees = (norms[0] - lengths[i]) / norms[1]
        by_clusters = (distances[0, i] - norms[2]) / norms[3]
        distances[0, i] = (by_clusters + _TREE_WEIGHT * by_trees) / (1 + _TREE_WEIGHT)
