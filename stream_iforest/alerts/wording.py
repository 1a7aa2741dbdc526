"""Findings as reasons and plain sentences, without the values that must not leave the detector."""

import math
from typing import Any

from msgspec.structs import replace

from stream_iforest.alerts.findings import Diagnosis, Evidence
from stream_iforest.decode.telemetry import SERIES, name_path
from stream_iforest.frame import DRIFT, JUMP, LEVEL, SHIFT, STUCK, Column
from stream_iforest.masking import MASK
from stream_iforest.paths import KAFKA_KEY, is_included, value_at
from stream_iforest.records import Reason
from stream_iforest.spelling import spell

_LONGEST_MESSAGE = 200  # characters
_OFTEN = "far more often than usual"
_COUNTS = "count", "distinct"

# For each measure: what was seen, what is usual, and its name.
_PHRASES = {
    "value": ("{field} is {value}", "it is usually", "{field}"),
    "step": ("{field} rose by {value}", "it usually rises by", "the step of {field}"),
    "count": ("{value} events in {over}", "usually", "the count of events in {over}"),
    "sum": ("{field} adds up to {value} in {over}", "usually", "the sum of {field} in {over}"),
    "distinct": (
        "{value} different values of {field} in {over}",
        "usually",
        "the count of different values of {field} in {over}",
    ),
}
_CONTEXTS = {
    None: "",
    LEVEL: "",
    STUCK: "",
    SHIFT: " at this time",
    DRIFT: " at this time",
    JUMP: " after values like the last few",
    KAFKA_KEY: " for this key",
    SERIES: " for this series",
}


def describe(
    diagnosis: Diagnosis, event: Any, include: list[str] | None
) -> tuple[list[str], list[Reason]]:
    """A sentence and a reason for each finding. `event` has its credentials masked."""
    sentences, reasons, metric = [], [], _metric_name(event, include)
    for finding in diagnosis.findings:
        field = finding.column.field
        original = value_at(event, field)
        allowed = original != MASK and is_included(field, include)
        shown = allowed or finding.column.measure in _COUNTS
        # What is expected given other fields would give those away.
        ranged = shown and (include is None or not finding.is_conditional)
        value, expected = _value(finding, original), _expected(finding)
        reason: Any = {"field": field}
        if shown:
            reason["value"] = value
        if ranged:
            reason["expected"] = expected
        reason["direction"] = finding.direction
        reason["share"] = round(finding.weight / diagnosis.total, 3)
        reasons.append(reason)
        if metric and finding.column.measure != "count":
            finding = _of_metric(finding, metric)
        if not shown:
            sentences.append(_without_values(finding))
        elif finding.direction in ("high", "low"):
            sentences.append(_out_of_range(finding, value, expected if ranged else None))
        else:
            sentences.append(_counted(finding, value))
    return sentences, reasons


def _metric_name(event: Any, include: list[str] | None) -> str | None:
    path = name_path(event)
    is_shown = path and is_included(path, include)
    return str(event[path])[:_LONGEST_MESSAGE] if is_shown and event.get(path) else None


def _of_metric(finding: Evidence, metric: str) -> Evidence:
    """The same, with the name of a point's metric in place of `value`, or before another field."""
    path = finding.column.field
    if path.startswith(("tags.", "labels.")) or path in ("name", "measurement"):
        return finding
    own = path.removeprefix("fields.")
    name = metric if own == "value" else f"{metric} {own}"
    predictor = name if finding.predictor == path else finding.predictor
    return replace(finding, column=replace(finding.column, field=name), predictor=predictor)


def _value(finding: Evidence, original: Any) -> Any:
    if (
        finding.value is None
        or finding.value != finding.value
        or (finding.column.measure == "value" and type(original) is int)
    ):
        return original
    return int(finding.value) if finding.column.measure in _COUNTS else finding.value


def _expected(finding: Evidence) -> list[Any]:
    """A range, rounded to a hundredth of its width, or a category's usual values."""
    if finding.direction not in ("high", "low"):
        return list(finding.expected)
    low, high = finding.expected
    if finding.column.measure in _COUNTS:
        return [max(1, _whole(bound, finding.value)) for bound in (low, high)]
    width = min(high / 2 - low / 2, abs(low) * 10 or math.inf)
    if width <= 1e-13 * abs(low) or not 1e-290 < width < 1e290:
        return [low, high]
    digits = 2 - math.floor(math.log10(width))
    rounded = [round(low, digits) + 0.0, round(high, digits) + 0.0]
    swallows = finding.value is not None and rounded[0] <= finding.value <= rounded[1]
    return [low, high] if swallows and not low <= finding.value <= high else rounded


def _whole(bound: float, value: float | None) -> int:
    """A bound is rounded away from a value that it would otherwise become."""
    if value is None or round(bound) != value:
        return round(bound)
    return math.floor(bound) if bound < value else math.ceil(bound)


def _name(column: Column) -> str:
    return _PHRASES[column.measure][2].format(field=column.field, over=column.over)


def _context(column: Column) -> str:
    known = _CONTEXTS.get(column.context)
    return f" for this {column.context}" if known is None else known


def _surges(finding: Evidence) -> bool:
    return finding.direction in ("rare", "missing") and finding.share is not None


def _without_values(finding: Evidence) -> str:
    state = {"new": "has a new value", "rare": "has a rare value"}.get(finding.direction)
    if _surges(finding):
        state = f"{'is missing' if finding.direction == 'missing' else 'has one value'} {_OFTEN}"
    unusually = "unusually " * (finding.direction in ("high", "low"))
    state = state or f"is {unusually}{finding.direction}"
    return f"{_name(finding.column)} {state}{_context(finding.column)}"


def _counted(finding: Evidence, value: Any) -> str:
    name = _name(finding.column)
    if finding.direction == "stuck":
        return f"{name} is stuck at {spell(value)}"
    if finding.is_unusable:
        shown = "no finite value" if value in (None, "") else spell(value)
        usual = (
            f"that is so {_OFTEN}" if _surges(finding) else "it nearly always has a usable value"
        )
        return f"{name} is {shown}; {usual}"
    if finding.share is not None and _surges(finding):
        state, percent = "missing" if value in (None, "") else spell(value), 100 * finding.share
        share = f"{percent:.2g}%" if percent >= 0.1 else "under 0.1%"
        return f"{name} is {state} {_OFTEN}, which is {share} of events"
    if finding.direction == "missing":
        return f"{name} is missing; it is nearly always present"
    if value is None:  # an object or a list, in a field that was always null
        return f"{name} has a value, which is {finding.direction}"
    others = [each for each in finding.expected if each != value]
    usual = f"; it is usually {_either(others)}" if others else ""
    shown = spell(value)
    if type(value) is str and not usual:  # such as a log message, whose end may matter most
        shown = f'"{value[:_LONGEST_MESSAGE]}{"..." * (len(value) > _LONGEST_MESSAGE)}"'
    return f"{name} is {shown}, which is {finding.direction}{usual}"


def _out_of_range(finding: Evidence, value: Any, expected: list[Any] | None) -> str:
    column, high_side = finding.column, finding.direction == "high"
    (seen, usually, _), context = _PHRASES[column.measure], _context(column)
    low, high = expected or finding.expected
    gap = min(abs(value / 2 - low / 2), abs(value / 2 - high / 2), high / 2 - low / 2 or math.inf)

    def number(bound: float) -> str:
        """A bound of whole values needs no decimals."""
        whole = (
            type(value) is int
            and (high - low > 0.5 or abs(bound - value) > 0.5)
            and abs(bound) < 2**53
        )
        return spell(_whole(bound, value) if whole else bound, gap)

    text = seen.format(field=column.field, value=spell(value, gap), over=column.over)
    if column.measure == "step" and value < 0:
        text = f"{column.field} fell by {spell(-value, gap)}"
    if value == 1 and column.measure in _COUNTS:
        text = text.replace("events", "event", 1) if column.measure == "count" else text
        text = text.replace("different values", "value", 1)
    if expected is None:
        return f"{text}, which is {finding.direction} for the other fields"
    if finding.far_side is not None:
        start, end = map(number, sorted((high if high_side else low, finding.far_side)))
        return f"{text}; it is seldom between {start} and {end}{context}"
    if column.context == LEVEL and column.measure == "step":
        bound = f"more than {number(high)}" if high_side else f"less than {number(low)}"
        return f"{text}; it has not risen by {bound} before"
    if column.context == LEVEL:
        bound = f"above {number(high)}" if high_side else f"below {number(low)}"
        return f"{text}; it has not been {bound} before"
    is_drift = column.context == DRIFT
    if not is_drift and finding.predictor not in (None, column.field):
        context += f", given {finding.predictor}"
    context = context or finding.phrase
    start, end = number(low), number(high)
    span = start if start == end else f"{start} to {end}"
    if low <= value <= high and low < high:
        verb = "and has been staying" if is_drift else "which is"
        return f"{text}, {verb} on the {finding.direction} side of the usual {span}{context}"
    text += f" and has been running {finding.direction}" * is_drift
    return f"{text}; {usually} {span}{context}"


def _either(values: list[Any]) -> str:
    *others, last = map(spell, values)
    return f"{', '.join(others)} or {last}" if others else last
