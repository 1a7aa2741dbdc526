"""Avro events, read with the schema that wrote them."""

import io
import json
from typing import Any

import fastavro

from stream_iforest.decode.library_formats import Reader
from stream_iforest.decode.limits import Unreadable
from stream_iforest.errors import UserError


def avro_reader(text: str | bytes, references: list[str]) -> Reader:
    try:
        schemas = [_parse([*references, text], hook) for hook in (_bounded, _without_times)]
    except Exception as error:
        raise UserError(f"not an Avro schema: {error}") from None

    def read(message: bytes) -> Any:
        for schema in schemas:
            source = io.BytesIO(message)
            try:
                event: Any = fastavro.schemaless_reader(
                    source, schema, handle_unicode_errors="replace"
                )
            except Exception:  # fastavro lets out whatever damaged bytes happen to cause
                continue
            if source.tell() == len(message):
                return event["event"]
        raise Unreadable("malformed", "not Avro of its schema")

    return read


def _parse(texts: list[str | bytes], hook: Any) -> Any:
    named: dict[str, Any] = {}
    *references, schema = (json.loads(text, object_hook=hook) for text in texts)
    for reference in references:
        fastavro.parse_schema(reference, named)
    # Only a parsed record keeps the named types. A record of one field is encoded as that field.
    whole = {"type": "record", "name": "_Whole", "fields": [{"name": "event", "type": schema}]}
    return fastavro.parse_schema(whole, named)


def _without_times(schema: dict[str, Any]) -> dict[str, Any]:
    """A second try keeps the event in which one date is past the year 9999."""
    if schema.get("logicalType") != "decimal":
        schema.pop("logicalType", None)
    return _bounded(schema)


def _bounded(schema: dict[str, Any]) -> dict[str, Any]:
    """Nulls take no bytes, so a damaged count of them would never end. Such arrays come empty."""
    return schema | {"items": "boolean"} if schema.get("items") == "null" else schema
