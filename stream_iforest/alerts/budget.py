"""The event rate of a partition, and the threshold that the budgets give at that rate."""

import math

from msgspec import Struct

from stream_iforest.settings.detection import AlertSettings

DAY = 86_400
_MEMORY = 3600  # seconds


class Rate(Struct):
    """Events a second, over about the last hour of event time."""

    events: float = 0.0
    seconds: float = 0.0
    since: float = math.nan

    def observe(self, events: int, now: float) -> None:
        """`events` more have come by `now`."""
        if not math.isnan(self.since):
            elapsed = now - self.since
            if self.events:
                # A pause, or a clock that jumped, must not loosen the threshold for long.
                elapsed = min(elapsed, 600 + 16 * events / self.per_second)
            fading = math.exp(-min(elapsed / _MEMORY, 0.25))
            self.events = self.events * fading + events
            self.seconds = self.seconds * fading + elapsed
        self.since = now

    @property
    def per_second(self) -> float:
        """NaN without event time."""
        return self.events / max(self.seconds, 1.0) if self.events else math.nan


def threshold(settings: AlertSettings, rate: Rate, partitions: int) -> float:
    """The rarity above which an event is flagged. Partitions split the daily budget."""
    shares = [settings.false_alarm_share] if settings.false_alarm_share else []
    if settings.false_alarms_per_day and rate.events:
        shares.append(settings.false_alarms_per_day / partitions / (rate.per_second * DAY))
    # With only a daily budget and no event time, nothing else says how many may be flagged.
    return -math.log10(min(min(shares, default=0.001), 0.5))
