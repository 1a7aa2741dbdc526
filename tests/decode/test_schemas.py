"""Bytes made by confluent-kafka's own serializers, against a real registry and a stand-in."""

import asyncio
import io
import json
import ssl
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import fastavro
import numpy as np
import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

from stream_iforest.decode import Decoder, library_formats
from stream_iforest.decode.library_formats import decode_with
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.msgpack.maps import Maps
from stream_iforest.decode.schemas.avro import avro_reader
from stream_iforest.decode.schemas.proto_files import compile_local
from stream_iforest.errors import ServiceError, UserError
from stream_iforest.kafka.registry import fetch_schemas
from stream_iforest.paths import leaves
from tests.support.certificates import issue
from tests.support.decoding import (
    assert_cells,
    assert_same_cells,
    decode,
    everything,
    input_settings,
    messages,
    places,
)
from tests.support.fuzzing import FUZZ_ROUNDS, assert_damage_is_contained, mutated
from tests.support.parts import free_port
from tests.support.registry import Registry, real_registry

CONTEXT = SerializationContext("payments", MessageField.VALUE)
BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
MOMENT = datetime(2027, 1, 2, 6, 31, 14, 123000, UTC)


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


SIMPLE = record("Simple", a="long")
CARD = record("shop.Card", country={"type": "enum", "name": "Country", "symbols": ["DE", "US"]})
PAYMENT = record(
    "Payment",
    a=["null", "double", "string"],
    card=["null", "shop.Card"],
    price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    t={"type": "long", "logicalType": "timestamp-millis"},
    id={"type": "string", "logicalType": "uuid"},
    tags={"type": "map", "values": {"type": "array", "items": "int"}},
)
CARD_PROTO = 'syntax = "proto3"; package shop; message Card { string country = 1; }'
PAYMENT_PROTO = """syntax = "proto3";
import "shop/card.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
import "confluent/type/decimal.proto";
message Payment {
  enum State { OPEN = 0; PAID = 1; }
  double a = 1; optional int64 coupon = 2; State state = 3; shop.Card card = 4;
  google.protobuf.Timestamp t = 5; google.protobuf.Int32Value tip = 6; repeated sint32 steps = 7;
  map<string, State> parts = 8; confluent.type.Decimal price = 9; google.type.Date due = 10;
}
message Other { message Skipped {} message Inner { uint64 a = 1; } }
"""
FULL = {
    "a": 1.5,
    "coupon": 0,
    "state": "PAID",
    "card": {"country": "DE"},
    "t": "2027-01-02T06:31:14.123Z",
}
FULL |= {
    "tip": 0,
    "steps": [-1, 2],
    "parts": {"x": "PAID"},
    "due": {"year": 2027, "month": 1, "day": 2},
}
UNSET = dict.fromkeys(["coupon", "card", "t", "tip", "price", "due"])
UNSET |= {"a": 0, "state": "OPEN", "steps": [], "parts": {}}


@pytest.fixture
def registry():
    with Registry() as registry:
        registry.client = SchemaRegistryClient({"url": registry.url})
        yield registry


@pytest.fixture(scope="module")
def apicurio():
    with real_registry() as url:
        yield SimpleNamespace(url=url, client=SchemaRegistryClient({"url": url}))


@pytest.fixture(params=["registry", pytest.param("apicurio", marks=pytest.mark.registry)])
def any_registry(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def protos(tmp_path_factory):
    """The path of a .proto file, and its classes for payments and for a nested message."""
    folder = tmp_path_factory.mktemp("protos")
    (folder / "shop").mkdir()
    (folder / "shop/card.proto").write_text(CARD_PROTO)
    (folder / "shop/payment.proto").write_text(PAYMENT_PROTO)
    pool = compile_local(folder / "shop/payment.proto").pool
    classes = (
        GetMessageClass(pool.FindMessageTypeByName(name)) for name in ("Payment", "Other.Inner")
    )
    return folder / "shop/payment.proto", *classes


def decoder_for(url, kind="avro", time=None, **login):
    return Decoder(input_settings(format=kind, time=time, registry={"url": url, **login}))


def fetched(decoder, values):
    asyncio.run(fetch_schemas(decoder, messages(values)))
    return decoder.decode(messages(values))


def avro_payment(registry, **changes):
    registry.client.register_schema("shop/card", Schema(json.dumps(CARD), "AVRO"))
    schema = Schema(json.dumps(PAYMENT), "AVRO", [SchemaReference("shop.Card", "shop/card", 1)])
    row = {"a": 1.5, "card": {"country": "DE"}, "price": Decimal("12.50"), "t": MOMENT}
    row |= {"id": uuid.UUID(int=1), "tags": {"x": [1]}} | changes
    return AvroSerializer(registry.client, schema, conf=BY_TOPIC)(row, CONTEXT)


def simple(registry):
    return registry.register("simple", schema=json.dumps(SIMPLE))["id"].to_bytes(5) + b"\x0e"


def test_avro_with_references_unions_and_logical_types(any_registry):
    registry = any_registry
    values = [avro_payment(registry), avro_payment(registry, a="2", card=None, t=2**62)]
    events = fetched(decoder_for(registry.url, time="t"), values)
    assert everything(events)[0] == {
        "a": 1.5,
        "card": {"country": "DE"},
        "price": 12.5,
        "t": "2027-01-02T06:31:14.123000Z",
        "id": str(uuid.UUID(int=1)),
        "tags": {"x": [1]},
    }
    assert events.times[0] == MOMENT.timestamp()
    assert_cells(events.cells(("a", "card.country", "price")), [[1.5, "DE", 12.5], [2, None, 12.5]])


def test_each_version_of_a_schema_is_fetched_once(registry):
    newer = record("Simple", b="string", a="double")
    old, new = (
        AvroSerializer(registry.client, json.dumps(each), conf=BY_TOPIC) for each in (SIMPLE, newer)
    )
    values = [old({"a": 1}, CONTEXT), new({"b": "x", "a": 2.5}, CONTEXT), None] * 2
    registry.requests.clear()
    decoder = decoder_for(registry.url)
    for _ in range(2):
        assert everything(fetched(decoder, values)) == [{"a": 1}, {"b": "x", "a": 2.5}] * 2
    assert registry.requests == ["/schemas/ids/1", "/schemas/ids/2"]


def test_a_union_of_references_as_the_whole_schema(registry):
    registry.register("card", schema=json.dumps(CARD))
    registry.register("simple", schema=json.dumps(SIMPLE))
    references = [{"name": name, "subject": name, "version": 1} for name in ("card", "simple")]
    header = registry.register("all", schema='["shop.Card", "Simple"]', references=references)[
        "id"
    ].to_bytes(5)
    events = fetched(decoder_for(registry.url), [header + b"\x00\x02", header + b"\x02\x0e"])
    assert everything(events) == [{"country": "US"}, {"a": 7}]


def test_protobuf_with_references_defaults_and_nested_types(any_registry, protos):
    registry, (_, payment, inner) = any_registry, protos
    full = ParseDict(FULL | {"price": {"value": "BOI=", "scale": 2}}, payment())
    rows = [full, payment(), inner(a=2**64 - 1)]
    values = [
        ProtobufSerializer(type(row), registry.client, BY_TOPIC)(row, CONTEXT) for row in rows
    ]
    events = fetched(decoder_for(registry.url, "protobuf", time="t"), values)
    assert everything(events) == [FULL | {"price": 12.5}, UNSET, {"a": 2**64 - 1}]
    assert events.times[0] == MOMENT.timestamp()


def test_a_huge_index_of_a_nested_type_is_refused(protos):
    value = b"\0\0\0\0\1\4\2" + b"\xfe" * 12 + b"\1"
    events = decode([value], format="protobuf", schema_file=protos[0], message="Payment")
    assert [refusal.cause for refusal in events.refusals] == ["malformed"]


def test_an_avro_uuid_stays_as_it_was_written():
    read = avro_reader('{"type": "string", "logicalType": "uuid"}', [])
    assert read(b"\x40" + b"A" * 32) == "A" * 32


def test_protobuf_that_the_registry_gives_as_text(any_registry, protos):
    client, references = any_registry.client, [SchemaReference("shop/card.proto", "card", 1)]
    client.register_schema("card", Schema(CARD_PROTO, "PROTOBUF"))
    schema_id = client.register_schema("p", Schema(PAYMENT_PROTO, "PROTOBUF", references))
    value = schema_id.to_bytes(5) + b"\0" + ParseDict(FULL, protos[1]()).SerializeToString()
    events = fetched(decoder_for(any_registry.url, "protobuf"), [value, b"\0\0\0\1\0\0"])
    assert everything(events) == [FULL | {"price": None}]
    assert [refusal.cause for refusal in events.refusals] == ["unknown_schema"]


def test_a_registry_without_guids_gives_rejects_for_them(any_registry):
    [refusal] = fetched(decoder_for(any_registry.url), [b"\1" + b"\xff" * 16 + b"\x0e"]).refusals
    assert refusal.cause == "unknown_schema"


def test_json_schema_needs_no_registry(registry):
    schema = json.dumps({"title": "Simple", "type": "object"})
    value = JSONSerializer(schema, registry.client, conf=BY_TOPIC)({"a": 1}, CONTEXT)
    assert everything(decode([value])) == [{"a": 1}]


def test_a_local_avro_schema_reads_plain_and_framed_messages(tmp_path):
    schema, plain = record("Wide", **dict.fromkeys("abcdef", "int")), io.BytesIO()
    (tmp_path / "wide.avsc").write_text(json.dumps(schema))
    fastavro.schemaless_writer(plain, schema, dict.fromkeys("abcde", 0) | {"f": 7})
    values = [plain.getvalue(), b"\0\0\0\0\1" + plain.getvalue()]
    events = decode(values, format="avro", schema_file=tmp_path / "wide.avsc")
    assert_cells(events.cells(("a", "f")), [[0, 7], [0, 7]])


def test_a_local_proto_file_reads_plain_and_framed_messages(protos):
    path, payment, _ = protos
    plain = payment(a=2.5).SerializeToString()
    values = [
        plain,
        b"\0\0\0\0\1\0" + plain,
        b"",
        None,
        payment(a=float("inf")).SerializeToString(),
    ]
    events = decode(values, format="protobuf", schema_file=path, message="Payment")
    assert_cells(events.cells(("a",)), [[2.5], [2.5], [0], ["inf"]])
    assert "input.message" in decode(values, format="protobuf", schema_file=path).refusals[0].reason


@pytest.mark.parametrize(
    ("kind", "name", "text", "complaint"),
    [
        ("avro", None, None, "needs input.registry.url or input.schema_file"),
        ("avro", "gone.avsc", None, "No such file"),
        ("avro", "bad.avsc", '{"type": "recrod"}', "not an Avro schema"),
        ("protobuf", "bad.proto", "message {", "not a Protobuf schema: .*1:9"),
        ("protobuf", "bad.desc", "text", "neither a .proto file nor a descriptor set"),
    ],
)
def test_a_bad_schema_file_is_named(tmp_path, kind, name, text, complaint):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=complaint):
        Decoder(input_settings(format=kind, schema_file=name and tmp_path / name))


def test_only_an_id_that_the_registry_denies_is_rejected(registry):
    good = simple(registry)
    events = fetched(
        decoder_for(registry.url), [b"\0\0\0\0\x09\x0e", b'{"a": 1}', good + b"\x01", good]
    )
    assert [refusal.cause for refusal in events.refusals] == [
        "unknown_schema",
        "malformed",
        "malformed",
    ]
    assert everything(events) == [{"a": 7}]


@pytest.mark.parametrize(
    "failure", [(500, {"error_code": 50001}), (404, "a proxy's page"), (429, {}), (200, [])]
)
def test_an_outage_rejects_nothing_and_the_next_try_works(registry, failure):
    decoder, registry.failure = decoder_for(registry.url), failure
    with pytest.raises(ServiceError, match="Schema Registry"):
        fetched(decoder, [simple(registry)])
    registry.failure = None
    assert everything(fetched(decoder, [simple(registry)])) == [{"a": 7}]


def test_an_unreachable_registry_is_named_without_its_password():
    with pytest.raises(ServiceError, match="cannot reach") as caught:
        fetched(decoder_for(f"http://me:hunter2@127.0.0.1:{free_port()}"), [b"\0\0\0\0\1"])
    assert "hunter2" not in str(caught.value)


def test_a_login_over_mutual_tls(tmp_path):
    authority = issue(tmp_path, "ca")
    for name in ("server", "client"):
        issue(tmp_path, name, authority)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.crt")
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as a real registry, which is Java, has it
    (tmp_path / "password").write_text("hünter:2\n", encoding="utf-8")
    login = {
        "username": "me",
        "password_file": "password",
        "ca_file": "ca.crt",
        "cert_file": "client.crt",
        "key_file": "client.key",
    }
    login |= {key: tmp_path / name for key, name in login.items() if key.endswith("file")}
    with Registry("me:hünter:2", tls) as registry:
        assert everything(fetched(decoder_for(registry.url, **login), [simple(registry)])) == [
            {"a": 7}
        ]
        for change, complaint in [
            ({"username": "you"}, "refused the login"),
            ({"ca_file": None}, "certificate"),
        ]:
            with pytest.raises(ServiceError, match=complaint):
                fetched(decoder_for(registry.url, **login | change), [simple(registry)])


def test_a_reference_cannot_name_a_file_elsewhere(registry, tmp_path):
    registry.register("card", schema=CARD_PROTO, schemaType="PROTOBUF")
    references = [{"name": str(tmp_path / "card.proto"), "subject": "card", "version": 1}]
    registry.register("p", schema=PAYMENT_PROTO, schemaType="PROTOBUF", references=references)
    [refusal] = fetched(decoder_for(registry.url, "protobuf"), [b"\0\0\0\0\2\0"]).refusals
    assert "not a relative path" in refusal.reason
    assert not list(tmp_path.iterdir())


def test_avro_that_nests_without_end_is_refused(tmp_path):
    (tmp_path / "s.avsc").write_text(json.dumps(record("Chain", next=["null", "Chain"])))
    values = [b"\x02" * depth + b"\x00" for depth in (1, 40, 1_000_000)]
    events = decode(values, format="avro", schema_file=tmp_path / "s.avsc")
    assert (everything(events), len(events.refusals)) == ([{"next": {"next": None}}], 2)


def test_damaged_messages_harm_no_neighbour(registry, protos, rng):
    row = ParseDict(FULL | {"price": {"value": "BOI=", "scale": 2}}, protos[1]())
    for good in (
        avro_payment(registry),
        ProtobufSerializer(protos[1], registry.client, BY_TOPIC)(row, CONTEXT),
    ):
        decoder = decoder_for(registry.url, time="t")
        fetched(decoder, [good])
        assert_damage_is_contained(decoder, good, list(mutated(rng, [good], FUZZ_ROUNDS // 4)))


def test_the_size_check_refuses_no_protobuf_that_parses(protos, rng, monkeypatch):
    good = ParseDict(FULL, protos[1]()).SerializeToString()
    values = [good, *mutated(rng, [good], FUZZ_ROUNDS // 10)]
    settings = {"format": "protobuf", "schema_file": protos[0], "message": "Payment"}
    unchecked = decode(values, **settings)
    monkeypatch.setattr("stream_iforest.decode.schemas.protobuf.safe_size", lambda _: 0)
    checked = decode(values, **settings)
    assert (everything(checked), checked.refusals) == (everything(unchecked), unchecked.refusals)


def test_a_damaged_count_of_nulls_is_refused_at_once():
    read = avro_reader('{"type": "array", "items": "null"}', [])
    assert read(b"\x04\x00") == [None, None]
    with pytest.raises(Unreadable):
        read(b"\xfe\xff\xff\xff\xff\xff\xff\x7f")


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
@pytest.mark.parametrize("chunk_bytes", [2**25, 20_000])
def test_records_through_msgpack_equal_those_through_json(
    registry, protos, rng, monkeypatch, kind, chunk_bytes
):
    numbers = [1.5, -0.0, 1e16, 2.0**53 + 2, float("nan"), float("inf")]
    if kind == "avro":
        good = [avro_payment(registry, a=a) for a in [*numbers, None, "2", 'é "\n', "NA"]]
        good.append(avro_payment(registry, t=2**62, tags={"a.b": [], "op": [-1]}))
    else:
        rows = [ParseDict(FULL, protos[1]()) for _ in numbers]
        for row, a in zip(rows, numbers, strict=True):
            row.a, row.coupon = a, 2**63 - 1
        serialize = ProtobufSerializer(protos[1], registry.client, BY_TOPIC)
        good = [serialize(row, CONTEXT) for row in rows]
    decoder = decoder_for(registry.url, time="t")
    fetched(decoder, good)
    values = [*good, None, b"", *mutated(rng, good, 1000), *good]
    ids = [value[:5] if value and at % 3 == 0 else None for at, value in enumerate(values)]
    values = [value[5:] if header else value for value, header in zip(values, ids, strict=True)]
    batch = messages(values, [f"key {at}" for at in range(len(values))], schema_ids=ids)
    paths = (*leaves(everything(decoder.decode(batch[:1]))[0]), "card", "absent", "$key")
    assert type(decoder.decode(messages(good * 3), paths)) is Maps

    plain = decode_with(decoder.schemas.reader(), batch, decoder.settings, paths)
    monkeypatch.setattr(library_formats, "CHUNK_BYTES", chunk_bytes)
    quick = decoder.decode(batch, paths)
    assert_same_cells(quick.cells(paths), plain.cells(paths))
    assert json.dumps(everything(quick)) == json.dumps(everything(plain))
    np.testing.assert_array_equal(quick.times, plain.times)
    assert (places(quick), quick.refusals) == (places(plain), plain.refusals)
    assert (quick.skipped, quick.key(3)) == (plain.skipped, "key 3")


def test_a_record_that_holds_itself_is_metered():
    schema = record("Tree", **{"k" * 200_000: {"type": "array", "items": "Tree"}})
    with pytest.raises(Unreadable, match="as JSON"):
        avro_reader(json.dumps(schema), [])(b"\xd0\x0f" + b"\0" * 1001)
