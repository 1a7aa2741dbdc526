"""Keeps a shift going between an assignment and its revocation."""

import asyncio
import logging

from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.service.retrying import keep_trying
from stream_iforest.kafka.service.shift import Shift

log = logging.getLogger(__name__)

HANDOVER_SECONDS = 6


class Worker:
    """The `group.Member`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._shift = Shift(context)
        self._task: asyncio.Task[None] | None = None
        self._crash: asyncio.Future[None] = asyncio.Future()

    async def work(self) -> None:
        """Raises whatever ends a shift that trying again cannot mend."""
        await self._crash

    def assigned(self, partitions: set[int]) -> None:
        context = self._context
        log.info("assigned %d of the partitions of %s", len(partitions), context.settings.topic)
        context.assigned = partitions
        context.partitions = {n: p for n, p in context.partitions.items() if n in partitions}
        self._task = asyncio.create_task(self._work_shifts())

    async def revoked(self, *, leaving: bool) -> None:
        if not (task := self._task):
            return
        try:
            async with asyncio.timeout(HANDOVER_SECONDS):
                await self._shift.end(snapshots=leaving)
        except TimeoutError:
            log.warning("Kafka did not take the last commit, so its events will be scored again")
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _work_shifts(self) -> None:
        try:
            await keep_trying(self._work_one_shift, self._context.monitor)
        except Exception as error:
            if not self._crash.done():
                self._crash.set_exception(error)

    async def _work_one_shift(self) -> None:
        self._shift = Shift(self._context)
        await self._shift.run()
