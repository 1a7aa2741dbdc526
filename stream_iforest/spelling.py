"""Values and times as records and sentences spell them."""

import math
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

_LONGEST_TEXT = 80
_RATE_SPANS = 1, 60, 3600, 86_400
_FORMATS = [f",.{digits}g" for digits in range(16)]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def spell(value: Any, gap: float = 0.0) -> str:
    """A value for a sentence: three digits of a number, or enough to show a difference of `gap`.

    >>> spell(9400.0), spell(3.21456), spell(1000.004, gap=0.002), spell("DE")
    ('9,400', '3.21', '1,000.004', '"DE"')
    """
    if isinstance(value, float):
        size = math.floor(math.log10(abs(value))) if value else 0
        needed = size - math.floor(math.log10(gap)) + 1 if 0 < gap < math.inf else 3
        needed = size + 1 if needed <= size < 15 else needed
        return format(value, _FORMATS[3 if needed < 3 else 15 if needed > 15 else needed])
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value:,}" if gap else str(value)
    text = str(value)
    return f'"{text[:_LONGEST_TEXT]}{"..." * (len(text) > _LONGEST_TEXT)}"'


def rate_span(low: float, every: float) -> float:
    """The seconds over which to give a count that is usually `low` or more in `every` seconds.

    A rate below one in a bucket reads better over a longer time.

    >>> rate_span(12, 60), rate_span(0.2, 60)
    (60, 3600)
    """
    longer = (span for span in _RATE_SPANS if span >= every and low * span / every >= 1)
    return every if low >= 1 else next(longer, every)


def iso_time(seconds: float) -> str | None:
    """
    >>> iso_time(1798871474.123)
    '2027-01-02T06:31:14.123Z'
    """
    try:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        return f"{_iso_second(whole)}.{milliseconds:03d}Z"
    except (ValueError, OverflowError):  # NaN, or beyond the year 9999
        return None


@lru_cache(maxsize=16)  # the alerts of a flood share their second
def _iso_second(seconds: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().removesuffix("+00:00")
