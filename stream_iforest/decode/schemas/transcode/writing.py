"""msgpack values, written at an address that has room. Each function returns the value's end."""

from stream_iforest.decode.scalars.machine import reversed_bytes, store_byte, store_word, word
from stream_iforest.decode.scalars.numbers import ZERO
from stream_iforest.kernel import frugal, inlined

NANOSECONDS, DAY = 10**9, 86_400
_SHORT_TEXT = 0xA0


@inlined
def write_number(out: int, head: int, number: int, size: int) -> int:
    store_byte(out, head)
    store_word(out + 1, reversed_bytes(word(number) << word(64 - 8 * size)))
    return out + 1 + size


@inlined
def _write_digits(out: int, before: int, number: int, count: int) -> int:
    store_byte(out, before)
    for place in range(count, 0, -1):
        store_byte(out + place, ZERO + number % 10)
        number //= 10
    return out + 1 + count


@frugal
def write_date(out: int, days: int) -> int:
    """As in 2027-01-02. From Hinnant, "chrono-Compatible Low-Level Date Algorithms"."""
    era, day = divmod(days + 719_468, 146_097)  # of 400 years, from the first of March
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    out = _write_digits(out, _SHORT_TEXT + 10, era * 400 + year + (month >= 10), 4)
    out = _write_digits(out, ord("-"), (month + 2) % 12 + 1, 2)
    return _write_digits(out, ord("-"), day - (153 * month + 2) // 5 + 1, 2)


@frugal
def write_time(start: int, seconds: int, fraction: int, least_decimals: int, zoned: int) -> int:
    """As in 2027-01-02T06:31:14.123Z, from a fraction in nanoseconds."""
    out = write_date(start, seconds // DAY)
    out = _write_digits(out, ord("T"), seconds % DAY // 3600, 2)
    out = _write_digits(out, ord(":"), seconds % 3600 // 60, 2)
    out = _write_digits(out, ord(":"), seconds % 60, 2)
    if fraction:
        decimals = 9
        while decimals > least_decimals and fraction % 1000 == 0:
            decimals, fraction = decimals - 3, fraction // 1000
        out = _write_digits(out, ord("."), fraction, decimals)
    store_byte(out, ord("Z"))
    store_byte(start, _SHORT_TEXT + out + zoned - start - 1)
    return out + zoned
