"""A checkpoint: the place between two events where the model learns. Until the next it is fixed."""

from stream_iforest.clock import Moment
from stream_iforest.fields.discovery import warm_up_size, with_entity
from stream_iforest.learning.building import add_fields, end_warm_up, generator, rebuild
from stream_iforest.learning.detour import Detour
from stream_iforest.learning.schedule import half_life
from stream_iforest.learning.state import Models, State
from stream_iforest.settings import Settings


def checkpoint(state: State, settings: Settings, moment: Moment) -> bool:
    """Learn from the events since the last one. Tells whether a lasting change was accepted."""
    accepted = stale = False
    state.transforms.settle()
    if state.models and state.admission.pending:
        accepted, stale = _learn(state, state.models, settings, moment)
    if state.discovery.is_ready(settings):
        position = state.position
        fields, sample = state.discovery.conclude(
            moment.ordinal,
            with_entity(settings, state.transforms.entity_paths),
            position.partition,
            position.partitions,
            first=state.models is None,
        )
        if state.models is None:
            end_warm_up(state, settings, sample, moment)
        else:
            stale |= add_fields(state, fields, sample, moment)
    schedule, every = state.schedule, settings.forest.rebuild_every
    if state.models:
        state.budget.set_threshold(settings.alerts, state.position.partitions)
        # The run-up to a fault may be in the reservoir, and a rebuild would make room for more.
        waits = state.admission.shifted and every is None
        if stale or (
            not waits and schedule.rebuild_is_due(moment, len(state.admission.reservoir), every)
        ):
            rebuild(state, settings, moment)
    schedule.plan(moment.ordinal, state.budget.per_second, len(state.transforms.columns), every)
    if state.models is None and (taken := state.discovery.sample) is not None:
        schedule.next_checkpoint = (
            moment.ordinal + warm_up_size(state.discovery.series) - len(taken)
        )
    return accepted


def _learn(state: State, models: Models, settings: Settings, moment: Moment) -> tuple[bool, bool]:
    """Tells whether a lasting change was accepted, and whether the model is now stale."""
    admission, budget, threshold = state.admission, state.budget, state.budget.threshold
    budget.observe(sum(len(run.rarity) for run in admission.pending), moment.elapsed)
    events = half_life(settings.reservoir, budget.per_second)
    rows = admission.take_pending(moment.ordinal, events, generator(state, settings, moment))

    # 1. Learn the ordinary rows, and hold the others.
    admitted = admission.triage(rows, threshold, moment, models.current.scale)
    state.schedule.note(admitted.labels["rarity"], admitted.sampled)
    state.calibration.learn(admitted.labels["surprise"].copy(), threshold)

    # 2. After an earlier change, forget the normal that the stream has left.
    stale = admitted.habit
    if models.detour and models.detour.settle(rows, admission):
        models.detour, stale = None, True

    # 3. Learn a change that has lasted: its oldest rows, and then those that they explain.
    if (lasting := admission.accept_lasting(threshold, moment)) is None:
        return False, stale
    if models.detour is None:
        models.detour = Detour.after(models.current, lasting, rows, admission.age)
    rebuild(state, settings, moment)
    if len(admission.held):
        surprise = models.current.assess(admission.held.values).surprise
        rarity = state.calibration.rarity(surprise)
        state.schedule.sampled += admission.accept_explained(rarity, threshold)
    return True, False
