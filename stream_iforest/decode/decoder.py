"""Messages to events. Schemas are handed in beforehand, so decoding does no I/O."""

from functools import partial

import numpy as np

from stream_iforest.decode.columns import packed, read_only
from stream_iforest.decode.json.events import JsonEvents
from stream_iforest.decode.library_formats import decode_records
from stream_iforest.decode.merged import merged, take_messages
from stream_iforest.decode.msgpack.events import decode_msgpack
from stream_iforest.decode.payload import json_payloads
from stream_iforest.decode.python import unkeyed
from stream_iforest.decode.refining import refined
from stream_iforest.decode.schemas import Schemas
from stream_iforest.decode.telemetry import TIME
from stream_iforest.decode.telemetry.formats import FORMATS, decode_telemetry
from stream_iforest.decode.telemetry.otlp_json import find_requests
from stream_iforest.paths import KAFKA_KEY
from stream_iforest.records import Events, Messages
from stream_iforest.settings.input import InputSettings


class Decoder:
    """Decodes one format. `schemas` is None unless that is Avro or Protobuf."""

    def __init__(self, settings: InputSettings) -> None:
        self.settings = settings
        self.schemas = Schemas(settings) if settings.format in ("avro", "protobuf") else None

    def decode(self, messages: Messages, paths: tuple[str, ...] = ()) -> Events:
        """The events and refusals of `messages`. `paths` is a hint, to be read in the same pass."""
        settings = self.settings
        return refined(
            partial(self._decode, messages), settings, paths, opened=settings.format == "json"
        )

    def _decode(self, messages: Messages, paths: tuple[str, ...]) -> Events:
        settings = self.settings
        if self.schemas:
            return decode_records(self.schemas.reader(), messages, settings, paths)
        if settings.format == "msgpack":
            return decode_msgpack(messages, settings, paths)
        if settings.format in FORMATS:
            return decode_telemetry(messages, settings, paths)
        if settings.payload:
            return json_payloads(messages, settings, paths)
        buffer, spans = read_only(messages.buffer), np.ascontiguousarray(messages.values)
        is_otlp, some = find_requests(buffer, spans)
        if not some:
            return JsonEvents(messages, buffer, spans, settings, paths)
        requests, rest = (take_messages(messages, np.flatnonzero(at)) for at in (is_otlp, ~is_otlp))
        flattened = decode_telemetry(requests, settings, paths)
        return merged([flattened, JsonEvents(rest, buffer, rest.values, settings, paths)])


def compile_kernels(settings: InputSettings) -> None:
    """Load or compile the kernels that decoding with these settings will call."""
    messages = unkeyed(*packed([b"[1]"]), 0)
    if settings.format != "msgpack":
        Decoder(InputSettings(time=TIME)).decode(messages).cells((KAFKA_KEY,))
    if settings.format in ("msgpack", "avro", "protobuf"):
        Decoder(InputSettings(format="msgpack", time=TIME)).decode(messages).cells((KAFKA_KEY,))
    if settings.format == "influx":
        decode_telemetry(messages, settings, ())
