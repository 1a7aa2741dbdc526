"""One owned partition of the input: its detector, and whether it is held back or idle."""

import time
from dataclasses import dataclass

from stream_iforest.detector import Detector
from stream_iforest.kafka.service.partition import Partition
from stream_iforest.kafka.state.offsets import Condition
from stream_iforest.records import Events, Status

UNSCORABLE_AFTER_REJECTS = 10
HEARTBEAT_SECONDS = 5
# A topic of many partitions sends them less often, so that idling stays cheap.
HEARTBEATS_A_SECOND, LONGEST_HEARTBEAT_SECONDS = 8, 30


@dataclass(eq=False, kw_only=True)
class InputPartition(Partition):
    detector: Detector
    last_stable: int = 0
    rejects_in_a_row: int = 0
    last_reject: str = ""
    # Seconds for which fetches have found no new event: so far, and at the last heartbeat.
    idle: float = 0.0
    reported_idle: float = 0.0
    # Monotonic times.
    unstable_since: float | None = None  # since when a transaction is open at `last_stable`
    caught_up_at: float | None = None  # of the last fetch, if that left nothing to read
    _status: Status | None = None

    def snapshot(self) -> bytes:
        return self.detector.to_bytes()

    @property
    def blocked_seconds(self) -> float:
        """For how long the transaction that scoring has stopped at has been seen open, or 0."""
        if self.unstable_since is None or self.position.offset < self.last_stable:
            return 0
        return time.monotonic() - self.unstable_since

    @property
    def status(self) -> Status:
        if self._status is None:
            self._status = self.detector.status
        return self._status

    @property
    def problem(self) -> str | None:
        """Why nothing can be scored, when that is so."""
        return self._problem(self.last_reject)

    @property
    def condition(self) -> Condition:
        # A reject's reason may quote the message, and more people can read a commit than that.
        return Condition(self.status.warm_up, self._problem("the service's log says why") or "")

    def _problem(self, reason: str) -> str | None:
        if self.rejects_in_a_row >= UNSCORABLE_AFTER_REJECTS:
            return (
                f"nothing can be scored: every message is rejected ({reason}); check input.format"
            )
        return self.status.problem

    def note_ends(self, last_stable: int, high_watermark: int) -> None:
        """Record where a fetch says that the partition ends."""
        if not 0 <= last_stable < high_watermark:
            self.unstable_since = None
        elif self.unstable_since is None or last_stable != self.last_stable:
            self.unstable_since = time.monotonic()
        self.last_stable, self.end = last_stable, high_watermark

    def note_events(self, events: Events, size: int) -> None:
        """Record that the detector was given `events`, which took `size` bytes of input."""
        self._status = None
        self.unsaved_bytes += size
        self.rejects_in_a_row = 0 if len(events) else self.rejects_in_a_row + len(events.refusals)
        if events.refusals:
            self.last_reject = events.refusals[-1].reason
        if len(events):
            self.idle = self.reported_idle = 0.0
            self.caught_up_at = None

    def note_fetch_done(self, answered_at: float, throttled_until: float) -> None:
        """Count idle time between two fetches that left nothing to read, and queue a heartbeat."""
        before, self.caught_up_at = self.caught_up_at, None if self.lag else answered_at
        if before is None or self.lag or throttled_until > before:
            return
        self.idle += answered_at - before
        spaced = min(self.detector.partitions / HEARTBEATS_A_SECOND, LONGEST_HEARTBEAT_SECONDS)
        if (
            self.idle - self.reported_idle >= max(HEARTBEAT_SECONDS, spaced)
            and not self.unsent.size
        ):
            heartbeat = self.detector.heartbeat(self.idle, self.reported_idle)
            self.unsent.add_summaries([heartbeat])
            self.reported_idle = self.idle

    def interrupt(self, seconds: float) -> None:
        """Tell the topic's detector that events of up to `seconds` may be missing from here on."""
        self.unsent.add_summaries([self.detector.interruption(self.idle + seconds)])
        self.caught_up_at = None
