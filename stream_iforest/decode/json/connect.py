"""Kafka Connect's decimals, which are base64 bytes that only the envelope's schema explains."""

import base64
import contextlib
from typing import Any

from stream_iforest.decode.objects import from_json, to_json

_FIXED, _VARIABLE = "org.apache.kafka.connect.data.Decimal", "io.debezium.data.VariableScaleDecimal"


def with_decimals(envelope: bytes) -> bytes:
    """The same envelope with plain numbers, and without its schema."""
    parts = from_json(envelope)
    return to_json({"schema": None, "payload": _read(parts.get("schema"), parts.get("payload"))})


def _read(schema: Any, value: Any) -> Any:
    # A value that does not fit its schema stays as it is.
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError, ArithmeticError):
        if schema.get("name") == _FIXED:
            return scaled(_bytes(value), int(schema["parameters"]["scale"]))
        if schema.get("name") == _VARIABLE:
            return scaled(_bytes(value["value"]), int(value["scale"]))
        if isinstance(value, list):
            return [_read(schema["items"], item) for item in value]
        if isinstance(value, dict):
            fields = {field["field"]: field for field in schema.get("fields", ())}
            return {key: _read(fields.get(key, schema.get("values")), value[key]) for key in value}
    return value


def _bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def scaled(digits: bytes, scale: int) -> int | float:
    """The number that Java's BigDecimal writes as these two."""
    unscaled = int.from_bytes(digits, signed=True)
    return float(f"{unscaled}e{-scale}") if scale else unscaled
