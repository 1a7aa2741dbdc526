"""Findings as reasons and plain sentences, without the values that must not leave the detector."""

import math
from typing import Any

from stream_iforest.alerts.findings import Case, Finding
from stream_iforest.forest.blame import COMBINATION, HOLE, RELATION
from stream_iforest.paths import KAFKA_KEY, is_within
from stream_iforest.records import Reason

_LONGEST_TEXT = 80

# For each measure: what was seen, what is usual, and the same without numbers.
_PHRASES = {
    "value": ("{field} is {value}", "it is usually", "{field} is unusually {direction}"),
    "step": (
        "{field} rose by {value}",
        "it usually rises by",
        "the step of {field} is unusually {direction}",
    ),
    "count": ("{value} events in {over}", "usually", ""),
    "sum": (
        "{field} adds up to {value} in {over}",
        "usually",
        "the sum of {field} in {over} is unusually {direction}",
    ),
    "distinct": ("{value} different values of {field} in {over}", "usually", ""),
}
_CLUES = {
    "missing": "{field} is missing; it is nearly always present",
    "new": "{field} is {value}, which is new",
    "rare": "{field} is {value}, which is rare",
    "stuck": "{field} is stuck at {value}",
}


def describe(
    case: Case, values: dict[str, Any], include: list[str] | None
) -> tuple[list[str], list[Reason]]:
    """A sentence and a reason for each finding. `values` are the event's, by path."""
    sentences, reasons = [], []
    for finding in case.findings:
        field, measure = finding.column.field, finding.column.measure
        shown = include is None or measure in ("count", "distinct") or is_within(field, include)
        # What is expected given other fields would give those away.
        ranged = shown and (include is None or finding.basis not in (RELATION, COMBINATION))
        value, expected = _value(finding, values.get(field)), _expected(finding)
        reason: Any = {"field": field}
        if shown:
            reason["value"] = value
        if ranged:
            reason["expected"] = expected
        reason["direction"], reason["share"] = (
            finding.direction,
            round(finding.weight / case.total, 3),
        )
        reasons.append(reason)
        sentences.append(_sentence(finding, value, expected if ranged else None, shown=shown))
    return sentences, reasons


def _value(finding: Finding, original: Any) -> Any:
    if finding.basis is None or (finding.column.measure == "value" and type(original) is int):
        return original
    return (
        int(finding.value or 0)
        if finding.column.measure in ("count", "distinct")
        else finding.value
    )


def _expected(finding: Finding) -> list[Any]:
    """A range, rounded to a hundredth of its width, or a category's usual values."""
    if finding.basis is None:
        return list(finding.expected)
    low, high = finding.expected
    if finding.column.measure in ("count", "distinct"):
        return [max(1, round(low)), max(1, round(high))]
    width = min(high / 2 - low / 2, abs(low) * 10 or math.inf)
    if width <= 1e-13 * abs(low):
        return [low, high]
    digits = 2 - math.floor(math.log10(width))
    return (
        [round(low, digits) + 0.0, round(high, digits) + 0.0]
        if -300 < digits < 300
        else [low, high]
    )


def _sentence(finding: Finding, value: Any, expected: list[Any] | None, *, shown: bool) -> str:
    column = finding.column
    if finding.basis is None:
        text = _CLUES[finding.direction].format(
            field=column.field, value=spell(value) if shown else "a value"
        )
        return f"{text}; it is usually {_either(expected)}" if expected else text
    seen, usually, vague = _PHRASES[column.measure]
    context = (
        f" for this {'key' if column.context == KAFKA_KEY else column.context}"
        if column.context
        else ""
    )
    if not shown:
        return (
            vague.format(field=column.field, over=column.over, direction=finding.direction)
            + context
        )
    low, high = expected or finding.expected
    gap = min(abs(value / 2 - low / 2), abs(value / 2 - high / 2), high / 2 - low / 2 or math.inf)
    text = seen.format(field=column.field, value=spell(value, gap), over=column.over)
    if expected is None:
        return f"{text}, which is {finding.direction} for the other fields"
    if finding.basis == HOLE:
        start, end = sorted((high if finding.direction == "high" else low, finding.detail))
        return f"{text}; it is seldom between {spell(start, gap)} and {spell(end, gap)}{context}"
    if finding.basis == RELATION:
        context += f", given {finding.detail.field}"
    elif finding.basis == COMBINATION:
        context += " in events like this one"
    low_text, high_text = spell(low, gap), spell(high, gap)
    span = low_text if low_text == high_text else f"{low_text} to {high_text}"
    return f"{text}; {usually} {span}{context}"


def spell(value: Any, gap: float = 0.0) -> str:
    """A value for a sentence: three digits of a number, or enough to show a difference of `gap`.

    >>> spell(9400.0), spell(3.21456), spell(1000.004, gap=0.002), spell("DE")
    ('9,400', '3.21', '1,000.004', '"DE"')
    """
    if isinstance(value, float):
        size = math.floor(math.log10(abs(value))) if value else 0
        digits = (
            min(max(3, size - math.floor(math.log10(gap)) + 1), 15) if 0 < gap < math.inf else 3
        )
        return f"{value:,.{max(digits, size + 1) if size < 15 else digits}g}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value:,}" if gap else str(value)
    text = str(value)
    return f'"{text[:_LONGEST_TEXT]}{"..." * (len(text) > _LONGEST_TEXT)}"'


def _either(values: list[Any]) -> str:
    *others, last = map(spell, values)
    return f"{', '.join(others)} or {last}" if others else last
