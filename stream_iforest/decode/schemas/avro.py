"""Avro events, read with the schema that wrote them."""

import io
import json
from typing import Any

import fastavro

from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.schemas.codec import Codec
from stream_iforest.decode.schemas.transcode.avro import avro_steps
from stream_iforest.errors import UserError

_MALFORMED = "malformed", "not Avro of its schema"


def avro_codec(text: str | bytes, references: list[str]) -> Codec:
    schema = AvroSchema(text, references)
    return Codec(schema.read, [schema.steps])


class AvroSchema:
    def __init__(self, text: str | bytes, references: list[str]) -> None:
        texts, named = [*references, text], dict[str, Any]()
        try:
            self._schemas = _parse(texts, _usual, named), _parse(texts, _without_times, {})
        except Exception as error:
            raise UserError(f"not an Avro schema: {error}") from None
        self.steps = avro_steps(self._schemas[0]["fields"][0]["type"], named)

    def read(self, message: bytes) -> Any:
        source = io.BytesIO(message)
        event = self.read_next(source)
        if source.tell() != len(message):
            raise Unreadable(*_MALFORMED)
        return event

    def read_next(self, source: io.BytesIO) -> Any:
        start = source.tell()
        for schema in self._schemas:
            try:
                whole: Any = fastavro.schemaless_reader(
                    source, schema, handle_unicode_errors="replace"
                )
                return whole["event"]
            except Exception:  # fastavro lets out whatever damaged bytes happen to cause
                source.seek(start)
        raise Unreadable(*_MALFORMED)


def _parse(texts: list[str | bytes], hook: Any, named: dict[str, Any]) -> Any:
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
    return _usual(schema)


def _usual(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.get("logicalType") == "uuid" and schema.get("type") == "string":
        return {"type": "string"}  # it stays as it was written
    # Nulls take no bytes, so a damaged count of them would never end. Such arrays come empty.
    return schema | {"items": "boolean"} if schema.get("items") == "null" else schema
