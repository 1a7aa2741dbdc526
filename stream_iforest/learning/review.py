"""All learning happens here, between two events. Until the next review the model stands still."""

import numpy as np

from stream_iforest.alerts.budget import threshold
from stream_iforest.alerts.calibration import NEAR
from stream_iforest.alerts.incidents import Moment, OpenIncident, Outcome
from stream_iforest.features.columns import Observed
from stream_iforest.features.survey import sample_size
from stream_iforest.forest.robust import RobustForest
from stream_iforest.learning.building import add_fields, begin, generator, rebuild
from stream_iforest.learning.memory import half_life
from stream_iforest.learning.schedule import UNUSUAL
from stream_iforest.learning.state import Lesson, State
from stream_iforest.settings import Settings

Ended = list[tuple[OpenIncident, Outcome]]


def review(state: State, settings: Settings, moment: Moment) -> Ended:
    """Learn from the events since the last review. Returns the incidents that have ended."""
    ended = _learn(state, settings, moment) if state.lessons else []
    stale = any(outcome == "new_normal" for _, outcome in ended)
    if state.survey.sample is not None and len(state.survey.sample) >= sample_size(settings):
        fields, sample = state.survey.conclude(moment.ordinal, settings)
        if state.model is None:
            begin(state, settings, fields, sample, moment)
        else:
            stale |= add_fields(state, fields, sample)
    every, rows = settings.forest.rebuild_every, len(state.memory.reservoir)
    if state.model is not None:
        state.threshold = threshold(settings.alerts, state.rate, state.partitions)
        # The run-up to a fault is in the reservoir already, and a rebuild would make room for more.
        waits = every is None and state.incidents.hold_everything(state.threshold)
        if stale or (not waits and state.schedule.rebuild_is_due(moment, rows, every)):
            rebuild(state, settings, moment)
    measures = len(state.features.measures.columns) or 1
    state.schedule.plan(moment.ordinal, state.rate.per_second, measures, every)
    return ended


def _learn(state: State, settings: Settings, moment: Moment) -> Ended:
    lesson, state.lessons = _joined(state.lessons), []
    observed, count, memory = lesson.observed, len(lesson.rarity), state.memory
    state.rate.observe(count, moment.now)

    # 1. Tell the healthy events from those that belong to an incident.
    first = moment.ordinal - count
    tags, sudden = state.incidents.suspects(observed.keys[0], lesson.rarity, first, state.threshold)
    plausible = state.calibration.plausible(
        np.where(sudden, np.inf, lesson.rarity), state.threshold
    )
    borderline = plausible & (lesson.rarity < state.threshold + NEAR / 2) & (tags == 0)
    for ordinal, tag in lesson.tags.items():
        tags[ordinal - first] = 0 if borderline[ordinal - first] else tag
    learned = tags == 0

    # 2. Learn from the former, and hold the latter.
    state.calibration.learn(lesson.surprise[plausible], state.threshold)
    if isinstance(state.model, RobustForest):
        state.tempers.learn(state.model, observed.rows, np.where(plausible, lesson.surprise, 0))
    events = half_life(settings.reservoir, state.rate.per_second)
    priorities = memory.priorities(count, events, generator(state, settings, moment))
    sampled = memory.sample(observed.rows, priorities, lesson.rarity, learned)
    state.schedule.note(count, sampled, int((lesson.rarity[learned] > UNUSUAL).sum()))
    memory.hold(observed, priorities, tags)

    # 3. What an incident held is dropped if it recovered, and learned if it is the new normal.
    ended = state.incidents.close(moment, state.threshold, settings.alerts.new_normal_after)
    lasting = [incident for incident, outcome in ended if outcome == "new_normal"]
    blamed = {path for incident in state.incidents for path in incident.fields}
    accepted = {path for incident in lasting for path in incident.fields}
    state.features.learn(observed, learned, blamed, accepted)
    for incident in lasting:
        released, keys = memory.release(incident.tag)
        state.features.accept(released.rows, keys, set(incident.fields))
        memory.accept(released, regime=incident.support > (moment.ordinal - incident.tag) / 2)
    memory.keep_only([incident.tag for incident in state.incidents])
    return ended


def _joined(lessons: list[Lesson]) -> Lesson:
    if len(lessons) == 1:
        return lessons[0]
    observed = Observed(
        np.concatenate([lesson.observed.rows for lesson in lessons]),
        np.concatenate([lesson.observed.absent for lesson in lessons]),
        np.concatenate([lesson.observed.keys for lesson in lessons], axis=1),
    )
    return Lesson(
        observed,
        np.concatenate([lesson.surprise for lesson in lessons]),
        np.concatenate([lesson.rarity for lesson in lessons]),
        {ordinal: tag for lesson in lessons for ordinal, tag in lesson.tags.items()},
    )
