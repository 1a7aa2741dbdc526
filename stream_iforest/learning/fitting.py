"""Builds a model once, from a sample of history, for scoring without further learning."""

import numpy as np

from stream_iforest.alerts.incidents import Moment
from stream_iforest.errors import UserError
from stream_iforest.features.fields.survey import survey_size
from stream_iforest.learning.building import generator, rebuild, take_on, trust
from stream_iforest.learning.state import State
from stream_iforest.records import Events, Floats
from stream_iforest.settings import Settings

_SUSPECT_SHARE = 0.005
_FAR_OUT = 4  # decades rarer than the rarest row of a healthy sample


def fit(state: State, settings: Settings, events: Events) -> None:
    """Build the first model from rows that are all equally recent."""
    if settings.windows or settings.series:
        raise UserError(
            "`windows` and `series` follow the order of events; use backtest --save-state instead"
        )
    if len(events) < 2:
        raise UserError(f"a model needs at least 2 events, and there are {len(events)}")
    untimed = np.full(len(events), np.nan)
    stride = 1 + (len(events) - 1) // survey_size(settings)
    state.survey.watch(events, range(0, len(events), stride), untimed)
    take_on(state, settings, *state.survey.conclude(0, settings))
    if state.problem:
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

    lengths = state.judge(rows).mean_length
    suspect = lengths < np.quantile(lengths, _SUSPECT_SHARE)
    rebuild_from(rows[~suspect])
    far_out = state.judge(rows).rarity > np.log10(len(rows)) + _FAR_OUT
    rebuild_from(rows[~(suspect & far_out)])
