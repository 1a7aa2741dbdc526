"""Made-up faults, scored on the side, that show whether a model can see anything at all."""

import math

import numpy as np

from stream_iforest.forest.model import Model
from stream_iforest.records import Floats

FAULTS = 32
_WIDTHS = 100  # how far outside a column's usual range a fault lies, in widths of that range


def made_up_faults(model: Model, rows: Floats, columns: int, rng: np.random.Generator) -> Floats:
    """Healthy rows, each with one of the first `columns` columns far too high or too low."""
    profile = model.profile
    known = np.flatnonzero(np.isfinite(profile.scale.centre[:columns]))
    if not len(known):
        return rows[:0]
    faults = rows[rng.integers(len(rows), size=FAULTS)]
    low, high = np.nan_to_num(profile.margins.usual).T
    # A constant column's spread is only its rounding error.
    reach = _WIDTHS * np.where(profile.scale.constant, 1e5, np.maximum(high - low, 2))
    bounds = profile.scale.restore(np.column_stack([low - reach, high + reach]))
    chosen = rng.choice(known, FAULTS)
    faults[np.arange(FAULTS), chosen] = bounds[chosen, np.arange(FAULTS) % 2]
    return faults


def share_caught(rarity: Floats, threshold: float) -> float:
    return float((rarity > threshold).mean()) if len(rarity) else math.nan
