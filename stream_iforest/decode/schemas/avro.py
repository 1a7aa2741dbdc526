"""Avro events, read with the schema that wrote them.

A few bytes of Avro can stand for any number of values, so each schema is rewritten with a logical
type of our own, through which fastavro reports values as it reads them.
"""

import contextlib
import functools
import io
import json
import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import IO, Any, NamedTuple

import fastavro
import msgspec
from fastavro.read import LOGICAL_READERS

from stream_iforest.decode import limits
from stream_iforest.decode.json.connect import VARIABLE_DECIMAL, scaled
from stream_iforest.decode.library_formats import Reader
from stream_iforest.decode.limits import Unreadable
from stream_iforest.errors import UserError

_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_COLLECTIONS = {"array": "items", "map": "values"}
_TYPES = (*_PRIMITIVES, *_COLLECTIONS, "record", "error", "enum", "fixed")
_METERED = "stream-iforest"  # the logical type
_SHORT_SYMBOL = 16  # an enum whose symbols are no longer adds too little text to count


class Record(NamedTuple):
    """A record of a container file, with about how many values and bytes it takes as JSON."""

    value: Any
    values: int
    size: int


def avro_reader(text: str | bytes, references: list[str]) -> Reader:
    """A reader of messages in a schema. Raises UserError if the schema cannot be used."""
    meter = _Meter()
    usual = _parse([*references, text], meter, every_value=False)
    # Each value that `usual` does not meter takes a byte, so only a long message can have too many.
    thorough = _parse([*references, text], meter, every_value=True)
    bare = _bare_record(usual)

    def read(message: bytes) -> Any:
        source, size = io.BytesIO(message), len(message)
        try:
            if size > limits.VALUES_IN_MESSAGE:
                value = meter.read(source, thorough)["event"]
            else:
                value = meter.read(source, bare) if bare else meter.read(source, usual)["event"]
            if source.tell() == size:
                return value
        except Unreadable:
            raise
        except Exception:  # fastavro lets out whatever damaged bytes happen to cause
            pass
        raise Unreadable("malformed", "not Avro of its schema")

    return read


def container_records(file: IO[bytes]) -> Iterator[Record]:
    """The records of a container file. Raises UserError, as nothing marks the next record."""
    try:
        blocks, meter = fastavro.block_reader(file), _Meter()
        schema = _parse([blocks.metadata["avro.schema"]], meter, every_value=False)
        for block in blocks:
            source = block.bytes_  # type: ignore[attr-defined]
            for _ in range(block.num_records):
                start, value = source.tell(), meter.read(source, schema)["event"]
                yield Record(value, meter.members, meter.name_bytes + source.tell() - start)
    except Unreadable as error:
        raise UserError(f"a record in it is too large: {error.reason}") from None
    except Exception as error:
        raise UserError(f"not a whole Avro container file ({type(error).__name__})") from None


class _Meter:
    """Counts what one message expands to, and stops the reading at the limits."""

    __slots__ = "members", "name_bytes", "values"

    def __init__(self) -> None:
        self.values = 0  # that were metered
        self.members = 0  # of the records, arrays and maps among them
        self.name_bytes = 0  # the text that the schema has added

    def read(self, source: IO[bytes], schema: Any) -> Any:
        self.values = self.members = self.name_bytes = 0
        return fastavro.schemaless_reader(source, schema, handle_unicode_errors="replace")


def _on_value(value: Any, schema: Any, _: Any) -> Any:
    """Meter a value that fastavro has read, and convert it if it has a logical type."""
    meter, has_members, name_bytes, convert = schema[_METERED]
    meter.values += 1
    meter.members += len(value) if has_members else 0
    meter.name_bytes += name_bytes
    if meter.values + meter.members + meter.name_bytes > limits.VALUES_IN_MESSAGE:  # seldom
        limits.check_expansion(max(meter.values, meter.members), meter.name_bytes)
    if convert:
        # A value that Python cannot hold, such as a date past 9999, must not cost its event.
        with contextlib.suppress(ValueError, ArithmeticError, LookupError, TypeError):
            return convert(value)
    return value


# fastavro has one table for the process. Only keys of our own logical type are added to it.
LOGICAL_READERS.update({f"{kind}-{_METERED}": _on_value for kind in _TYPES})


def _parse(texts: list[str | bytes], meter: _Meter, *, every_value: bool) -> Any:
    """The last schema, which may use the names of the others, as a record with the one `event`."""
    named: dict[str, Any] = {}
    try:
        *references, schema = (_rewrite(json.loads(text), meter, every_value) for text in texts)
        for reference in references:
            fastavro.parse_schema(reference, named)
        # Only a parsed record keeps the named types. It is encoded as its one field.
        whole = {"type": "record", "name": "_Whole", "fields": [{"name": "event", "type": schema}]}
        return fastavro.parse_schema(whole, named)
    except Exception as error:
        raise UserError(f"not an Avro schema: {error}") from None


def _bare_record(whole: Any) -> Any:
    """If the `event` of a parsed schema is a plain record, a schema that gives it directly.

    The outermost record occurs once, and so needs no meter. Those inside it keep theirs.
    """
    event = whole["fields"][0]["type"]
    is_plain = isinstance(event, dict) and event["type"] == "record" and not event[_METERED][-1]
    return whole | {"fields": event["fields"]} if is_plain else None


def _rewrite(schema: Any, meter: _Meter, every_value: bool, *, is_item: bool = False) -> Any:
    """A schema with its meter, and with only what reading needs.

    Defaults, aliases and the like are left out, since registries accept some that fastavro refuses.
    """
    inner = functools.partial(_rewrite, meter=meter, every_value=every_value)
    if isinstance(schema, list):
        return list(map(inner, schema))
    schema = schema if isinstance(schema, dict) else {"type": schema}
    kind = "record" if schema["type"] == "error" else schema["type"]
    if kind not in _TYPES:
        return kind  # the name of a type
    kind = sys.intern(kind)  # fastavro compares it with each type's name, for each value
    kept = {key: schema[key] for key in ("name", "namespace", "size", "symbols") if key in schema}
    name_bytes = max(map(len, schema["symbols"]), default=0) if kind == "enum" else 0
    if kind == "record":
        kept["fields"] = [{"name": f["name"], "type": inner(f["type"])} for f in schema["fields"]]
        name_bytes = sum(len(field["name"]) for field in schema["fields"])
    elif key := _COLLECTIONS.get(kind):
        kept[key] = inner(schema[key], is_item=True)
    has_members, convert = kind in ("record", *_COLLECTIONS), _converter(schema)
    takes_no_bytes = (kind == "null" and is_item) or schema.get("size") == 0
    if every_value or has_members or convert or takes_no_bytes or name_bytes > _SHORT_SYMBOL:
        kept |= {"logicalType": _METERED, _METERED: (meter, has_members, name_bytes, convert)}
    return kept | {"type": kind} if kept else kind


def _converter(schema: dict[str, Any]) -> Callable[[Any], Any] | None:
    """What turns a value into that of its logical type, if that is not the value itself."""
    names = schema.get("name"), f"{schema.get('namespace')}.{schema.get('name')}"
    if VARIABLE_DECIMAL in (*names, schema.get("connect.name")):
        return lambda number: scaled(number["value"], number["scale"])
    logical = f"{schema['type']}-{schema.get('logicalType')}"
    if logical in ("bytes-decimal", "fixed-decimal"):
        return lambda digits: scaled(digits, schema.get("scale", 0))
    convert = None if logical == "string-uuid" else LOGICAL_READERS.get(logical)
    return (lambda value: _plain(convert(value, schema, None))) if convert else None


def _plain(value: Any) -> Any:
    """A moment as the text that JSON has for it. As msgpack it would be an extension type."""
    return msgspec.to_builtins(value) if type(value) is datetime else value
