"""Rollups' findings as sentences, and findings without the values that must not leave."""

import math
from typing import Any

from stream_iforest.paths import KAFKA_KEY, is_included
from stream_iforest.records import Finding
from stream_iforest.spelling import rate_span, spell

_MEASURES = {"median": "the median of", "p95": "the 95th percentile of"}
_UNITS = {1: "a second", 60: "a minute", 3600: "an hour", 86_400: "a day"}


def shown(finding: Finding, include: list[str] | None) -> Finding:
    """A copy with only the values that `alerts.include` lets leave. Counts of events may."""
    copy = finding.copy()
    copy["about"] = {
        path: value if is_included(path, include) else None for path, value in copy["about"].items()
    }
    if finding["measure"] != "count" and not is_included(finding["field"], include):
        copy.pop("of", None)
        if finding["measure"] != "share":
            copy.pop("value", None)
            copy.pop("expected", None)
    return copy


def about_group(about: dict[str, Any], sentence: str) -> str:
    """
    >>> about_group({"service": "search", "shard": 7}, "ms is 900")
    'search, shard 7: ms is 900'
    """
    names = [
        f"one {'key' if path == KAFKA_KEY else path}"
        if value is None
        else value[:80]
        if isinstance(value, str)
        else f"{path} {spell(value)}"
        for path, value in about.items()
    ]
    return f"{', '.join(names)}: {sentence}" if names else sentence


def describe(finding: Finding, every: float) -> str:
    """The sentence for a rollup's finding, as `shown` has left it."""
    path, measure = finding["field"], finding["measure"]
    if "value" not in finding:
        return f"{_MEASURES[measure]} {path} is unusually {finding['direction']}"
    value, (low, high) = finding["value"], finding["expected"]
    if measure == "count":
        span = rate_span(low, every)
        value, low, high = (spell(rounded(each * span / every)) for each in (value, low, high))
        unit = _UNITS.get(int(span), f"in {span:,.0f} s")
        seen = "no events" if value == "0" else f"{value} event{'s' * (value != '1')} {unit}"
        return f"{seen}; there are usually {low} to {high}" + f" {unit}" * (value == "0")
    if measure == "share":
        of = finding.get("of", "")
        state = f"{path} is {'missing' if of is None else spell(of)}"
        state = f"one value of {path} is" if of == "" else state
        usual = f"{_percent(low)} to {_percent(high)}" if low else f"under {_percent(high)}"
        return f"{state} in {_percent(value)} of events; it is usually {usual}"
    usual = spell(low) if low == high else f"{spell(low)} to {spell(high)}"
    return f"{_MEASURES[measure]} {path} is {spell(value)}; it is usually {usual}"


def rounded(value: float, digits: int = 3) -> float:
    return round(value, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0.0


def rounded_share(share: float) -> float:
    """To two digits of its distance from 0 or from 1."""
    return rounded(share, 2) if share < 0.5 else round(1 - rounded(1 - share, 2), 9)


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"
