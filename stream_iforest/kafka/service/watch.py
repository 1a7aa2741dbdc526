"""Whether the service is working, judged from when each partition last moved."""

import asyncio
import logging
import time

from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.wire.connection import last_complaint

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
PATIENCE_SECONDS = 5


async def watch(context: Context) -> None:
    """Tell the monitor how things stand, and the log when that changes."""
    problems: dict[int, str | None] = {}
    was_ready = was_stalled = False
    while True:
        partitions = context.partitions
        context.monitor.partitions(
            {
                number: (p.status, max(0, p.end - p.position), p.problem is not None)
                for number, p in partitions.items()
            }
        )
        for number, partition in partitions.items():
            if partition.problem and not problems.get(number):
                log.error("partition %d: %s", number, partition.problem)
        problems = {number: partition.problem for number, partition in partitions.items()}

        trouble, since = _longest_wait(context)
        waited = time.monotonic() - since
        stalled = waited > PATIENCE_SECONDS
        if stalled and not was_stalled:
            log.warning("no progress: %s. %s", trouble, last_complaint(since))
        if not stalled:
            unscorable = [str(number) for number, problem in problems.items() if problem]
            trouble = _starting(context)
            if unscorable and not trouble:
                trouble = f"nothing can be scored in partition {', '.join(unscorable)}; see the log"
        if not trouble and not was_ready:
            log.info("ready")
        was_ready, was_stalled = not trouble, stalled
        context.monitor.condition(trouble, waited)
        await asyncio.sleep(LOOK_SECONDS if was_ready or stalled else LOOK_SECONDS / 5)


def _starting(context: Context) -> str | None:
    if not context.group.is_member:
        return "joining the consumer group"
    if len(context.partitions) < len(context.assigned) or any(
        partition.heard_at is None for partition in context.partitions.values()
    ):
        return "restoring partitions"
    return None


def _longest_wait(context: Context) -> tuple[str | None, float]:
    """What has been awaited longest, and since when."""
    starting = _starting(context)
    if not starting:
        context.advanced()
    waits = [(context.advanced_at, starting)]
    for partition in context.partitions.values():
        if partition.committing_since is not None:
            waits.append(
                (partition.committing_since, "waiting for Kafka to take records or offsets")
            )
        if partition.heard_at is not None:
            waits.append((partition.heard_at, starting or "waiting for Kafka to answer a fetch"))
    since, trouble = min(waits, key=lambda wait: wait[0])
    return trouble, since
