"""Python objects as regular JSON or msgpack, so that every format meets the same kernels."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import msgpack
import msgspec
import numpy as np

from stream_iforest.decode import limits
from stream_iforest.records import Events

_HELD_EVENTS = 1024
_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]|NaN|Infinity")  # as msgpack has them


def _builtin(value: Any) -> Any:
    """A builtin value in place of one whose type msgspec does not know."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, timedelta):  # pandas' own
        return value.total_seconds()
    if isinstance(value, np.floating | float):
        return float(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, msgpack.Timestamp):
        return value.to_datetime() if -62e9 < value.seconds < 253e9 else None
    if isinstance(value, Mapping):
        return dict(value)
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    return value.isoformat() if isinstance(value, datetime) else str(value)


_json = msgspec.json.Encoder(enc_hook=_builtin, decimal_format="number")
_msgpack = msgspec.msgpack.Encoder(enc_hook=_builtin)
_strict = msgspec.json.Decoder()
_FAILURES = (TypeError, ValueError, OverflowError, RecursionError, msgspec.EncodeError)


def to_lines(events: list[Any]) -> bytes | None:
    """A line of JSON for each event, or None if one of them needs `to_json`."""
    try:
        text = _json.encode_lines(events)
        # msgspec writes NaN and infinity as null, which would hide them from the count.
        return None if b"null" in text and _NOT_FINITE.search(_msgpack.encode(events)) else text
    except _FAILURES:
        return None


def append_map(event: Any, out: bytearray) -> None:
    """Append an event in msgpack, or nothing if it needs `to_json`."""
    size = len(out)
    try:
        _msgpack.encode_into(event, out, size)
    except _FAILURES:
        del out[size:]


def to_maps(events: list[Any]) -> list[bytes] | None:
    """Each event in msgpack, which is quicker to write and read than JSON, or None."""
    try:
        return list(map(_msgpack.encode, events))
    except _FAILURES:
        return None


def to_json(event: Any) -> bytes:
    """The JSON of an event of any types, with NaN kept. Raises Unreadable if it is too deep."""
    try:
        text = _json.encode(event)
        if b"null" not in text or not _NOT_FINITE.search(_msgpack.encode(event)):
            return text
    except _FAILURES:
        pass
    return _json.encode(_sanitized(event, limits.DEPTH))


def _sanitized(value: Any, depth: int) -> Any:
    """A copy that msgspec can write, of a value nested at most `depth` levels."""
    if isinstance(value, dict | list | tuple):
        if depth == 0:
            raise limits.Unreadable(*limits.TOO_DEEP)
        if isinstance(value, dict):
            return {key_text(key): _sanitized(item, depth - 1) for key, item in value.items()}
        return [_sanitized(item, depth - 1) for item in value]
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # half of a surrogate pair
    if isinstance(value, float) and not math.isfinite(value):
        return msgspec.Raw(json.dumps(value))
    if isinstance(value, Decimal) and not value.is_finite():
        return msgspec.Raw("NaN")
    if isinstance(value, int) and value.bit_length() > 14_000:  # Python refuses to write it
        return msgspec.Raw("Infinity")
    if isinstance(value, msgspec.Struct):
        return _sanitized(msgspec.to_builtins(value, enc_hook=_builtin), depth)
    if isinstance(value, np.generic | np.ndarray | Mapping):
        return _sanitized(_builtin(value), depth)
    try:
        return msgspec.Raw(_json.encode(value))
    except _FAILURES:
        return None


def key_text(key: Any) -> str:
    """A key that is not text, as a part of a path."""
    if isinstance(key, bytes):
        return key.decode(errors="backslashreplace")
    text = _sanitized(key, 1)
    return text if isinstance(text, str) else _json.encode(text).decode().strip('"')


def read_integer(digits: str) -> int | float:
    """As `int`, but infinity for thousands of digits, which `int` refuses."""
    return int(digits) if len(digits) < 4000 else math.inf


_lenient = json.JSONDecoder(parse_int=read_integer)


def from_json(text: bytes | memoryview) -> Any:
    """The value of JSON that the kernel accepted, with None for NaN and infinity."""
    try:
        return _strict.decode(text)
    except msgspec.DecodeError:
        return _strict.decode(_json.encode(_lenient.decode(str(text, "utf-8"))))


def with_nan(text: bytes) -> Any:
    """The value of some JSON, with NaN and infinity kept. Raises ValueError."""
    try:
        return _strict.decode(text)
    except msgspec.DecodeError:
        return _lenient.decode(text.decode())


def each_original(events: Events) -> Iterator[Any]:
    """All events as they came, of which only a few are held at one time."""
    rows = range(len(events))
    for start in rows[::_HELD_EVENTS]:
        yield from events.originals(rows[start : start + _HELD_EVENTS])


def strict_each(values: list[Any]) -> list[Any]:
    """The same values in the types that strict JSON can hold."""
    try:
        return list(_strict.decode(_json.encode(values)))
    except _FAILURES:
        return [from_json(to_json(value)) for value in values]
