"""Where JSON's scalars end. Each function gives INVALID for what regular JSON does not allow."""

import numpy as np

from stream_iforest.decode.scalars.intrinsics import (
    HIGH_BITS,
    byte_at,
    byte_of,
    first_set_byte,
    load_byte,
    mask_below,
    mask_equal,
    store_byte,
    word,
    word_at,
    word_of,
)
from stream_iforest.decode.scalars.numbers import (
    LETTER_E,
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    ZERO,
    leading_decimal,
    mask_not_digit,
)
from stream_iforest.decode.scalars.text import SPACE
from stream_iforest.kernel import inlined, kernel

INVALID = -1
QUOTE, BACKSLASH, _LETTER_U = b'"\\u'

_ESCAPES = tuple(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True))
_TRUE, _FALSE, _NULL, _NAN, _INFINITY = map(word_of, ["true", "false", "null", "NaN", "Infinity"])
_WHITE = word(sum(1 << byte for byte in b" \t\r\n"))


@inlined
def skip_space(at: int, end: int) -> int:
    while at < end and load_byte(at) <= SPACE and _WHITE >> word(load_byte(at)) & word(1):
        at += 1
    return at


@inlined
def _digits_end(start: int, end: int) -> int:
    at = start
    while True:
        count = first_set_byte(mask_not_digit(word_at(at, end)))
        at += count
        if count < 8:
            return at if at > start else INVALID


@inlined
def literal_end(start: int, end: int) -> int:
    """The end of a number or a name. Python's NaN and Infinity are too common to be irregular."""
    at = start + (byte_at(start, end) == MINUS)
    first = byte_at(at, end)
    if first > ZERO + 9:
        eight = word_at(start, end)
        if eight & word(2**32 - 1) == _NULL or eight & word(2**32 - 1) == _TRUE:
            return start + 4
        if eight & word(2**40 - 1) == _FALSE:
            return start + 5
        if eight & word(2**24 - 1) == _NAN:
            return start + 3
        return at + 8 if word_at(at, end) == _INFINITY else INVALID
    stop = _digits_end(at, end)
    if stop == INVALID or (first == ZERO) & (stop > at + 1):
        return INVALID
    if byte_at(stop, end) == POINT:
        stop = _digits_end(stop + 1, end)
    if stop != INVALID and byte_at(stop, end) | LOWER_CASE == LETTER_E:
        sign = byte_at(stop + 1, end)
        return _digits_end(stop + 1 + ((sign == MINUS) | (sign == PLUS)), end)
    return stop


@inlined
def read_literal(start: int, end: int) -> tuple[int, float]:
    """As `literal_end`, and the value of a number that ends within a word; else NaN."""
    negative = byte_at(start, end) == MINUS
    eight = word_at(start + negative, end)
    whole, size, value = leading_decimal(eight, negative)
    is_padded = (byte_of(eight, 0) == ZERO) & (whole > 1)
    goes_on = (size == 8) | (byte_of(eight, size) | LOWER_CASE == LETTER_E)
    if (whole == 0) | (size == whole + 1) | is_padded | goes_on:
        return literal_end(start, end), np.nan
    return start + negative + size, value


@inlined
def _hexadecimal(at: int, end: int) -> int:
    """The code unit of a `\\uXXXX`."""
    if byte_at(at, end) != BACKSLASH or byte_at(at + 1, end) != _LETTER_U:
        return INVALID
    unit = 0
    for place in range(at + 2, at + 6):
        digit, letter = byte_at(place, end) - ZERO, (byte_at(place, end) | LOWER_CASE) - ord("a")
        if not (0 <= digit <= 9 or 0 <= letter <= 5):
            return INVALID
        unit = unit * 16 + (digit if digit <= 9 else letter + 10)
    return unit


@kernel
def _read_character(at: int, end: int) -> tuple[int, int]:
    """An escape or a UTF-8 sequence: where it ends, and its code point."""
    first = byte_at(at, end)
    if first == BACKSLASH:
        for letter, meaning in _ESCAPES:
            if byte_at(at + 1, end) == letter:
                return at + 2, meaning
        point, size, least = _hexadecimal(at, end), 6, 0
        if 0xD800 <= point < 0xDC00 and 0xDC00 <= _hexadecimal(at + 6, end) < 0xE000:
            point, size = 0x2400 + (point - 0xD800 << 10) + _hexadecimal(at + 6, end), 12
    elif 0xC0 <= first < 0xF8:
        size = 2 + (first >= 0xE0) + (first >= 0xF0)
        point, least = first & (0x7F >> size), 0x80 if size == 2 else 1 << (5 * size - 4)
        for place in range(at + 1, at + size):
            if byte_at(place, end) & 0xC0 != 0x80:
                return INVALID, 0
            point = point << 6 | byte_at(place, end) & 0x3F
    else:
        return INVALID, 0
    valid = least <= point <= 0x10FFFF and not 0xD800 <= point < 0xE000
    return at + size if valid else INVALID, point


@inlined
def string_end(at: int, end: int) -> tuple[int, bool]:
    """Where the closing quote stands, and whether there is an escape before it."""
    escaped = False
    while at != INVALID:
        eight = word_at(at, end)
        marks = mask_equal(eight, QUOTE) | mask_equal(eight, BACKSLASH)
        plain = first_set_byte(marks | mask_below(eight, SPACE) | eight & HIGH_BITS)
        at += plain
        if plain < 8:
            if byte_at(at, end) == QUOTE:
                break
            escaped |= byte_at(at, end) == BACKSLASH
            at, _ = _read_character(at, end)
    return at, escaped


@inlined
def is_utf8(at: int, end: int) -> bool:
    while INVALID < at < end:
        plain = first_set_byte(word_at(at, end) & HIGH_BITS)
        at = at + 8 if plain == 8 else _read_character(at + plain, end)[0]
    return at != INVALID


@kernel
def unescape(at: int, end: int, out: int) -> int:
    """Write a valid string's text at `out` as UTF-8, which is never longer. Returns its end."""
    while at < end:
        if load_byte(at) != BACKSLASH:
            store_byte(out, load_byte(at))
            at, out = at + 1, out + 1
            continue
        at, point = _read_character(at, end)
        more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
        store_byte(out, (0xFF80 >> more if more else 0) | point >> 6 * more)
        for place in range(1, more + 1):
            store_byte(out + place, 0x80 | point >> 6 * (more - place) & 0x3F)
        out += more + 1
    return out
