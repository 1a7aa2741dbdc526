"""The slow part of some signals, of which a sample cannot have seen the whole range.

Ten thousand events of a slow signal hold only a few independent values. Cut into stretches of
time, their means still differ, and the future may differ from all of them by about as much.
"""

import numpy as np

from stream_iforest.records import Floats32

STRETCHES = 16
_MOST_UNSEEN = 3.0
_CHANCE = 4.0  # times the variance that the means of independent values have


def wander(signals: Floats32, usual: Floats32) -> Floats32:
    """(signals, STRETCHES): how each signal's mean strays over time; zeros if only by chance.

    `signals` is (signals, events), oldest first. Values are clipped to their `usual` range.
    """
    length = signals.shape[1] // STRETCHES
    clipped = np.clip(signals[:, signals.shape[1] % STRETCHES :], usual[:, :1], usual[:, 1:])
    values = (clipped - usual.mean(axis=1, keepdims=True)).reshape(len(signals), STRETCHES, length)
    missing = np.isnan(values)
    counts, values[missing] = length - np.count_nonzero(missing, axis=2), 0
    means = values.sum(axis=2, dtype=np.float64) / np.maximum(counts, 1)
    squares = np.einsum("ijk,ijk->i", values, values, dtype=np.float64)
    total = np.maximum(counts.sum(axis=1), 1)
    centre = (means * counts).sum(axis=1) / total
    strays = np.where(counts > 0, means - centre[:, None], 0)
    within = squares / total - (means**2 * counts).sum(axis=1) / total
    slow = (strays**2 * counts).mean(axis=1) > _CHANCE * within
    # One or two stretches from before a lasting change are no wandering.
    ordered = np.sort(strays)
    strays = np.clip(strays, ordered[:, 2:3], ordered[:, -3:-2])
    strays -= strays.mean(axis=1, keepdims=True)
    # Where even a stretch is too short to show the signal's range, so is the whole sample.
    unseen = np.clip(np.sqrt((strays**2).mean(axis=1) / np.maximum(within, 1e-30)), 1, _MOST_UNSEEN)
    return np.asarray(strays * (slow * unseen)[:, None], np.float32)
