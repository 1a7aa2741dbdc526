"""The steps that read an Avro schema's values as fastavro does."""

from typing import Any

from fastavro.read import LOGICAL_READERS

from stream_iforest.decode.schemas.transcode import steps as op
from stream_iforest.decode.schemas.transcode.steps import Steps, choice, constant, loop, step

_LONG = step(op.VARINT, 64, op.ZIGZAG)
_PRIMITIVES = {
    "null": constant(None),
    "boolean": step(op.FIXED, 1) + step(op.BOOLEAN),
    "int": _LONG + step(op.NUMBER, op.INT64, 8),
    "long": _LONG + step(op.NUMBER, op.INT64, 8),
    "float": step(op.FIXED, 4) + step(op.NUMBER, op.FLOAT32, 4),
    "double": step(op.FIXED, 8) + step(op.NUMBER, op.FLOAT64, 8),
    "string": _LONG + step(op.TEXT),
}
_TIMES = {"int-date": _LONG + step(op.DATE)} | {
    f"long-{local}timestamp-{unit}": _LONG + step(op.SECONDS, count) + step(op.TIME, 6, not local)
    for local in ("", "local-")
    for unit, count in [("millis", 10**3), ("micros", 10**6)]
}
_EXACT_DIGITS, _EXACT_SCALE = 15, 22  # within these, one division gives the nearest float


def avro_steps(schema: Any, named: dict[str, Any]) -> Steps:
    """From a schema that fastavro has parsed, and the named types that it found."""
    return _Compiler(named).value(schema, 0) + step(op.DONE)


class _Compiler:
    def __init__(self, named: dict[str, Any]) -> None:
        self._named, self._records = named, 0

    def value(self, schema: Any, depth: int) -> Steps:
        if isinstance(schema, list):
            return _one_of([self.value(branch, depth) for branch in schema])
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind, logical = schema["type"], f"{schema['type']}-{schema.get('logicalType')}"
        if logical in LOGICAL_READERS:
            is_decimal = logical.endswith("decimal")
            return _decimal(schema) if is_decimal else _TIMES.get(logical, step(op.UNKNOWN))
        if kind == "record":
            return self._record(schema["fields"], depth)
        if kind == "enum":
            return _one_of(list(map(constant, schema["symbols"])))
        if kind == "array":
            return _blocks(op.ARRAY32, self.value(schema["items"], depth))
        if kind == "map":
            return _blocks(op.MAP32, _PRIMITIVES["string"] + self.value(schema["values"], depth))
        return _PRIMITIVES.get(kind, step(op.UNKNOWN))

    def _record(self, fields: list[Any], depth: int) -> Steps:
        self._records += 1
        if self._records > op.MOST_RECORDS or depth == op.DEEPEST_RECORD:
            return step(op.UNKNOWN)
        steps = op.mapping(len(fields))
        for field in fields:
            steps += constant(field["name"]) + self.value(field["type"], depth + 1)
        return steps


def _one_of(branches: list[Steps]) -> Steps:
    cases = ((step(op.CASE, index), steps) for index, steps in enumerate(branches))
    return _LONG + choice(cases, step(op.MISFIT))


def _blocks(head: int, item: Steps) -> Steps:
    return step(op.OPEN, head) + loop(step(op.BLOCK), step(op.ITEM) + item) + step(op.CLOSE)


def _decimal(schema: dict[str, Any]) -> Steps:
    digits, scale = min(schema.get("precision") or 0, _EXACT_DIGITS), schema.get("scale", 0)
    if not digits or scale not in range(_EXACT_SCALE + 1):
        return step(op.UNKNOWN)
    size = step(op.LOAD, schema["size"]) if schema["type"] == "fixed" else _LONG
    return size + step(op.DECIMAL, 10**digits, scale)
