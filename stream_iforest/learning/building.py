"""Builds a model: the first from a sample that is taken on trust, later ones from the reservoir."""

import logging

import numpy as np

from stream_iforest.alerts.budget import threshold
from stream_iforest.alerts.calibration import Calibration
from stream_iforest.alerts.incidents import Moment
from stream_iforest.features.fields.complaints import complaints
from stream_iforest.features.fields.inference import Field
from stream_iforest.features.fields.sample import SampledEvents
from stream_iforest.forest.model import fit_model
from stream_iforest.forest.robust import RobustForest
from stream_iforest.learning.canary import made_up_faults, share_caught
from stream_iforest.learning.memory import half_life
from stream_iforest.learning.state import State
from stream_iforest.records import Events, Floats
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)

_STEP = 64  # events; baselines must grow within the sample for its residuals to be of use
_FEWEST_RESIDUALS = 256


def generator(state: State, settings: Settings, moment: Moment) -> np.random.Generator:
    return np.random.default_rng([settings.seed, state.partition, moment.ordinal])


def begin(
    state: State, settings: Settings, fields: list[Field], sample: SampledEvents, moment: Moment
) -> None:
    """End the warm-up, unless there is nothing to score."""
    take_on(state, settings, fields, sample)
    if state.problem is None:
        state.rate.observe(0, float(np.fmin.reduce(sample.now)))
        state.rate.observe(len(sample), moment.now)
        events = half_life(settings.reservoir, state.rate.per_second)
        trust(state, settings, sample, sample.now, events, moment)


def take_on(state: State, settings: Settings, fields: list[Field], sample: SampledEvents) -> None:
    """Take on the first fields, and note in the state what is amiss."""
    first = state.problem is None
    if first:
        state.complaints = complaints(sample, settings, state.partitions)
        for complaint in state.complaints:
            log.warning("partition %d: %s", state.partition, complaint)
    add_fields(state, fields, sample)
    if state.features.fields or (settings.windows and not np.isnan(sample.now).all()):
        state.problem = None
    elif first:
        remedy = "Name some in `fields`" if settings.fields is None else "Check `fields`"
        state.problem = (
            f"nothing can be scored: the first {len(sample):,} events hold no number or category"
            f" to watch. {remedy}"
        )
        log.error("partition %d: %s", state.partition, state.problem)


def add_fields(state: State, fields: list[Field], sample: SampledEvents) -> bool:
    """Whether that changed the model's columns."""
    features = state.features
    before = {column: place for place, column in enumerate(features.columns)}
    features.add_fields(fields, sample)
    places = before if len(state.memory.reservoir) else {}
    sources = [places.get(column, -1) for column in features.columns]
    state.memory.rearrange(sources, keys=1 + len(features.categories))
    state.tempers.rearrange(sources)
    if changed := list(before) != features.columns:
        state.former = None
    return changed


def trust(
    state: State, settings: Settings, events: Events, now: Floats, half_life: float, moment: Moment
) -> Floats:
    """Learn from all of `events`, and build the first model. Returns their rows."""
    features, pieces = state.features, []
    step = max(_STEP, len(events) // 64)
    for start in range(0, len(events), step):
        part = slice(start, start + step)
        cells = events.cells_in(features.paths, part)
        observed = features.encode(cells, now[part], events.times[part]).observed
        features.learn(observed, np.ones(len(observed.rows), np.bool_), set(), set())
        pieces.append(observed.rows)
    rows = np.concatenate(pieces)
    del pieces
    state.memory.refill(rows, half_life, generator(state, settings, moment))
    state.threshold = threshold(settings.alerts, state.rate, state.partitions)
    rebuild(state, settings, moment, calibrate_on=rows)
    return rows


def rebuild(
    state: State, settings: Settings, moment: Moment, calibrate_on: Floats | None = None
) -> None:
    """Fit the model anew. With `calibrate_on`, rarity also starts afresh, from those rows."""
    rng, rows = generator(state, settings, moment), state.memory.oldest_first()
    training = _with_prior_residuals(rows, len(state.features.measures.columns), rng)
    state.model = fit_model(
        training, state.features.sources, settings.forest, int(rng.integers(2**62))
    )
    if isinstance(state.model, RobustForest):
        state.model.temper(state.tempers.corrections)
    state.schedule.note_rebuild(moment)
    if calibrate_on is not None:
        state.calibration = Calibration()
        state.calibration.learn(state.judge(calibrate_on).surprise, state.threshold)
    faults = made_up_faults(state.model, rows, len(state.features.measures.columns), rng)
    state.canary = share_caught(state.judge(faults).rarity, state.threshold)


def _with_prior_residuals(rows: Floats, measures: int, rng: np.random.Generator) -> Floats:
    """Top up the residual columns that few rows fill, as when most entities come only once.

    A residual is in units of its baseline's spread, so its rough shape is known beforehand.
    """
    missing = np.isnan(rows[:, measures:])
    lacking = _FEWEST_RESIDUALS - (len(rows) - missing.sum(axis=0))
    if (lacking > 0).any():
        rows, made_up = rows.copy(), missing & (missing.cumsum(axis=0) <= lacking)
        rows[:, measures:][made_up] = rng.laplace(scale=1.5, size=made_up.sum())
    return rows
