"""All learning happens here, between two events. Until the next review the model stands still."""

from itertools import compress

import numpy as np

from stream_iforest.alerts.budget import threshold
from stream_iforest.alerts.calibration import NEAR
from stream_iforest.alerts.incidents import Moment, OpenIncident, Outcome
from stream_iforest.features.fields.survey import survey_size
from stream_iforest.forest.robust import RobustForest
from stream_iforest.learning import quarantine
from stream_iforest.learning.building import add_fields, begin, generator, rebuild
from stream_iforest.learning.former import Former
from stream_iforest.learning.memory import half_life
from stream_iforest.learning.reservoir import Reservoir
from stream_iforest.learning.schedule import UNUSUAL
from stream_iforest.learning.state import Lesson, State
from stream_iforest.records import Flags, Floats, Floats32, Ints
from stream_iforest.settings import Settings

Ended = list[tuple[OpenIncident, Outcome]]


def review(state: State, settings: Settings, moment: Moment) -> Ended:
    """Learn from the events since the last review. Returns the incidents that have ended."""
    ended, stale = _learn(state, settings, moment) if state.lessons else ([], False)
    if state.survey.sample is not None and len(state.survey.sample) >= survey_size(settings):
        fields, sample = state.survey.conclude(moment.ordinal, settings)
        if state.model is None:
            begin(state, settings, fields, sample, moment)
        else:
            stale |= add_fields(state, fields, sample)
    every, rows = settings.forest.rebuild_every, len(state.memory.reservoir)
    if state.model is not None:
        state.threshold = threshold(settings.alerts, state.rate, state.partitions)
        # The run-up to a fault may be in the reservoir, and a rebuild would make room for more.
        waits = every is None and state.incidents.holding_everything(state.threshold)
        if stale or (not waits and state.schedule.rebuild_is_due(moment, rows, every)):
            rebuild(state, settings, moment)
    measures = len(state.features.measures.columns) or 1
    state.schedule.plan(moment.ordinal, state.rate.per_second, measures, every)
    return ended


def _learn(state: State, settings: Settings, moment: Moment) -> tuple[Ended, bool]:
    """Also tells whether what is normal has changed."""
    lesson, state.lessons = Lesson.joined(state.lessons), []
    observed, memory, after = lesson.observed, state.memory, settings.alerts.new_normal_after
    count = len(lesson.rarity)
    state.rate.observe(count, moment.now)

    # 1. Hold what belongs to an incident, or may be the start of one, and learn from the rest.
    tags = state.incidents.suspects(
        observed.keys[0], lesson.rarity, moment.ordinal - count, state.threshold
    )
    rate = state.rate.per_second
    if state.quarantine.takes(lesson.rarity[tags == 0], moment.ordinal, after, rate):
        tags[tags == 0] = quarantine.TAG
    events = half_life(settings.reservoir, rate)
    offered = memory.offered(observed.rows, events, generator(state, settings, moment))
    learned = _teach(state, offered, lesson.surprise, np.where(tags, np.inf, lesson.rarity))
    _tag_flagged(tags, lesson, learned, moment.ordinal - count)
    memory.hold(offered, tags, observed.keys)

    # 2. A quarantine ends in an incident, or else what it held was harmless.
    if incident := state.incidents.holding_everything(state.threshold):
        memory.retag(quarantine.TAG, incident.tag)
    elif state.quarantine.since is None:
        _teach_late(state, quarantine.TAG)

    # 3. What an incident held is learned if it is the new normal, or was only a slow swell.
    ended = state.incidents.close(moment, state.threshold, after)
    lasting = [incident for incident, outcome in ended if outcome == "new_normal"]
    blamed = {path for incident in state.incidents for path in incident.fields}
    accepted = {path for incident in lasting for path in incident.fields}
    state.features.learn(observed, (tags == 0) | (tags == quarantine.TAG), blamed, accepted)
    went_back = _forget_what_has_ended(state, observed.rows, moment, after)
    habits = _habits(state, ended, moment)
    for incident, outcome in ended:
        if outcome == "new_normal":
            _accept(state, incident, moment)
        elif incident.tag in habits:
            state.memory.accept(state.memory.release(incident.tag)[0], regime=False)
        elif incident.is_swell:
            _teach_late(state, incident.tag)
    memory.keep_only([quarantine.TAG, *(incident.tag for incident in state.incidents)])
    return ended, went_back or bool(lasting or habits)


def _habits(state: State, ended: Ended, moment: Moment) -> set[int]:
    """The tags of the incidents that recovered, and are yet to be learned."""
    if not ended or state.model is None:
        return set()
    measures, constant = state.features.measures.columns, state.model.profile.scale.constant
    constants = {column.field for column in compress(measures, constant)}
    return {
        incident.tag
        for incident, outcome in ended
        if outcome == "recovered" and state.relapses.is_habit(incident, constants, moment.ordinal)
    }


def _teach(state: State, offered: Reservoir, surprise: Floats32, rarity: Floats) -> Flags:
    """Learn from the rows that may be healthy, and tell which those were."""
    plausible = state.calibration.plausible(rarity, state.threshold)
    state.calibration.learn(surprise[plausible], state.threshold)
    if isinstance(state.model, RobustForest):
        state.tempers.learn(state.model, offered.rows, np.where(plausible, surprise, 0))
    learned = (rarity <= state.threshold) | (plausible & (rarity < state.threshold + NEAR))
    sampled = state.memory.sample(offered, rarity, learned)
    state.schedule.note(len(rarity), sampled, int((rarity[learned] > UNUSUAL).sum()))
    return learned


def _teach_late(state: State, tag: int) -> None:
    if state.memory.holds(tag):
        released, _ = state.memory.release(tag)
        verdict = state.judge(released.rows)
        _teach(state, released, verdict.surprise, verdict.rarity)


def _tag_flagged(tags: Ints, lesson: Lesson, learned: Flags, first: int) -> None:
    for ordinal, tag in lesson.tags.items():
        if not learned[ordinal - first] and tags[ordinal - first] != quarantine.TAG:
            tags[ordinal - first] = tag


def _accept(state: State, incident: OpenIncident, moment: Moment) -> None:
    released, keys = state.memory.release(incident.tag)
    state.features.accept(released.rows, keys, set(incident.fields))
    regime = incident.support > (moment.ordinal - incident.tag) / 2
    state.memory.accept(released, regime=regime)
    if regime and state.model is not None:
        state.former = Former(state.model, state.memory.age, moment)


def _forget_what_has_ended(state: State, rows: Floats, moment: Moment, after: int | str) -> bool:
    former, reservoir = state.former, state.memory.reservoir
    if former is None:
        return False
    if back := former.is_back(rows, moment, after):
        reservoir.remove(former.finds_strange(reservoir.rows))
    if back or former.is_history(state.memory.age):
        state.former = None
    return back
