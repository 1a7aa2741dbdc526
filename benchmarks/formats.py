"""Flat events of numbers as messages in each format, with the format's own fastest reader."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import fastavro
import msgspec
from google.protobuf.message_factory import GetMessageClass

from stream_iforest.decode.schemas.proto_files import compile_registered

Event = dict[str, Any]


class Codec(NamedTuple):
    settings: dict[str, str]  # ours, under `input`
    encode: Callable[[Event], bytes]
    library: str
    decode: Callable[[bytes], Any]  # to an object with a value for each field


def avro_schema(sample: Event) -> dict[str, Any]:
    types = {int: "long", float: "double"}
    fields = [{"name": name, "type": types[type(value)]} for name, value in sample.items()]
    return {"type": "record", "name": "Event", "fields": fields}


def struct_like(sample: Event) -> type:
    """The type that msgspec reads fastest."""
    members = [
        (name, struct_like(value) if isinstance(value, dict) else type(value) | None)
        for name, value in sample.items()
    ]
    return msgspec.defstruct("Event", members, gc=False)


def _json(sample: Event, folder: Path) -> Codec:
    decode = msgspec.json.Decoder(struct_like(sample)).decode
    return Codec({"format": "json"}, msgspec.json.encode, "msgspec", decode)


def _msgpack(sample: Event, folder: Path) -> Codec:
    decode = msgspec.msgpack.Decoder(struct_like(sample)).decode
    return Codec({"format": "msgpack"}, msgspec.msgpack.encode, "msgspec", decode)


def _avro(sample: Event, folder: Path) -> Codec:
    (path := folder / "event.avsc").write_text(json.dumps(avro_schema(sample)))
    schema = fastavro.parse_schema(avro_schema(sample))

    def encode(event: Event) -> bytes:
        fastavro.schemaless_writer(message := io.BytesIO(), schema, event)
        return message.getvalue()

    def decode(message: bytes) -> Any:
        return fastavro.schemaless_reader(io.BytesIO(message), schema, None)

    return Codec({"format": "avro", "schema_file": str(path)}, encode, "fastavro", decode)


def _protobuf(sample: Event, folder: Path) -> Codec:
    types = {int: "int64", float: "double"}
    members = (f"{types[type(sample[name])]} {name} = {n};" for n, name in enumerate(sample, 1))
    text = f'syntax = "proto3"; message Event {{ {" ".join(members)} }}'
    (path := folder / "event.proto").write_text(text)
    event = GetMessageClass(compile_registered(text, {}).message_types_by_name["Event"])
    return Codec(
        {"format": "protobuf", "schema_file": str(path)},
        lambda values: event(**values).SerializeToString(),
        "protobuf",
        event.FromString,
    )


# Each takes a sample event, and a folder for its schema file.
CODECS = {"JSON": _json, "msgpack": _msgpack, "Avro": _avro, "Protobuf": _protobuf}
