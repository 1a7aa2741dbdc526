"""What lasts as long as the service does, through every rebalance and failure."""

import time
from dataclasses import dataclass, field

from stream_iforest.decode import Decoder
from stream_iforest.kafka.service.group import Group
from stream_iforest.kafka.service.monitor import Monitor
from stream_iforest.kafka.service.partition import Partition
from stream_iforest.settings import Settings


@dataclass
class Context:
    settings: Settings
    monitor: Monitor
    group: Group
    decoder: Decoder
    state_file: bytes | None = None
    assigned: set[int] = field(default_factory=set)
    partitions: dict[int, Partition] = field(default_factory=dict)  # those restored so far
    advanced_at: float = field(default_factory=time.monotonic)

    def advanced(self) -> None:
        """Joining or restoring has come a step further."""
        self.advanced_at = time.monotonic()
