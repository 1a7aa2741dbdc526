"""A problem's finding in words."""

from itertools import islice
from typing import Any, NamedTuple, Self

from stream_iforest.pages import name, quantity, value
from stream_iforest.pages.cards import Gauge, format_expected
from stream_iforest.records import Finding

_MEASURES = {"median": "median of ", "p95": "95th percentile of "}


class FindingCard(NamedTuple):
    about: str
    subject: str  # the measure and its field
    value: str | None  # None where `alerts.include` withholds it
    expected: str
    direction: str
    gauge: Gauge | None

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
        return cls(
            format_group(finding["about"]),
            subject,
            show(finding["value"]) if "value" in finding else None,
            format_expected(finding, show),
            finding["direction"],
            Gauge.of(finding),
        )

    @property
    def text(self) -> str:
        state = self.direction if self.value is None else f"{self.value} ({self.direction})"
        usual = f", usually {self.expected}" if self.expected else ""
        return f"{f'{self.about}: ' if self.about else ''}{self.subject} is {state}{usual}"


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
