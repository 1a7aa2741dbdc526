"""Fits a saved state to other settings or another partition, keeping what still applies."""

import logging

from msgspec import structs

from stream_iforest.alerts.budget import Rate, threshold
from stream_iforest.alerts.incidents import Incidents, Moment
from stream_iforest.alerts.outbox import withhold_values
from stream_iforest.features.fields.inference import still_scored
from stream_iforest.learning.building import rebuild
from stream_iforest.learning.state import State
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)


def adapted(state: State, old: Settings, new: Settings, partition: int) -> State:
    if (old.topic, state.partition) != (new.topic, partition):
        state.partition, state.incidents, state.dropped = partition, Incidents(), []
    announced = [incident for incident in (*state.dropped, *state.incidents) if incident.id]
    if old.alerts.include != new.alerts.include and new.alerts.include is not None:
        for incident in announced:
            withhold_values(incident)
    if reasons := _reasons_to_start_over(state, old, new):
        log.warning(
            "partition %d: %s changed, so everything is relearned", partition, ", ".join(reasons)
        )
        return structs.replace(State.start(new, partition, state.partitions), dropped=announced)
    if (old.fields, old.ignore, old.input.time) != (new.fields, new.ignore, new.input.time):
        state.survey.reconsider()
        log.info(
            "partition %d: the model is kept, and fields left out are looked at again", partition
        )
    if (old.topic, old.input.time) != (new.topic, new.input.time) and state.model is not None:
        state.rate = Rate()
        state.schedule.next_review = state.ordinal + 1
    if old.reservoir.size != new.reservoir.size:
        state.memory.reservoir.resize(new.reservoir.size)
        state.memory.held.resize(new.reservoir.size)
    if state.model is None:
        return state
    if (
        old.alerts != new.alerts
        and (limit := threshold(new.alerts, state.rate, state.partitions)) != state.threshold
    ):
        log.info("partition %d: the model is kept, and the threshold is now %.2f", partition, limit)
        state.threshold = limit
    if structs.replace(old.forest, rebuild_every=new.forest.rebuild_every) != new.forest:
        log.warning(
            "partition %d: `forest` changed, so the trees are rebuilt from the reservoir", partition
        )
        moment, rows = Moment(state.ordinal, state.rate.since), state.memory.reservoir.rows
        rebuild(
            state, new, moment, calibrate_on=rows if old.forest.kind != new.forest.kind else None
        )
    return state


def _reasons_to_start_over(state: State, old: Settings, new: Settings) -> list[str]:
    scored = [field for field in state.survey.fields.values() if field.role]
    changed = {
        "`entity`": old.entity_paths != new.entity_paths,
        "`windows`": old.windows != new.windows,
        "`series`": old.series != new.series,
        "`time_zone`": new.series and old.time_zone != new.time_zone,
        "`max_entities`": bool(new.entity) and len(state.features.entities) > new.max_entities,
        "the choice of fields": not all(still_scored(field, new) for field in scored),
    }
    return [name for name, differs in changed.items() if differs]
