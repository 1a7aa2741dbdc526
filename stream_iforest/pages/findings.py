"""A problem's finding in words."""

from itertools import islice
from typing import Any, NamedTuple, Self

from stream_iforest.pages import duration, name, quantity, value
from stream_iforest.pages.cards import Gauge, format_expected
from stream_iforest.records import Finding
from stream_iforest.spelling import rate_span

_MEASURES = {"median": "median of ", "p95": "95th percentile of "}
_SPANS: dict[float, str] = {1: "second", 60: "minute", 3600: "hour", 86_400: "day"}


class FindingCard(NamedTuple):
    about: str
    subject: str  # the measure and its field
    value: str | None  # None where `alerts.include` withholds it
    expected: str
    direction: str
    gauge: Gauge | None
    condition: str = ""  # under which `expected` holds

    @classmethod
    def of(cls, finding: Finding) -> Self:
        """
        >>> FindingCard.of({"about": {"service": "search"}, "field": "status", "measure": "share",
        ...     "of": 500, "value": 0.041, "expected": [0.001, 0.008], "direction": "high"})[:4]
        ('service=search', 'share of status 500', '4.1%', '0.1% to 0.8%')
        """
        subject, show = _MEASURES.get(finding["measure"], "") + name(finding["field"]), _number
        if finding["measure"] == "share":
            counted = f" {value(finding['of'])}" if "of" in finding else ""
            subject, show = f"share of {subject}{counted}", _percentage
        elif finding["measure"] == "count":
            subject, finding = _as_rate(finding)
        return cls(
            format_group(finding["about"]),
            subject,
            show(finding["value"]) if "value" in finding else None,
            format_expected(finding, show),
            finding["direction"],
            Gauge.of(finding),
            value(finding.get("condition", ""), 120),
        )

    @property
    def text(self) -> str:
        state = self.direction if self.value is None else f"{self.value} ({self.direction})"
        usual = f", usually {self.expected} {self.condition}".rstrip() if self.expected else ""
        return f"{f'{self.about}: ' if self.about else ''}{self.subject} is {state}{usual}"


def span_of(seconds: float) -> str:
    """
    >>> span_of(60), span_of(300), span_of(3600)
    ('minute', '5 minutes', 'hour')
    """
    return _SPANS.get(seconds) or duration(seconds)


def _as_rate(finding: Finding) -> tuple[str, Finding]:
    """A count's name and figures, over the same time as in its sentence."""
    every = finding.get("every")
    figures: list[Any] = [finding.get("value"), *finding.get("expected", ())]
    is_sound = all(
        type(each) in (int, float) and 0 <= each < 1e15 for each in [every or 0, *figures]
    )
    if not (every and is_sound and len(figures) == 3):
        return "events per bucket", finding
    if (span := rate_span(finding["expected"][0], every)) == every:
        return f"events per {span_of(every)}", finding
    count, *expected = (float(f"{each * span / every:.3g}") for each in figures)
    return f"events per {span_of(span)}", {**finding, "value": count, "expected": expected}


def format_group(about: dict[str, Any]) -> str:
    pairs = ((key, "(withheld)" if item is None else item) for key, item in about.items())
    return ", ".join(f"{value(key)}={value(item)}" for key, item in islice(pairs, 10))


def _number(item: Any) -> str:
    """A measure of a bucket has many digits that mean nothing."""
    if isinstance(item, float):
        return value(float(f"{item:.4g}" if abs(item) < 1000 else f"{item:.0f}"))
    return quantity(item)


def _percentage(item: Any) -> str:
    return f"{100 * item:.3g}%" if type(item) in (int, float) and 0 <= item <= 1 else value(item)
