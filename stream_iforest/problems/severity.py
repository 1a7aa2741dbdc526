"""How large a change is, and whether it is large and lasting enough to page."""

from stream_iforest.records import Finding

LARGEST = 100.0
CROWD = 12  # alerts, from which an incident is more than a few odd events
LEAST_SIZE = 0.2
_SIZE_MINUTES = 2.0  # so a value that doubles pages after two minutes, and a tenfold one at once
_FEWEST_ALERTS, _FEWEST_SAMPLES = 5, 2
_SMALL_SHARE = 0.01


def size_of(value: float, low: float, high: float, *, is_share: bool = False) -> float:
    """The change from the middle of the usual range, relative to the smaller of the two.

    Twice and half the usual both have size 1. Near 0, the range's width is the measure.

    >>> size_of(400, 180, 220), size_of(100, 180, 220), round(size_of(41.4, 41.1, 41.3), 3)
    (1.0, 1.0, 0.005)
    """
    usual = low / 2 + high / 2
    if is_share:
        base = min(value, usual, 1 - value, 1 - usual) + _SMALL_SHARE
    else:
        base = max(min(abs(value), abs(usual)), high / 2 - low / 2)
    return min(abs(value / 2 - usual / 2) / base * 2, LARGEST) if base > 0 else LARGEST


def size_of_finding(finding: Finding) -> float:
    """1 where it has no number and range."""
    value, expected = finding.get("value"), finding.get("expected", [])
    is_ranged = finding["direction"] in ("high", "low") and len(expected) == 2
    if not (is_ranged and isinstance(value, int | float)):
        return 1.0
    return size_of(value, *expected, is_share=finding["measure"] == "share")


def pages(size: float, seconds: float) -> bool:
    return size >= LEAST_SIZE and size * seconds / 60 >= _SIZE_MINUTES


def has_enough(alerts: int, *, is_series: bool) -> bool:
    """Whether so many alerts show a state, and not just odd events."""
    return alerts >= (_FEWEST_SAMPLES if is_series else _FEWEST_ALERTS)
