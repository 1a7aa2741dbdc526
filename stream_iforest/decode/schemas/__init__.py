"""Messages that need a schema: in Confluent's wire format, or plain under a local schema file.

The wire format is a zero byte, the schema's id in four bytes, and then the encoded event.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.json.framing import WIRE_HEADER
from stream_iforest.decode.library_formats import Reader
from stream_iforest.decode.limits import Unreadable
from stream_iforest.errors import UserError
from stream_iforest.records import Messages
from stream_iforest.settings.input import InputSettings


class Schema(NamedTuple):
    """As a registry gives it. Each of `references` comes after those that it needs."""

    kind: str
    text: str
    references: dict[str, str]


class Schemas:
    def __init__(self, settings: InputSettings) -> None:
        self._readers: dict[bytes, Reader] = {}  # by header
        self._local = _local_reader(settings) if settings.schema_file else None
        if not self._local and not settings.registry.url:
            raise UserError(
                f"input.format is {settings.format}, which needs input.registry.url"
                " or input.schema_file"
            )

    def missing(self, messages: Messages) -> list[int]:
        """The ids of the schemas that `add` has yet to be given."""
        if self._local:
            return []
        starts, ends = messages.values.T
        starts = starts[(starts >= 0) & (ends - starts >= WIRE_HEADER)]
        headers = messages.buffer[starts[:, None] + np.arange(WIRE_HEADER)]
        ids = np.ascontiguousarray(headers[headers[:, 0] == 0, 1:]).view(">u4")
        return [each for each in np.unique(ids).tolist() if _header(each) not in self._readers]

    def add(self, schema_id: int, schema: Schema) -> None:
        """Raises UserError for a schema that cannot be used."""
        self._readers[_header(schema_id)] = _reader(schema)

    def read(self, message: bytes) -> Any:
        if reader := self._readers.get(message[:WIRE_HEADER]):
            return reader(message[WIRE_HEADER:])
        if self._local:
            return self._local(message)
        if not message:
            raise Unreadable(*limits.EMPTY)
        if message[0] or len(message) < WIRE_HEADER:
            raise Unreadable("malformed", "the message does not start with a schema id")
        raise Unreadable("unknown_schema", "the registry has no schema with the message's id")


def _header(schema_id: int) -> bytes:
    return schema_id.to_bytes(WIRE_HEADER)


def _reader(schema: Schema) -> Reader:
    if schema.kind == "AVRO":
        from stream_iforest.decode.schemas.avro import avro_reader

        return avro_reader(schema.text, list(schema.references.values()))
    if schema.kind == "PROTOBUF":
        from stream_iforest.decode.schemas.proto_files import compile_registered
        from stream_iforest.decode.schemas.protobuf import indexed_reader

        return indexed_reader(compile_registered(schema.text, schema.references))
    return _refuse_json


def _refuse_json(_: bytes) -> Any:
    raise Unreadable("malformed", "the message's schema is for JSON; set input.format to json")


def _local_reader(settings: InputSettings) -> Reader:
    """Takes messages with or without the wire format's header."""
    path = Path(settings.schema_file or "")
    try:
        data = path.read_bytes()
        if settings.format == "avro":
            from stream_iforest.decode.schemas.avro import avro_reader

            plain = framed = avro_reader(data, [])
        else:
            from stream_iforest.decode.schemas.proto_files import compile_local
            from stream_iforest.decode.schemas.protobuf import indexed_reader, named_reader

            file = compile_local(path)
            plain, framed = named_reader(file, settings.message), indexed_reader(file)
    except (OSError, UserError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"input.schema_file {path}: {cause}") from None

    def read(message: bytes) -> Any:
        # Plain Avro can start with a zero too, but then it does not end where it should.
        if message.startswith(b"\0") and len(message) >= WIRE_HEADER:
            try:
                return framed(message[WIRE_HEADER:])
            except Unreadable:
                pass
        return plain(message)

    return read
