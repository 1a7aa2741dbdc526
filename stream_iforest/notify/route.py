"""What one receiver is told of the records in one partition of the problem topic.

What it has been told follows from the records before its offset, so nothing else is stored: a
route that starts is given those records to `recall`.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

import msgspec

from stream_iforest.notify.receiver import Change, Receiver, Refused, Undelivered
from stream_iforest.problems.repeats import ABANDONED_SECONDS, MAX_PROBLEMS, Repeats
from stream_iforest.records import Problem

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 30.0
MOST_REFUSALS = 15  # about five minutes, after which the records behind it get their turn


class Monitor(Protocol):
    """`observe.notifications.NotificationMetrics` implements it."""

    def counted(self, receiver: str, outcome: str) -> None:
        """A notification was `sent` or `dropped`, or a try `failed`."""

    def failing(self, receiver: str, route: object, since: float | None) -> None:
        """The epoch time since which a route's tries fail, or None when they no longer do."""


class _Told(NamedTuple):
    active: Problem | None  # its latest record, unless that is muted or of another severity
    has_paged: bool
    published: float


class Route:
    """Implements `kafka.notifier.relay.Route`. Sending waits while the receiver is down."""

    def __init__(self, detector: str, receiver: Receiver, monitor: Monitor) -> None:
        self.name = receiver.destination.name
        self._detector, self._receiver, self._monitor = detector, receiver, monitor
        self._repeats = Repeats()
        self._told: dict[str, _Told] = {}  # the open problems that the receiver has heard of

    def recall(self, value: bytes, published: float) -> None:
        self._change(value, published)

    async def deliver(self, value: bytes, published: float) -> None:
        if change := self._change(value, published):
            await self._send(change)

    async def announce(self) -> None:
        for record in self._active():
            await self._send(Change(record))

    async def keep_alive(self) -> None:
        await self._retry(lambda: self._receiver.keep_alive(self._active()))

    def note_loss(self) -> None:
        self._monitor.counted(self.name, "dropped")

    def _active(self) -> list[Problem]:
        oldest = time.time() - ABANDONED_SECONDS
        return [t.active for t in self._told.values() if t.active and t.published > oldest]

    def _change(self, value: bytes, published: float) -> Change | None:
        try:
            record = msgspec.json.decode(value, type=Problem)
        except (msgspec.DecodeError, ValueError, RecursionError):  # not a problem record
            return None
        if record["detector"] != self._detector or not self._repeats.is_new(record):
            return None
        is_open = record["status"] != "closed"
        is_wanted = self._receiver.destination.severity in (None, record["severity"])
        is_active = is_open and is_wanted and not record["muted"]
        if not (is_active or record["id"] in self._told):
            return None
        before = self._told.pop(record["id"], _Told(None, False, published))
        if is_open:
            has_paged = before.has_paged or (is_active and record["severity"] == "page")
            self._told[record["id"]] = _Told(record if is_active else None, has_paged, published)
        if len(self._told) > MAX_PROBLEMS:
            del self._told[next(iter(self._told))]
        return Change(record, is_active, before.active, before.has_paged)

    async def _send(self, change: Change) -> None:
        if await self._retry(lambda: self._receiver.send(change)):
            self._monitor.counted(self.name, "sent")
            record = change.record
            log.info("told %s of problem %s (%s)", self.name, record["id"], record["status"])

    async def _retry(self, attempt: Callable[[], Awaitable[bool | None]]) -> bool | None:
        began, pause, refusals, logged = time.time(), 0.0, 0, ""
        try:
            while refusals < MOST_REFUSALS:
                try:
                    return await attempt()
                except Undelivered as error:
                    refusals += isinstance(error, Refused)
                    if str(error) != logged:
                        logged = str(error)
                        log.error("cannot notify %s: %s; trying again", self.name, error)
                self._monitor.counted(self.name, "failed")
                self._monitor.failing(self.name, self, began)
                pause = min(2 * pause + 0.5, LONGEST_PAUSE_SECONDS)
                await asyncio.sleep(pause)
        finally:
            self._monitor.failing(self.name, self, None)
        log.error("%s keeps refusing a notification (%s), so it is dropped", self.name, logged)
        self.note_loss()
        return False
