"""Decimal text to the nearest float, exactly as Python's `float` reads it.

The method is from Lemire, "Number Parsing at a Gigabyte per Second" (2021).
"""

import numpy as np
from numba import types

from stream_iforest.decode.scalars.intrinsics import (
    EACH_BYTE,
    HIGH_BITS,
    Word,
    address_of,
    bits_of,
    byte_at,
    byte_of,
    first_set_byte,
    float_of,
    high_product,
    keep_alive,
    leading,
    leading_zeros,
    load_byte,
    word,
    word_at,
)
from stream_iforest.kernel import inlined, kernel

ZERO, POINT, MINUS, PLUS, LETTER_E = b"0.-+e"
LOWER_CASE = 0x20
GOLDEN_RATIO = word(0x9E37_79B9_7F4A_7C15)

_LEAST_POWER, _GREATEST_POWER = -300, 280  # 19 digits times these are always a normal float
_TENS = np.array([10**n for n in range(9)], np.uint64)
_EXACT_TENS = np.array([float(10**n) for n in range(23)])
_strtod = types.ExternalFunction("strtod", types.float64(types.intp, types.intp))


def _leading_bits_of_five_to(power: int) -> int:
    scaled: int = (5**power << 64) if power >= 0 else (1 << 1024) // 5**-power
    return scaled >> (scaled.bit_length() - 64)


_FIVES = np.array(
    [_leading_bits_of_five_to(n) for n in range(_LEAST_POWER, _GREATEST_POWER + 1)], np.uint64
)


@inlined
def mask_not_digit(eight: Word) -> Word:
    """A word with the high bit set in each byte that is no digit, up to the first not ASCII."""
    places = eight ^ (EACH_BYTE * word(ZERO))
    return ((places + EACH_BYTE * word(0x76)) | places) & HIGH_BITS


@inlined
def _value_of(eight: Word, count: int) -> Word:
    """The number that the first `count` bytes spell, three multiplications for all eight."""
    digits = leading(eight & (EACH_BYTE * word(15)), count)
    pairs = (digits * word(2561) >> word(8)) & word(0x00FF_00FF_00FF_00FF)
    fours = (pairs * word(6_553_601) >> word(16)) & word(0x0000_FFFF_0000_FFFF)
    return fours * word(42_949_672_960_001) >> word(32)


@inlined
def _read_digits(at: int, end: int, total: Word) -> tuple[int, Word]:
    """Append a run of digits to `total`, modulo 2**64. Returns the run's end and the total."""
    while True:
        eight = word_at(at, end)
        count = first_set_byte(mask_not_digit(eight))
        at, total = at + count, total * _TENS[word(count)] + _value_of(eight, count)
        if count < 8:
            return at, total


@inlined
def leading_decimal(eight: Word, negative: bool) -> tuple[int, int, float]:
    """Of the digits, with at most one point, that a word starts with: how many are before the
    point, how many bytes they take, and their value. It has no branch."""
    marks = mask_not_digit(eight)
    whole, before = first_set_byte(marks), ((marks & -marks) >> word(7)) - word(1)
    size = first_set_byte(marks & marks - word(1) if byte_of(eight, whole) == POINT else marks)
    count = size - (whole < size)
    digits = np.int64(_value_of(eight & before | eight >> word(8) & ~before, count))
    return whole, size, (-digits if negative else digits) / _EXACT_TENS[word(count - whole)]


@inlined
def short_number(at: int, end: int) -> float:
    """The value of up to eight digits with at most one point and a sign; NaN for other text."""
    negative = load_byte(at) == MINUS
    at += negative
    if end - at > 8:
        return np.nan
    whole, size, value = leading_decimal(word_at(at, end), negative)
    return value if (size == end - at) & (size > (whole < size)) else np.nan


@inlined
def _nearest_float(digits: Word, power: int) -> float:
    """`digits * 10**power`, or NaN when 64 bits of the product cannot settle the rounding."""
    if power < _LEAST_POWER or power > _GREATEST_POWER:
        return np.nan
    if digits < word(2**53) and -22 <= power <= 0:
        return np.float64(np.int64(digits)) / _EXACT_TENS[word(-power)]  # type: ignore[no-any-return]
    if power == 0 or digits == 0:
        return np.float64(digits)
    shift = leading_zeros(digits)
    product = high_product(digits << word(shift), _FIVES[word(power - _LEAST_POWER)])
    top = np.int64(product >> word(63))
    half = word(512) << word(top)
    below = product & (half + half - word(1))
    if below == half or below == half - word(1):  # the true product is up to 2 more
        return np.nan
    exponent = (217_706 * power >> 16) + 1085 + top - shift
    value: float = float_of(
        (word(exponent) << word(52)) + ((product >> word(9 + top)) + word(1) >> word(1))
    )
    return value


@kernel
def _slowly_nearest_float(at: int, end: int, power: int) -> float:
    """The digits times `10**power`, by `strtod`. The point is left out, as it varies by locale."""
    text = np.zeros(end - at + 16, np.uint8)
    size = 0
    for place in range(at, end):
        text[size] = load_byte(place)
        size += load_byte(place) != POINT
    text[size] = LETTER_E
    text[size + 1] = MINUS if power < 0 else PLUS
    power = abs(power)
    for place in range(size + 13, size + 1, -1):
        text[place] = ZERO + power % 10
        power //= 10
    value: float = _strtod(address_of(text), 0)
    keep_alive(text)
    return value


@inlined
def integer_code(value: float, magnitude: Word) -> Word:
    """An integer's code: its float's bits, mixed with what that rounded off `magnitude`."""
    bits = bits_of(value)
    shift = np.int64(bits >> word(52) & word(2047)) - 1075
    if shift <= 0:
        return bits
    mantissa = bits & word(2**52 - 1) | word(2**52)
    kept = mantissa << word(shift) if shift < 64 else word(0)
    return bits + (magnitude - kept) * GOLDEN_RATIO


@kernel
def read_number(at: int, end: int) -> tuple[float, Word]:
    """The value and code of the number that fills the text, or NaN if it is none."""
    sign = byte_at(at, end)
    start = at + ((sign == MINUS) | (sign == PLUS))
    at, digits = _read_digits(start, end, word(0))
    count, power, whole = at - start, 0, at == end
    if byte_at(at, end) == POINT:
        fraction = at + 1
        at, digits = _read_digits(fraction, end, digits)
        count, power = count + at - fraction, fraction - at
    stop = at
    if byte_at(at, end) | LOWER_CASE == LETTER_E:
        direction = byte_at(at + 1, end)
        at += 1 + ((direction == MINUS) | (direction == PLUS))
        exponent, count = 0, count if at < end else 0
        while ZERO <= byte_at(at, end) <= ZERO + 9:
            exponent = min(exponent * 10 + load_byte(at) - ZERO, 10**10)
            at += 1
        power += -exponent if direction == MINUS else exponent
    if at != end or count == 0:
        return np.nan, word(0)
    while count > 19 and (load_byte(start) == ZERO or load_byte(start) == POINT):
        count -= load_byte(start) == ZERO
        start += 1
    value = _nearest_float(digits, power) if count <= 19 else np.nan
    if value != value:
        value = _slowly_nearest_float(start, stop, power)
    value = float_of(bits_of(value) | word(sign == MINUS) << word(63)) + 0.0  # no negative zero
    return value, integer_code(value, digits) if whole else bits_of(value)
