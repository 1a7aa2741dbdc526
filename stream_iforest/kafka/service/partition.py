"""One owned partition: its detector, and how far its work has come."""

import time
from dataclasses import dataclass, field

from stream_iforest.detector import Detector
from stream_iforest.kafka.service.outbox import Outbox
from stream_iforest.kafka.state.offsets import Commit
from stream_iforest.kafka.state.store import Manifest
from stream_iforest.records import Events, Messages, Status

# A snapshot is due after this much input, which bounds the next owner's replay...
SNAPSHOT_INPUT_BYTES = 16 << 20
# ...but at least this many times its own size, which bounds its cost...
SNAPSHOT_INPUT_RATIO = 64
# ...or, on a thin partition, before the input that a replay would need expires.
SNAPSHOT_SECONDS = 900
UNSCORABLE_AFTER_REJECTS = 10


@dataclass(eq=False)
class Partition:
    """Every event below `position` has been scored, and its records are in Kafka or `outbox`.

    That holds at every await, so a partition outlives any failure or cancellation around it.
    """

    number: int
    detector: Detector
    position: int
    committed: Commit | None
    snapshots: list[Manifest] = field(default_factory=list)  # at most two, the newest first
    # The state is not what a replay from the last snapshot would give, so nothing may be
    # scored until a new one is committed.
    diverged: bool = False
    outbox: Outbox = field(default_factory=dict)
    end: int = 0
    unsaved_bytes: int = 0
    rejects_in_a_row: int = 0
    last_reject: str = ""
    # Monotonic times.
    saved_at: float = field(default_factory=time.monotonic)
    heard_at: float | None = None
    committing_since: float | None = None
    _status: Status | None = None

    @property
    def progress(self) -> Commit:
        return Commit.of(self.position, (snapshot.id for snapshot in self.snapshots))

    @property
    def status(self) -> Status:
        if self._status is None:
            self._status = self.detector.status
        return self._status

    @property
    def problem(self) -> str | None:
        """Why nothing can be scored, when that is so."""
        if self.rejects_in_a_row >= UNSCORABLE_AFTER_REJECTS:
            return (
                f"nothing can be scored: every message is rejected ({self.last_reject});"
                " check input.format"
            )
        return self.status.problem

    def note(self, events: Events, size: int) -> None:
        """Keep count of events that the detector was given."""
        self._status = None
        self.unsaved_bytes += size
        self.rejects_in_a_row = 0 if len(events) else self.rejects_in_a_row + len(events.refusals)
        if events.refusals:
            self.last_reject = events.refusals[-1].reason

    def can_be_saved(self) -> bool:
        """Another snapshot before the last is committed would overwrite one that counts."""
        named = self.committed.snapshots if self.committed else []
        return self.unsaved_bytes > 0 and named == self.progress.snapshots

    def snapshot_is_due(self) -> bool:
        enough = max(SNAPSHOT_INPUT_BYTES, SNAPSHOT_INPUT_RATIO * self.snapshots[0].size)
        old = time.monotonic() - self.saved_at > SNAPSHOT_SECONDS
        return (old or self.unsaved_bytes > enough) and self.can_be_saved()


def size_of(messages: Messages) -> int:
    """About how many bytes they take in the topic."""
    return len(messages) + int(messages.values[:, 1].sum() - messages.values[:, 0].sum())
