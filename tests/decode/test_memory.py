"""Small messages that stand for much: what the limits admit takes little memory."""

import contextlib
import io
import json
import tracemalloc

import fastavro
import msgpack
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_iforest.decode import Decoder, as_events, columns, library_formats, limits
from stream_iforest.errors import UserError
from stream_iforest.offline.files import EventSource
from stream_iforest.paths import leaves
from tests.support.decoding import (
    assert_same_cells,
    decode,
    everything,
    input_settings,
    messages,
    places,
)

WIDE = tuple(f"f{number}" for number in range(300))
LONG = "k" * 200_000


@contextlib.contextmanager
def at_most(megabytes):
    """Of Python's and numpy's memory."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


def read(kind, rows, paths=()):
    if kind == "python":
        return as_events(rows, input_settings(), paths)
    return decode(
        list(map(json.dumps if kind == "json" else msgpack.packb, rows)), paths, format=kind
    )


def reasons(events):
    return [(refusal.cause, refusal.reason) for refusal in events.refusals]


def record(name, **fields):
    fields = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def array(items):
    return {"type": "array", "items": items}


def avro_decoder(folder, schema):
    (folder / "s.avsc").write_text(json.dumps(schema))
    return Decoder(input_settings(format="avro", schema_file=folder / "s.avsc"))


def avro_bytes(schema, value):
    fastavro.schemaless_writer(message := io.BytesIO(), schema, value)
    return message.getvalue()


def varint(number):
    return avro_bytes("long", number // 2 if number % 2 == 0 else -(number + 1) // 2)


@pytest.mark.parametrize("kind", ["json", "msgpack", "python"])
def test_paths_are_limited_by_their_total_length(kind):
    deep = [0] * 9000
    for _ in range(30):
        deep = {"k" * 50: deep}
    many = {f"{number}{'k' * 2000}": [0] * 90 for number in range(100)}
    # One key, and the paths `key.0` to `key.9` below it, are exactly the limit with the last key.
    key = "k" * 95_000
    rest = limits.PATH_BYTES_IN_EVENT - 11 * len(key) - 20
    longest, too_long = ({key: [0] * 10, "x" * size: 0} for size in (rest, rest + 1))
    events = read(kind, [{LONG: [0] * 9000}, deep, many, too_long, longest, {LONG: 1}])
    assert reasons(events) == [limits.LONG_PATHS] * 4
    assert list(map(len, map(leaves, everything(events)))) == [11, 1]


@pytest.mark.parametrize("kind", ["json", "msgpack", "python"])
def test_cells_cost_only_the_rows_that_are_asked_for(kind):
    small, full = [{"f1": 1}] * 20_000, dict.fromkeys(WIDE, 2)
    rows = [full, *small, full] if kind == "python" else [full, small, [{"f1": 1}, 7], full]
    read(kind, [full, [{}], [1]], WIDE)  # which loads the kernels
    with at_most(20):  # all cells would take 100 MB
        events = read(kind, rows, WIDE)
        first, last = (
            events.cells_in(WIDE, part) for part in (slice(3), slice(len(events) - 1, None))
        )
    assert np.nansum(first.values, axis=1).tolist() == [600, 1, 1]
    assert last.values.tolist() == [[2] * 300]


@pytest.mark.parametrize("kind", ["json", "msgpack", "table", "csv"])
def test_cells_in_parts_are_the_cells_of_the_whole(kind, monkeypatch, tmp_path):
    rows, paths = [{"a": at, "b": f"x{at}"} for at in range(9)], ("b", "absent", "a", "$key")

    def events():
        if kind in ("json", "msgpack"):
            encode = json.dumps if kind == "json" else msgpack.packb
            values = [*map(encode, [rows[0], rows[1:7], None, [rows[7], 5], rows[8]])]
            batch = messages(values, list("vwxyz"))
            return Decoder(input_settings(format=kind)).decode(batch, paths)
        if kind == "table":
            return as_events(pa.Table.from_pylist(rows), input_settings())
        return first_of_csv(paths)

    (tmp_path / "in.csv").write_text("a,b\n" + "".join(f"{at},x{at}\n" for at in range(9)))
    first_of_csv = next(iter(EventSource(str(tmp_path / "in.csv"), input_settings())))

    whole = events().cells(paths)
    for limit in (columns.PREFETCH_CELLS, 21, 0):
        monkeypatch.setattr(columns, "PREFETCH_CELLS", limit)
        found = events()
        for part in (slice(0, 2), slice(2, 4), slice(4, 9), slice(1, 8), slice(3, 3), slice(None)):
            assert_same_cells(found.cells_in(paths, part), whole.part(part))


def test_a_library_is_given_no_message_with_too_many_values():
    count = 3 * limits.VALUES_IN_MESSAGE
    text, packed = '{"a":1}{"a":[' + "{}," * count + "{}]}", msgpack.packb({"a": [{}] * count})
    large = msgpack.packb({"a": b"\x90" * count, "b": msgpack.ExtType(1, b"\x90" * count)})
    decode([large], format="msgpack")
    with at_most(80):
        assert reasons(decode([text])) == [limits.TOO_MANY_VALUES]
        events = decode([packed, large], format="msgpack")
    assert (reasons(events), len(events)) == ([limits.TOO_MANY_VALUES], 1)


@pytest.mark.parametrize(
    ("schema", "message", "expected"),
    [
        (record("R", **{LONG: array("int")}), varint(18_000) + b"\0" * 9001, "LONG_PATHS"),
        (array(record("R", **{LONG: "int"})), varint(18_000) + b"\0" * 9001, "TOO_LARGE_AS_JSON"),
        (
            array({"type": "enum", "name": "E", "symbols": [LONG]}),
            varint(18_000) + b"\0" * 9001,
            "TOO_LARGE_AS_JSON",
        ),
        (array(record("Empty")), varint(2**22), "TOO_MANY_VALUES"),
        (array("int"), varint(2**23) + b"\0" * (2**22 + 1), "TOO_MANY_VALUES"),
    ],
    ids=["key", "keys", "symbols", "records", "numbers"],
)
def test_avro_that_expands_past_the_limits_is_refused(tmp_path, schema, message, expected):
    events = avro_decoder(tmp_path, schema).decode(messages([message]))
    assert reasons(events) == [getattr(limits, expected)]


def test_protobuf_that_expands_past_the_limits_is_refused(tmp_path):
    wide = " ".join(f"int64 {name} = {at};" for at, name in enumerate(WIDE, 1))
    (tmp_path / "s.proto").write_text(f"""syntax = "proto3"; message M {{
        repeated Wide wide = 1; repeated Long long = 2; repeated int32 numbers = 3; string text = 4;
        map<string, Numbers> named = 5; message Numbers {{ repeated int32 all = 1; }}
        message Wide {{ {wide} }} message Long {{ int32 {LONG[:50_000]} = 1; }} }}""")

    def field(number, data):
        return varint(number << 3 | 2) + varint(len(data)) + data

    values = [
        field(1, b"") * 400_000,
        field(2, b"") * 9000,
        field(3, b"\1" * 2**21),
        field(5, field(1, LONG.encode()) + field(2, field(1, b"\1" * 9000))),
        field(4, b"x" * 2**21) + field(1, b"\x08\x07"),
        field(4, b"x" * 2**21)[:-1],
    ]
    events = decode(values, format="protobuf", schema_file=tmp_path / "s.proto")
    many, malformed = limits.TOO_MANY_VALUES, ("malformed", "not Protobuf of its schema")
    assert reasons(events) == [many, limits.TOO_LARGE_AS_JSON, many, limits.LONG_PATHS, malformed]
    assert events.cells(("wide.0.f0",)).values.tolist() == [[7]]


def test_messages_that_expand_are_held_a_chunk_at_a_time(tmp_path, monkeypatch):
    schema = array(record("R", a="long", **{LONG: "null"}))
    values = [avro_bytes(schema, [{"a": at}] * (at % 3)) for at in range(200)]
    batch = messages([*values, None, b"\x7f", values[1]], list(map(str, range(203))))
    decoder, paths = avro_decoder(tmp_path, schema), ("a", "$key")
    monkeypatch.setattr(library_formats, "CHUNK_BYTES", 2**30)
    whole = decoder.decode(batch)
    expected = whole.cells(paths), whole.originals([150, 3]), whole.key(150)
    monkeypatch.setattr(library_formats, "CHUNK_BYTES", 2**18)
    with at_most(12):  # their JSON is 40 MB
        events = decoder.decode(batch)
        assert_same_cells(events.cells(paths), expected[0])
        assert (events.originals([150, 3]), events.key(150)) == expected[1:]
    assert (places(events), events.refusals) == (places(whole), whole.refusals)
    assert events.skipped == whole.skipped == 68


def batch_sizes(path):
    return [len(batch(())) for batch in EventSource(str(path), input_settings())]


@pytest.mark.parametrize("kind", ["jsonl", "msgpack"])
def test_a_files_batch_holds_few_long_arrays(tmp_path, kind):
    row = [{}] * 100_000
    message = msgpack.packb(row) if kind == "msgpack" else json.dumps(row).encode() + b"\n"
    (path := tmp_path / f"in.{kind}").write_bytes(
        (b"\x80" if kind == "msgpack" else b"{}\n") + message * 5
    )
    sizes = batch_sizes(path)
    assert (sum(sizes), max(sizes) <= 200_001) == (500_001, True)


@pytest.mark.parametrize("kind", ["avro", "parquet"])
@pytest.mark.parametrize(("name", "items"), [(LONG, 1), ("a", 9000)], ids=["name", "list"])
def test_a_files_batch_holds_few_large_rows(tmp_path, kind, name, items):
    rows, path = [{name: []}] + [{name: [0] * items}] * 140, tmp_path / f"in.{kind}"
    if kind == "parquet":
        pq.write_table(pa.table({name: [row[name] for row in rows]}), path)
    else:
        with path.open("wb") as file:
            fastavro.writer(file, record("R", **{name: array("int")}), rows)
    sizes = batch_sizes(path)
    assert (sum(sizes), max(sizes) < 130) == (141, True)


def test_a_table_whose_names_are_too_long_is_refused(tmp_path):
    table = pa.table({LONG: [dict.fromkeys(WIDE, 0)]})
    with pytest.raises(UserError, match="names of the columns"):
        as_events(table, input_settings())
    (tmp_path / "in.csv").write_text(f"{LONG * 6},b\n" + "1,2\n" * 9)
    with pytest.raises(UserError, match="names of its columns"):
        batch_sizes(tmp_path / "in.csv")


def test_a_batch_of_short_csv_rows_holds_few_cells(tmp_path):
    names = [f"f{number}" for number in range(2000)]
    full = ",".join(["1"] * len(names))
    (path := tmp_path / "in.csv").write_text(
        "\n".join([",".join(names), *[full, full, "2"] * 70, *"3" * 1200])
    )
    sizes = batch_sizes(path)
    assert (sum(sizes), max(sizes) * len(names) <= 2**21) == (1410, True)
