"""The kernel that takes the signals of one rollup through its buckets."""

import numpy as np

from stream_iforest.frame import Records
from stream_iforest.kernel import inlined, no_alloc
from stream_iforest.rollups import histograms, items, measures, signals
from stream_iforest.rollups.board import (
    NEVER,
    Board,
    Bucket,
    add_point,
    add_report,
    add_total,
    forget,
    season_of,
    slot_for,
)
from stream_iforest.rollups.signals import (
    CATEGORY,
    COUNT,
    MEDIAN,
    NEW_NORMAL,
    ONGOING,
    P95,
    RECOVERED,
    SHARE,
    WARM_UP,
    Observation,
)

_ESTABLISHED = 3  # buckets that a group must have had for its fields to be followed
_FEWEST_VALUES = 5  # beyond a quantile, before it is judged
_YOUNG = 30  # buckets for which a group may be taking over another's traffic
_UNSEEN = 60  # buckets without values, after which an alarm about a field ends
_BUSY = 20  # events in a bucket, for a season of a field


@no_alloc
def judge_steps(board: Board, tallies: Records, steps: Records, at: int) -> int:
    """Judge the steps from `at` on, while there is room for their reports. Returns the next."""
    progress = board.progress[0]
    for number in range(at, len(steps)):
        step, used = steps[number], board.slots.counters[0].used
        rows = tallies[step.start : step.stop]
        needed = used + 3 * len(rows)
        if progress.reports + 2 * needed > len(board.reports):
            return number
        if progress.points + 2 * needed > len(board.points):
            return number
        if min(needed, board.slots.capacity) > len(board.signals):
            return number
        progress.began, progress.end = progress.began or step.end, step.end
        progress.filled += len(rows) > 0
        bucket = Bucket(step.end, step.local, _threshold(board, step.end), step.buckets == 0)
        board.touched[:used] = False
        crowded = _of_header(rows, items.CROWDED)
        progress.left_out += _of_header(rows, items.LEFT_OUT)
        progress.buckets += 0 if crowded else step.buckets
        _find_newcomers(board, bucket, rows)
        start = 0
        for stop in range(1, len(rows) + 1):
            if stop == len(rows) or rows[stop].group != rows[start].group:
                if rows[start].group != items.HEADER:
                    _judge_group(board, bucket, rows[start:stop], crowded)
                start = stop
        _judge_absent(board, bucket)
    return len(steps)


@inlined
def _threshold(board: Board, time: float) -> float:
    """The evidence that the budget allows, raised if alarms have come more often than that.

    A likelihood ratio passes e^h by chance once in e^h tries at most. Most signals stay well
    within their tolerance, which is worth about e².
    """
    progress, tries = board.progress[0], (board.slots.counters[0].used + 1) * 86_400 / board.every
    recent = progress.alarms * np.exp(-max(time - progress.alarmed, 0) / 86_400)
    return float(max(np.log(tries / board.budget) - 2, 7) * max(recent / (board.budget + 4), 1))


@inlined
def _find_newcomers(board: Board, bucket: Bucket, rows: Records) -> None:
    """A few events of a group that was not seen before are chance, and do not count."""
    progress = board.progress[0]
    progress.newcomer *= 1 - 1 / _YOUNG
    for row in rows:
        if row.field == items.EVENTS and row.item == items.COUNT and row.group != items.HEADER:
            signal = board.signals[slot_for(board, bucket, row, COUNT, items.COUNT)]
            if bucket.end - _YOUNG * board.every < signal.born > progress.began + 5 * board.every:
                rate = signal.level * (signal.buckets >= _ESTABLISHED)
                progress.newcomer = max(progress.newcomer, rate, row.weight - 2)


@inlined
def _of_header(rows: Records, item: np.uint64) -> float:
    return _weight(rows, item) if len(rows) and rows[0].group == items.HEADER else 0.0


@inlined
def _weight(rows: Records, item: np.uint64) -> float:
    """Of an item of the first field."""
    for row in rows:
        if row.field != rows[0].field or row.group != rows[0].group or row.item > item:
            break
        if row.item == item:
            return float(row.weight)
    return 0.0


@no_alloc
def _judge_group(board: Board, bucket: Bucket, rows: Records, crowded: float) -> None:
    events, slot = _weight(rows, items.COUNT), slot_for(board, bucket, rows[0], COUNT, items.COUNT)
    signal, progress = board.signals[slot], board.progress[0]
    if not bucket.is_blind and _weight(rows, items.ADMITTED) == crowded:
        empty = progress.buckets - signal.judged - (0 if crowded else 1)
        if empty > 0 and signal.buckets > 0:
            before = Bucket(
                bucket.end - board.every, bucket.local - board.every, bucket.threshold, False
            )
            _judge_count(board, before, slot, 0.0, 0.0, empty)
        _judge_count(board, bucket, slot, events, _weight(rows, items.LATE), 1)
    signal.judged, progress.events = progress.buckets, signal.level
    if signal.buckets < _ESTABLISHED or _weight(rows, items.UNREAD) > events / 10:
        return
    # Kish's design effect: sampled values with weights tell less than as many events would.
    effect, start = 1 + _weight(rows, items.VARIANCE) / events, 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or rows[stop].field != rows[start].field:
            if items.is_number(rows[start].field):
                _judge_number(board, bucket, rows[start:stop], effect)
            elif rows[start].field != items.EVENTS and not _weight(rows[start:stop], items.OTHER):
                total = slot_for(board, bucket, rows[start], CATEGORY, items.OTHER)
                _judge_shares(board, bucket, rows[start:stop], total, 1.0, rows[start:stop])
                board.signals[total].weight += board.signals[total].trials
                board.signals[total].buckets += 1
            start = stop


@no_alloc
def _judge_number(board: Board, bucket: Bucket, rows: Records, effect: float) -> None:
    missing, median = (
        int(rows[0].item == items.ABSENT),
        slot_for(board, bucket, rows[0], MEDIAN, items.OTHER),
    )
    _judge_shares(board, bucket, rows[:missing], median, effect, rows)
    bins = rows[missing:]
    if not len(bins):
        return
    trials = histograms.total(bins) / effect
    for slot in (median, slot_for(board, bucket, rows[0], P95, items.OTHER)):
        signal = board.signals[slot]
        tail = measures.tail_of(signal)
        value = histograms.quantile(bins, 1 - tail, 0.0, 0.0)
        season = season_of(board, bucket, slot, value, trials >= _BUSY)
        add_point(board, bucket.end, slot, value, 1)
        if signal.buckets >= WARM_UP and signal.weight * tail >= _FEWEST_VALUES:
            _judge(
                board, bucket, slot, measures.observe_quantile(signal, bins, value, trials, season)
            )
        if not (signal.alarm or signals.is_suspect(signal)):
            passed, centre = bucket.end - signal.seen, board.signals[median].level
            measures.learn_quantile(signal, bins, value, trials, centre, passed)
        signal.seen = bucket.end


@no_alloc
def _judge_shares(
    board: Board, bucket: Bucket, rows: Records, total: int, effect: float, every_row: Records
) -> None:
    """The shares of the items in `rows` among `every_row`. Those of absent items come later."""
    parent = board.signals[total]
    parent.trials = histograms.total(every_row) / effect
    add_total(board, bucket.end, total)
    for row in rows:
        slot = slot_for(board, bucket, row, SHARE, row.item)
        signal = board.signals[slot]
        if board.parents[slot] != total + 1:
            board.parents[slot], signal.is_new = total + 1, parent.buckets >= WARM_UP
            signal.buckets, signal.weight = parent.buckets, parent.weight
        _judge_share(board, bucket, slot, row.weight / effect, parent.trials)


@no_alloc
def _judge_absent(board: Board, bucket: Bucket) -> None:
    now = board.progress[0].buckets
    for slot in range(board.slots.counters[0].used):
        total = board.parents[slot] - 1
        if board.touched[slot] or not (
            board.due[slot] <= now or (total >= 0 and board.touched[total])
        ):
            continue
        signal = board.signals[slot]
        if signal.kind == COUNT:
            if now > signal.judged:
                _judge_count(board, bucket, slot, 0.0, 0.0, now - signal.judged)
            signal.judged = now
        elif board.due[slot] <= now:
            add_report(board, bucket.end, slot, RECOVERED, np.nan, np.nan)
            signals.end_run(signal, bucket.end)
            board.due[slot] = NEVER
        elif (board.signals[total].group, board.signals[total].field) == (
            signal.group,
            signal.field,
        ):
            _judge_share(board, bucket, slot, 0.0, board.signals[total].trials)


@no_alloc
def _judge_count(
    board: Board, bucket: Bucket, slot: int, events: float, late: float, buckets: int
) -> None:
    signal = board.signals[slot]
    season = season_of(board, bucket, slot, events / buckets, signal.level >= 1)
    add_point(board, bucket.end, slot, events / buckets, buckets)
    if signal.buckets >= WARM_UP:
        _judge(
            board,
            bucket,
            slot,
            measures.observe_count(signal, events, late, float(buckets), board.every, season),
        )
    if not signal.alarm and (events or signal.buckets):
        measures.learn_count(signal, events, float(buckets))
    signal.silence = 0 if events else signal.silence + buckets
    # A thin or long silent group is looked at seldom, so that the cost follows the events.
    pause = max(signal.gap / 4, signal.silence / 8, 1)
    is_judged = signal.buckets >= WARM_UP
    board.due[slot] = min(board.progress[0].buckets + int(pause), NEVER) if is_judged else NEVER


@no_alloc
def _judge_share(board: Board, bucket: Bucket, slot: int, hits: float, trials: float) -> None:
    signal = board.signals[slot]
    season = season_of(board, bucket, slot, hits / trials, hits >= 1 and trials >= _BUSY)
    add_point(board, bucket.end, slot, hits / trials, 1)
    if signal.buckets >= WARM_UP:
        _judge(board, bucket, slot, measures.observe_share(signal, hits, trials, season))
    if not (signal.alarm or signals.is_suspect(signal)):
        measures.learn_share(signal, hits, trials)
        signal.is_new &= bucket.end - signal.born < WARM_UP * board.every


@no_alloc
def _judge(board: Board, bucket: Bucket, slot: int, seen: Observation) -> None:
    signal, progress = board.signals[slot], board.progress[0]
    point = board.points[progress.points - 1]
    point.low, point.high = seen.low.bound, seen.high.bound
    span = board.every * (seen.trials if signal.kind == COUNT else 1)
    state = signals.judge(signal, seen, bucket.end - span, bucket.end, bucket.threshold)
    board.due[slot] = progress.buckets + _UNSEEN if state == ONGOING else NEVER
    if signal.alarm == 1:
        # A newcomer has taken over its traffic, as a new pod does.
        if signal.kind == COUNT and signal.side < 0 and progress.newcomer >= signal.level / 4:
            forget(board, slot)
            return
        if bucket.end - progress.alarmed > 5 * board.every:
            fading = np.exp(-(bucket.end - progress.alarmed) / 86_400)
            progress.alarms, progress.alarmed = progress.alarms * fading + 1, bucket.end
    if state == ONGOING:
        has_grown = abs(signal.value - signal.level) > 1.25 * abs(signal.reported - signal.level)
        if signal.calm_buckets or not (signal.alarm < 5 or signal.alarm % 5 == 0 or has_grown):
            return
    if state:
        add_report(board, bucket.end, slot, state, seen.low.bound, seen.high.bound)
    if state == NEW_NORMAL:
        forget(board, slot)
    elif state == RECOVERED:
        if signals.is_outdated(signal):  # a short warm-up finds the present level
            signal.buckets, signal.weight = WARM_UP - 5, signal.gap
        signals.end_run(signal, bucket.end)
