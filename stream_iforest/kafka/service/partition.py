"""What the owner of any partition keeps: its position, its unsent records and its snapshots."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from aiokafka import TopicPartition

from stream_iforest.kafka.service.send_queue import SendQueue
from stream_iforest.kafka.state.offsets import Commit, Condition
from stream_iforest.kafka.state.slices import Position
from stream_iforest.kafka.state.store import Manifest

# A snapshot is due after this much input, which bounds the next owner's replay...
SNAPSHOT_INPUT_BYTES = 16 << 20
# ...but at least this many times its own size, which bounds its cost...
SNAPSHOT_INPUT_RATIO = 64
# ...or, on a thin partition, before the input that a replay would need expires.
SNAPSHOT_SECONDS = 900


@dataclass(eq=False, kw_only=True)
class Partition(ABC):
    """Everything before `position` has been processed, and its records are in Kafka or `unsent`.

    That holds at every await, so the object stays valid through any failure or cancellation.
    """

    source: TopicPartition  # what it reads, and commits offsets for
    number: int  # names its snapshots and its transactional id
    position: Position
    committed: Commit | None
    unsent: SendQueue
    snapshots: list[Manifest] = field(default_factory=list)  # at most two, the newest first
    # The state is not what a replay from the last snapshot would give, so nothing may be
    # processed until a new one is committed.
    diverged: bool = False
    # The detector has seen part of a message. A snapshot cannot hold such a state.
    is_inside_message: bool = False
    end: int = 0  # the high watermark
    unsaved_bytes: int = 0
    # Monotonic times.
    saved_at: float = field(default_factory=time.monotonic)
    fetched_at: float | None = None
    committing_since: float | None = None

    @abstractmethod
    def snapshot(self) -> bytes: ...

    @property
    @abstractmethod
    def condition(self) -> Condition: ...

    @property
    def progress(self) -> Commit:
        """What to commit once `unsent` has been acknowledged."""
        return Commit.of(self.position, (each.id for each in self.snapshots), self.condition)

    @property
    def lag(self) -> int:
        """Offsets yet to be processed, those behind an open transaction included."""
        return max(0, self.end - self.position.offset)

    def can_be_saved(self) -> bool:
        """Not before the last snapshot is committed, or a committed one would be overwritten."""
        named = self.committed.snapshots if self.committed else []
        is_new = self.unsaved_bytes > 0 and not self.is_inside_message
        return is_new and named == self.progress.snapshots

    def snapshot_is_due(self) -> bool:
        enough = max(SNAPSHOT_INPUT_BYTES, SNAPSHOT_INPUT_RATIO * self.snapshots[0].size)
        old = time.monotonic() - self.saved_at > SNAPSHOT_SECONDS
        return (old or self.unsaved_bytes > enough) and self.can_be_saved()
