"""What the service tells the outside about itself. `observe.metrics.Metrics` is one listener."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from stream_iforest.records import Result, Status


class Monitor(Protocol):
    def scored(self, result: Result, skipped: int, seconds: float) -> None: ...

    def delivered(self, latencies: Iterable[float]) -> None:
        """Alerts were acknowledged, this many seconds after their events were produced."""

    def restored(self, source: str) -> None: ...

    def snapshot_saved(self, size: int) -> None: ...

    def gap(self, offsets: int) -> None: ...

    def failed(self) -> None: ...

    def partitions(self, owned: Mapping[int, tuple[Status, int, bool]]) -> None:
        """Each owned partition's status, its lag, and whether nothing in it can be scored."""

    def condition(self, trouble: str | None, stalled_seconds: float) -> None:
        """Why the service is not ready, if so, and for how long it has made no progress."""
