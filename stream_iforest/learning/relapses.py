"""Tells a number that rests and bursts, as rainfall does, from a constant that has a fault.

One that rested all through the warm-up looks constant, and each burst is an incident that recovers
and is dropped. When a dozen of those make up a good part of the stream, they are its nature.
"""

from msgspec import Struct, field

from stream_iforest.alerts.incidents import OpenIncident

_ENOUGH, _SHARE = 12, 0.02


class Relapses(Struct):
    # For each field that has been constant, the first ordinal and the alerts of its last incidents.
    past: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    def is_habit(self, incident: OpenIncident, constants: set[str], ordinal: int) -> bool:
        """Count an incident that has recovered, and tell whether to learn it after all."""
        habits = []
        for fault in incident.faults:
            if not fault.missing and (fault.field in constants or fault.field in self.past):
                past = self.past.setdefault(fault.field, [])
                past[:] = *past[1 - _ENOUGH :], (incident.opened.ordinal, incident.support)
                alerts = sum(count for _, count in past)
                habits.append(len(past) == _ENOUGH and alerts > _SHARE * (ordinal - past[0][0]))
        return any(habits)
