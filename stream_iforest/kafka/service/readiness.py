"""Deciding whether the service is ready, and reporting that with each partition's figures."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator

from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.service.topic_watch import TopicWatch
from stream_iforest.kafka.wire.connection import last_warning
from stream_iforest.kernel.progress import PROGRESS
from stream_iforest.settings.base import seconds

log = logging.getLogger(__name__)

COMPILING = "compiling kernels"
REPORT_SECONDS = 0.5
# How long each of these may last before the service is not ready.
WAIT_SECONDS = 5
THROTTLED_WAIT_SECONDS = 60
OPEN_TRANSACTION_SECONDS = 30


async def report_status(context: Context) -> None:
    """Keep the monitor up to date, and log each fault when it appears."""
    logged: set[str] = set()
    was_ready, watch = False, TopicWatch(context.settings)
    while True:
        context.monitor.partitions(
            {
                number: (p.status, p.lag, p.problem is not None, p.blocked_seconds)
                for number, p in context.partitions.items()
            }
        )
        summaries = context.summaries
        context.monitor.topic((summaries.status, summaries.lag) if summaries else None)
        faults = dict(_faults(context))
        if blockers := watch.update(summaries.status if summaries else None, time.monotonic()):
            faults["verdicts"] = (
                f"rollups get no verdict: they wait for partition {_listed(blockers)}, which is"
                " behind the others in event time and not catching up"
            )
        for kind in faults.keys() - logged:
            log.log(logging.WARNING if kind == "wait" else logging.ERROR, "%s", faults[kind])
        logged = set(faults)

        trouble = _trouble(context, faults)
        if not trouble and not was_ready:
            log.info("ready")
        was_ready = not trouble
        context.monitor.condition(trouble)
        await asyncio.sleep(REPORT_SECONDS if was_ready or faults else REPORT_SECONDS / 5)


def _trouble(context: Context, faults: dict[str, str]) -> str | None:
    """Why the service is not ready, if so. It names no field, as `/readyz` has no login."""
    if context.startup_step == COMPILING:
        return f"{COMPILING}: {PROGRESS.latest}" if PROGRESS.latest else COMPILING
    if step := _startup_step(context):
        failing = context.failed_at > context.progressed_at
        return faults.get("wait") or (f"{step}: {context.last_failure}" if failing else step)
    kinds = "wait", "conflict", "transaction", "verdicts"
    reasons = [faults[kind] for kind in kinds if kind in faults]
    if unscorable := [n for n, partition in context.partitions.items() if partition.problem]:
        reasons.append(f"nothing can be scored in partition {_listed(unscorable)}; see the log")
    return "\n".join(reasons) or None


def _faults(context: Context) -> Iterator[tuple[str, str]]:
    """Yield the kind and the description of each thing that is wrong."""
    now, partitions = time.monotonic(), context.partitions
    if not context.startup_step and (wait := _overdue_wait(context, now)):
        yield "wait", wait
    grace = seconds(context.settings.kafka.rollout_grace)
    if context.conflict and now - context.conflict.since > grace:
        yield "conflict", context.conflict.description
    if held := [n for n, p in partitions.items() if p.blocked_seconds > OPEN_TRANSACTION_SECONDS]:
        yield (
            "transaction",
            f"a producer's open transaction holds back partition {_listed(held)};"
            " nothing after it is scored until it is committed or aborted",
        )
    for number, partition in partitions.items():
        if partition.problem:
            yield f"partition {number}", f"partition {number}: {partition.problem}"


def _startup_step(context: Context) -> str | None:
    if context.startup_step:
        return context.startup_step
    if not context.group.is_member:
        return "joining the consumer group"
    if len(context.restored) < len(context.assigned) + context.owns_summaries or any(
        partition.fetched_at is None for partition in context.restored
    ):
        return "restoring partitions"
    return None


def _overdue_wait(context: Context, now: float) -> str | None:
    """What has been awaited longest, if that is too long, with the latest error since."""
    step = _startup_step(context)
    if not step:
        context.note_progress()
    waits = [(context.progressed_at, f"waiting for Kafka while {step}")]
    for partition in context.restored:
        if partition.committing_since is not None:
            waits.append(
                (partition.committing_since, "waiting for Kafka to take records or offsets")
            )
        if partition.fetched_at is not None:
            waits.append((partition.fetched_at, "waiting for Kafka to answer a fetch"))
    since, wait = min(waits)
    is_throttled = now < context.throttled_until + WAIT_SECONDS
    if now - since <= (THROTTLED_WAIT_SECONDS if is_throttled else WAIT_SECONDS):
        return None
    if is_throttled:
        return f"{wait}: a fetch quota holds it back"
    cause = context.last_failure if context.failed_at > since else last_warning(since)
    return f"{wait}: {cause}" if cause else wait


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(numbers)))
