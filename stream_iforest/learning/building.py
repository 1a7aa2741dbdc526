"""Builds a model: the first from a sample that is taken on trust, later ones from the reservoir."""

import logging

import numpy as np

from stream_iforest.alerts.budget import threshold
from stream_iforest.alerts.calibration import Calibration
from stream_iforest.alerts.incidents import Moment
from stream_iforest.errors import UserError
from stream_iforest.features.inference import Field
from stream_iforest.features.sample import SampledEvents
from stream_iforest.features.survey import complaints, sample_size
from stream_iforest.forest.model import fit_model
from stream_iforest.forest.robust import RobustForest
from stream_iforest.learning.canary import made_up_faults, share_caught
from stream_iforest.learning.memory import half_life
from stream_iforest.learning.state import State
from stream_iforest.records import Events, Floats
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)

_STEP = 64  # events; baselines must grow within the sample for its residuals to be of use
_SUSPECT_SHARE = 0.005
_FAR_OUT = 4  # decades rarer than the rarest row of a healthy sample
_FEWEST_RESIDUALS = 256


def generator(state: State, settings: Settings, moment: Moment) -> np.random.Generator:
    return np.random.default_rng([settings.seed, state.partition, moment.ordinal])


def begin(
    state: State, settings: Settings, fields: list[Field], sample: SampledEvents, moment: Moment
) -> None:
    """End the warm-up, unless there is nothing to score."""
    if can_score(state, settings, fields, sample):
        state.rate.observe(0, float(np.fmin.reduce(sample.now)))
        state.rate.observe(len(sample), moment.now)
        events = half_life(settings.reservoir, state.rate.per_second)
        trust(state, settings, sample, sample.now, events, moment)


def fit(state: State, settings: Settings, events: Events) -> None:
    """Build the first model from rows that are all equally recent."""
    if settings.windows or settings.series:
        raise UserError(
            "`windows` and `series` follow the order of events; use backtest --save-state instead"
        )
    if len(events) < 2:
        raise UserError(f"a model needs at least 2 events, and there are {len(events)}")
    untimed = np.full(len(events), np.nan)
    state.survey.watch(
        events, range(0, len(events), 1 + (len(events) - 1) // sample_size(settings)), untimed
    )
    if not can_score(state, settings, *state.survey.conclude(0, settings)):
        raise UserError(state.problem)
    state.ordinal = len(events)
    state.schedule.next_review = state.ordinal + 1
    moment = Moment(state.ordinal, np.nan)
    rows = trust(state, settings, events, untimed, np.inf, moment)
    _drop_faults(state, settings, rows, moment)


def _drop_faults(state: State, settings: Settings, rows: Floats, moment: Moment) -> None:
    """History holds faults too. Build without the most isolated rows, then take most back."""

    def rebuild_from(kept: Floats) -> None:
        state.memory.refill(kept, np.inf, generator(state, settings, moment))
        rebuild(state, settings, moment, calibrate_on=kept)

    no_evidence = np.zeros(len(rows), np.float32)
    lengths = state.judge(rows, no_evidence, settings).mean_length
    suspect = lengths < np.quantile(lengths, _SUSPECT_SHARE)
    rebuild_from(rows[~suspect])
    far_out = state.judge(rows, no_evidence, settings).rarity > np.log10(len(rows)) + _FAR_OUT
    rebuild_from(rows[~(suspect & far_out)])


def can_score(state: State, settings: Settings, fields: list[Field], sample: SampledEvents) -> bool:
    """Take on the first fields, and say what is amiss."""
    first = state.problem is None
    amiss = complaints(sample, settings, state.partitions) if first else []
    for complaint in amiss:
        log.warning("partition %d: %s", state.partition, complaint)
    add_fields(state, fields, sample)
    if state.features.fields or (settings.windows and not np.isnan(sample.now).all()):
        state.problem = None
    elif first:
        state.problem = (
            f"nothing can be scored: none of {len(state.survey.fields)} fields in the first"
            f" {len(sample):,} events is a number or a category to watch. Name some in `fields`"
        )
        log.error("partition %d: %s", state.partition, state.problem)
    return state.problem is None


def add_fields(state: State, fields: list[Field], sample: SampledEvents) -> bool:
    """Whether that changed the model's columns."""
    features = state.features
    before = {column: place for place, column in enumerate(features.columns)}
    features.add_fields(fields, sample)
    places = before if len(state.memory.reservoir) else {}
    sources = [places.get(column, -1) for column in features.columns]
    state.memory.rearrange(sources, keys=1 + len(features.categories))
    state.tempers.rearrange(sources)
    return list(before) != features.columns


def trust(
    state: State, settings: Settings, events: Events, now: Floats, half_life: float, moment: Moment
) -> Floats:
    """Learn from all of `events`, and build the first model. Returns their rows."""
    features, cells, pieces = state.features, events.cells(state.features.paths), []
    step = max(_STEP, len(events) // 64)
    for start in range(0, len(events), step):
        part = slice(start, start + step)
        observed = features.encode(cells.part(part), now[part], events.times[part]).observed
        features.learn(observed, np.ones(len(observed.rows), np.bool_), set(), set())
        pieces.append(observed.rows)
    rows = np.concatenate(pieces)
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
    state.model = fit_model(training, settings.forest, int(rng.integers(2**62)), in_order=True)
    if isinstance(state.model, RobustForest):
        state.model.temper(state.tempers.corrections)
    state.schedule.note_rebuild(moment)

    def judge(some: Floats) -> tuple[np.ndarray, Floats]:
        return state.judge(some, np.zeros(len(some), np.float32), settings)[1:]

    if calibrate_on is not None:
        state.calibration = Calibration()
        state.calibration.learn(judge(calibrate_on)[0], state.threshold)
    faults = made_up_faults(state.model, rows, len(state.features.measures.columns), rng)
    state.canary = share_caught(judge(faults)[1], state.threshold)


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
