"""Fits a saved state to other settings or another partition, keeping what still applies."""

import logging

from msgspec import structs

from stream_iforest.alerts.incidents import Incidents
from stream_iforest.alerts.notes import Notes
from stream_iforest.alerts.sampler import Sampler
from stream_iforest.alerts.writer import withhold_values
from stream_iforest.fields.inference import still_scored
from stream_iforest.learning.budget import Budget
from stream_iforest.learning.building import rebuild
from stream_iforest.learning.state import State
from stream_iforest.masking import masked
from stream_iforest.rollups.summarizer import Summarizer
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)


def adapted(state: State, old: Settings, new: Settings, partition: int, *, refit: bool) -> State:
    """With `refit`, the state comes from an older release, and has no model yet."""
    position, discovery = state.position, state.discovery
    if (old.topic, position.partition) != (new.topic, partition):
        position.partition, state.incidents = partition, Incidents()
        state.summarizer, state.notes, state.sampler = Summarizer(), Notes(), Sampler()
    state.transforms.group_paths = new.rollup_paths
    state.transforms.__dict__.clear()
    if refit or old.saved() != new.saved():
        _withhold(state, old, new, refit)
    if reasons := _reasons_to_start_over(state, old, new):
        log.warning(
            "partition %d: %s changed, so everything is relearned", partition, ", ".join(reasons)
        )
        fresh = State.start(new, partition, position.partitions)
        fresh.incidents.dropped = state.incidents.announced()
        return fresh
    if (old.fields, old.ignore, old.input.time) != (new.fields, new.ignore, new.input.time):
        discovery.reconsider()
        log.info(
            "partition %d: the model is kept, and fields left out are looked at again", partition
        )
    if old.reservoir.size != new.reservoir.size:
        state.admission.reservoir.resize(new.reservoir.size)
        state.admission.held.resize(new.reservoir.size)
    if refit and len(state.admission.reservoir):
        log.info("partition %d: the model is fitted again from its stored rows", partition)
        rebuild(state, old, state.moment, calibrate_on=state.admission.reservoir.values)
    if state.models:
        _adapt_model(state, old, new)
    return state


def _withhold(state: State, old: Settings, new: Settings, refit: bool) -> None:
    """Take out the event values that the state may no longer hold."""
    include, categories = new.alerts.include, state.categories
    if refit or include != old.alerts.include:
        state.summarizer, state.sampler.watches = Summarizer(), {}
        for incident in state.incidents.announced():
            withhold_values(incident, old.entity_paths, include)
    for path, names in categories.names.items():
        names |= {code: masked(name, include or (), path) for code, name in names.items()}
    for path, usual in categories.usual.items():
        usual[:] = [masked(name, include or (), path) for name in usual]
    if state.discovery.sample:
        state.discovery.sample = state.discovery.sample.restricted(new)


def _adapt_model(state: State, old: Settings, new: Settings) -> None:
    partition, threshold = state.position.partition, state.budget.threshold
    if (old.topic, old.input.time) != (new.topic, new.input.time):
        state.budget = Budget(threshold)
        state.schedule.next_checkpoint = state.position.ordinal + 1
    if old.alerts != new.alerts:
        state.budget.set_threshold(new.alerts, state.position.partitions)
    if (now := state.budget.threshold) != threshold:
        log.info("partition %d: the model is kept, and the threshold is now %.2f", partition, now)
    if structs.replace(old.forest, rebuild_every=new.forest.rebuild_every) != new.forest:
        log.warning(
            "partition %d: `forest` changed, so the trees are rebuilt from the reservoir", partition
        )
        rows = state.admission.reservoir.values if old.forest.kind != new.forest.kind else None
        rebuild(state, new, state.moment, calibrate_on=rows)


def _reasons_to_start_over(state: State, old: Settings, new: Settings) -> list[str]:
    scored = [field for field in state.discovery.fields.values() if field.role]
    series = state.discovery.series
    changed = {
        "`entity`": old.entity_paths != new.entity_paths,
        "`windows`": old.windows != new.windows,
        "`series`": new.series not in ("auto", series),
        "`time_zone`": bool(series) and old.time_zone != new.time_zone,
        "`max_entities`": bool(new.entity) and len(state.transforms.entities) > new.max_entities,
        "the choice of fields": not all(still_scored(field, new) for field in scored),
    }
    return [name for name, differs in changed.items() if differs]
