"""The kernel that reads Avro and Protobuf gives just what their libraries give."""

import io
import json
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.decode import Decoder
from stream_iforest.decode.library_formats import decode_with
from stream_iforest.decode.msgpack.maps import Maps
from stream_iforest.decode.schemas import Schema
from stream_iforest.decode.schemas.proto_files import compile_registered
from stream_iforest.paths import leaves
from tests.support.decoding import assert_same_cells, everything, input_settings, messages, places
from tests.support.fuzzing import FUZZ_ROUNDS, mutated

HEADER = b"\0\0\0\0\x07"


def integers(bits, signed=True):
    return (
        st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        if signed
        else st.integers(0, 2**bits - 1)
    )


def record(name, fields):
    members = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


def logical(kind, meaning, **more):
    return {"type": kind, "logicalType": meaning, **more}


MOMENTS = st.datetimes(timezones=st.just(UTC))
POINTS = st.fixed_dictionaries({"x": st.floats(), "next": st.none()})
AVRO_FIELDS = {
    "t": (logical("long", "timestamp-micros"), MOMENTS),
    "millis": (logical("long", "timestamp-millis"), st.integers(-6 * 10**13, 25 * 10**13)),
    "local": (logical("long", "local-timestamp-millis"), st.integers(0, 10**13)),
    "day": (logical("int", "date"), st.dates()),
    "price": (
        logical("bytes", "decimal", precision=20, scale=3),
        st.decimals(-9999, 9999, places=3),
    ),
    "whole": (
        logical("fixed", "decimal", name="W", size=4, precision=9),
        st.integers(-999, 999).map(Decimal),
    ),
    "id": (logical("string", "uuid"), st.uuids().map(str).map(str.upper)),
    "a_name_of_more_than_sixteen_bytes": ("long", integers(64)),
    "either": (
        ["null", "boolean", "float", "string"],
        st.none() | st.booleans() | st.floats(width=32) | st.text(),
    ),
    "state": (
        {"type": "enum", "name": "State", "symbols": ["A", "B", "C"]},
        st.sampled_from("ABC"),
    ),
    "point": (record("shop.Point", {"x": "double", "next": ["null", "Point"]}), POINTS),
    "points": ({"type": "array", "items": "shop.Point"}, st.lists(POINTS, max_size=3)),
    "tags": (
        {"type": "map", "values": {"type": "array", "items": "int"}},
        st.dictionaries(st.text("ab"), st.lists(integers(32))),
    ),
    "raw": (["null", "bytes"], st.none()),
}
AVRO = record("Event", {name: kind for name, (kind, _) in AVRO_FIELDS.items()})
avro_events = st.fixed_dictionaries({name: values for name, (_, values) in AVRO_FIELDS.items()})

SCALARS = {"double": st.floats(), "float": st.floats(width=32), "bool": st.booleans()}
SCALARS |= {"string": st.text()}
for bits in (32, 64):
    SCALARS |= {f"{kind}{bits}": integers(bits) for kind in ("int", "sint", "sfixed")}
    SCALARS |= {f"{kind}{bits}": integers(bits, signed=False) for kind in ("uint", "fixed")}
PROTO = f"""syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Point {{ double x = 1; Point next = 2; }}
message Event {{
  enum State {{ A = 0; B = -5; }}
  optional int32 last = 5000;
  {" ".join(f"{kind} a_{kind} = {number};" for number, kind in enumerate(SCALARS, 1))}
  google.protobuf.Timestamp t = 20; google.protobuf.DoubleValue tip = 21; State state = 22;
  repeated sint32 packed = 23; repeated State loose = 24 [packed = false];
  repeated Point points = 25; map<string, int32> tags = 26; bytes raw = 27;
  oneof way {{ string word = 30; Point point = 31; }}
}}"""
EVENT = GetMessageClass(compile_registered(PROTO, {}).message_types_by_name["Event"])
STATES, INNER = st.sampled_from("AB"), st.fixed_dictionaries({}, optional={"x": st.floats()})
STAMPS = st.fixed_dictionaries(
    {
        "seconds": st.integers(-6 * 10**10, 25 * 10**10),
        "nanos": st.sampled_from([0, 7, 7000, 7_000_000]),
    }
)
proto_events = st.tuples(
    st.fixed_dictionaries(
        {},
        optional={f"a_{kind}": values for kind, values in SCALARS.items()}
        | {"last": integers(32), "t": STAMPS, "tip": st.just({}) | st.just({"value": 1.5})}
        | {"state": STATES, "packed": st.lists(integers(32)), "loose": st.lists(STATES)}
        | {"points": st.lists(INNER), "tags": st.dictionaries(st.text("ab"), integers(32))},
    ),
    st.fixed_dictionaries({"word": st.text()})
    | st.fixed_dictionaries({}, optional={"point": INNER}),
).map(lambda parts: parts[0] | parts[1])


def avro_bytes(event, schema=AVRO):
    fastavro.schemaless_writer(out := io.BytesIO(), schema, event)
    return out.getvalue()


def registered(kind, text):
    decoder = Decoder(input_settings(format=kind, time="t", registry={"url": "http://127.0.0.1"}))
    decoder.schemas.add(3, Schema("AVRO", '"long"', {}))
    decoder.schemas.add(7, Schema(kind.upper(), text, {}))
    return decoder


@pytest.fixture(scope="module")
def avro():
    return registered("avro", json.dumps(AVRO))


@pytest.fixture(scope="module")
def protobuf():
    return registered("protobuf", PROTO)


def checked(decoder, values):
    """The events, which are those that the library alone gives."""
    batch = messages(values, list(map(str, range(len(values)))))
    ours, expected = (
        decoder.decode(batch),
        decode_with(decoder.schemas.read, batch, decoder.settings, ()),
    )
    assert (places(ours), [*ours.refusals]) == (places(expected), [*expected.refusals])
    assert (everything(ours), ours.skipped) == (everything(expected), expected.skipped)
    assert list(map(ours.key, range(len(ours)))) == list(map(str, expected.offsets))
    paths = ("$key", *sorted({path for event in everything(ours)[:50] for path in leaves(event)}))
    assert_same_cells([*ours.cells(paths), ours.times], [*expected.cells(paths), expected.times])
    return ours


@given(st.lists(avro_events, max_size=3))
def test_the_usual_avro_needs_no_library(avro, events):
    assert isinstance(checked(avro, [HEADER + avro_bytes(event) for event in events]), Maps)


@given(st.lists(proto_events, max_size=3))
def test_the_usual_protobuf_needs_no_library(protobuf, events):
    values = [HEADER + b"\2\2" + EVENT(**event).SerializeToString() for event in events]
    assert isinstance(checked(protobuf, [*values, HEADER + b"\0"]), Maps)


def test_unusual_and_damaged_avro(avro, rng):
    moment, point = datetime(2027, 1, 2, 6, 31, 14, 5, UTC), {"x": 1.5, "next": None}
    values = [moment, 10**12, 0, 20_000, Decimal("-1.250"), Decimal(7), "A" * 32, -3, "ü", "C"]
    values += [point | {"next": point}, [point], {"a": [1, 2], "b": []}, None]
    usual = dict(zip(AVRO_FIELDS, values, strict=True))
    changes = [{}, {"raw": b"\xff"}, {"millis": 2**62}, {"price": Decimal("12345678901234567.891")}]
    changes += [{"either": True}, {"either": "x" * 9000}]
    samples = [HEADER + avro_bytes(usual | change) for change in changes]
    checked(avro, [*samples, None, b"", *mutated(rng, samples[:5], FUZZ_ROUNDS // 2)])


def test_unusual_and_damaged_protobuf(protobuf, rng):
    usual = {f"a_{kind}": 300 for kind in SCALARS} | {"a_bool": True, "a_string": "ü", "tip": 0}
    usual |= {"t": "2027-01-02T06:31:14.005Z", "packed": [-1, 2], "loose": ["B", "A"], "last": 0}
    usual |= {"points": [{"x": 1, "next": {}}], "tags": {"a": 1, "b": 0}, "word": "w"}
    events = [usual, {"raw": "AAE="}, {"state": 9}, {"point": {"x": 2}}, {"a_int32": -1}]
    bodies = [ParseDict(event, EVENT()).SerializeToString() for event in events]
    bodies += [bodies[0] + bodies[3], EVENT(word="w").SerializeToString() + bodies[3]]
    samples = [HEADER + b"\2\2" + body for body in bodies]
    checked(protobuf, [*samples, None, b"", *mutated(rng, samples, FUZZ_ROUNDS // 2)])


def test_a_huge_index_of_a_nested_type_is_refused(protobuf):
    [refusal] = protobuf.decode(messages([HEADER + b"\4\2" + b"\xfe" * 12 + b"\1"])).refusals
    assert refusal.reason == "the message names no type of its schema"


def test_plain_avro_that_starts_as_a_header_does(tmp_path, rng):
    schema = record("Row", {"a": ["null", "int"], **dict.fromkeys("bcdef", "int"), "s": "string"})
    (tmp_path / "row.avsc").write_text(json.dumps(schema))
    decoder = Decoder(input_settings(format="avro", schema_file=tmp_path / "row.avsc"))
    plain = avro_bytes({"a": None, "s": "text"} | dict.fromkeys("bcdef", 2), schema)
    assert isinstance(checked(decoder, [plain, HEADER + plain]), Maps)


def test_avro_blocks_that_state_their_size():
    decoder = registered(
        "avro", json.dumps(record("Row", {"a": {"type": "array", "items": "int"}}))
    )
    events = checked(decoder, [HEADER + bytes([3, 4, 2, 4, 2, 6, 0])])
    assert (type(events), everything(events)) == (Maps, [{"a": [1, 2, 3]}])


def test_types_that_all_hold_each_other_take_few_steps():
    members = " ".join(f"T{number} f{number} = {number};" for number in range(1, 13))
    types = " ".join(f"message T{number} {{ {members} }}" for number in range(1, 13))
    events = checked(registered("protobuf", f'syntax = "proto3"; {types}'), [HEADER + b"\0\x62\0"])
    assert everything(events)[0]["f12"] == {f"f{number}": None for number in range(1, 13)}
