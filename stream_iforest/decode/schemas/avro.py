"""Avro events, read with the schema that wrote them."""

import functools
import io
import json
from collections.abc import Callable, Iterator
from typing import IO, Any

import fastavro
from fastavro.read import LOGICAL_READERS

from stream_iforest.decode.library_formats import Reader
from stream_iforest.decode.limits import Unreadable
from stream_iforest.errors import UserError


def _or_as_written(convert: Callable[..., Any], value: Any, *schemas: Any) -> Any:
    """A value that Python cannot hold, such as a date past 9999, must not cost its event."""
    try:
        return convert(value, *schemas)
    except (ValueError, OverflowError):
        return value


del LOGICAL_READERS["string-uuid"]  # text stays as it was written
for _name, _convert in LOGICAL_READERS.items():
    LOGICAL_READERS[_name] = functools.partial(_or_as_written, _convert)


def container_records(file: IO[bytes]) -> Iterator[Any]:
    try:
        yield from fastavro.reader(file, handle_unicode_errors="replace")
    except Exception as error:  # fastavro lets out whatever damaged bytes happen to cause
        raise UserError(f"not a whole Avro container file ({type(error).__name__})") from None


def avro_reader(text: str | bytes, references: list[str]) -> Reader:
    try:
        schema = _parse([*references, text])
    except Exception as error:
        raise UserError(f"not an Avro schema: {error}") from None

    def read(message: bytes) -> Any:
        source = io.BytesIO(message)
        try:
            whole: Any = fastavro.schemaless_reader(source, schema, handle_unicode_errors="replace")
            if source.tell() == len(message):
                return whole["event"]
        except Exception:
            pass
        raise Unreadable("malformed", "not Avro of its schema")

    return read


def _parse(texts: list[str | bytes]) -> Any:
    named: dict[str, Any] = {}
    *references, schema = (json.loads(text, object_hook=_bounded) for text in texts)
    for reference in references:
        fastavro.parse_schema(reference, named)
    # Only a parsed record keeps the named types. A record of one field is encoded as that field.
    whole = {"type": "record", "name": "_Whole", "fields": [{"name": "event", "type": schema}]}
    return fastavro.parse_schema(whole, named)


def _bounded(schema: dict[str, Any]) -> dict[str, Any]:
    """Nulls take no bytes, so a damaged count of them would never end. Such arrays come empty."""
    return schema | {"items": "boolean"} if schema.get("items") == "null" else schema
