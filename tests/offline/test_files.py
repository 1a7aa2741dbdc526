import bz2
import contextlib
import gzip
import io
import json

import fastavro
import msgpack
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_iforest.decode import limits
from stream_iforest.errors import UserError
from stream_iforest.offline.files import EventSource, blocks
from tests.support.decoding import input_settings
from tests.support.fuzzing import FUZZ_ROUNDS, mutated
from tests.support.reading import read

ROWS = [{"t": 1_800_000_000 + step, "a": step / 7, "s": 'ü "]}, \\'} for step in range(300)]
LINES = "".join(f"{json.dumps(row)}\n" for row in ROWS)


def avro(rows):
    fields = [
        {"name": name, "type": kind}
        for name, kind in zip("tas", ("long", "double", "string"), strict=True)
    ]
    fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "Row", "fields": fields}, rows)
    return file.getvalue()


FILES = {
    "lines.jsonl": LINES.encode(),
    "spaced.jsonl": ("\n" + LINES.replace("\n", "\r\n \r\n")).encode("utf-8-sig"),
    "array.json": json.dumps(ROWS).encode(),
    "pretty.json": json.dumps(ROWS, indent=2).encode(),
    "pretty-rows.json": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "arrays.jsonl": "\n".join(json.dumps([row]) for row in ROWS).encode(),
    "table.CSV": pd.DataFrame(ROWS).to_csv(index=False).encode(),
    "table.parquet": pd.DataFrame(ROWS).to_parquet(),
    "rows.msgpack": b"".join(map(msgpack.packb, ROWS)),
    "rows.avro": avro(ROWS),
}
PACKINGS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": lambda data: bz2.compress(data, 1),
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1001)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_events(tmp_path, name, packing):
    for path in (tmp_path / f"{name}{packing}", tmp_path / "unnamed"):
        found = read(path, PACKINGS[packing](FILES[name]), time="t")
        assert (found.rows, found.offsets, found.refused) == (ROWS, list(range(300)), [])
        assert found.times == [row["t"] for row in ROWS]


def test_a_folder_is_read_in_order_with_offsets_that_run_on(tmp_path):
    (tmp_path / "day=2").mkdir()
    for name in ("_notes.json", ".hidden.csv", "README"):
        (tmp_path / name).write_text("1")
    (tmp_path / "day=2/part.parquet").write_bytes(FILES["table.parquet"])
    (tmp_path / "a.jsonl").write_text("oops\n1\n")
    for name in (tmp_path, tmp_path.as_uri()):
        found = read(name)
        assert (found.rows, found.offsets, found.refused) == ([1, *ROWS], list(range(1, 302)), [0])


@pytest.mark.parametrize("name", ["lines.jsonl", "table.parquet"])
def test_progress_rises_to_one(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    source = EventSource(str(tmp_path / name), input_settings(time="t"))
    shares = [source.progress for _ in source]
    assert (shares, shares[-1]) == (sorted(shares), 1)


def test_parquet_with_lists_and_maps(tmp_path):
    table = pa.table(
        {"a": [[1.5], []], "m": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8()))}
    )
    pq.write_table(table, tmp_path / "in.parquet")
    assert read(tmp_path / "in.parquet").rows == [{"a": [1.5], "m": {"k": 1}}, {"a": [], "m": None}]


def test_avro_with_bytes_and_a_time_that_python_cannot_hold(tmp_path):
    fields = [{"name": "t", "type": {"type": "long", "logicalType": "timestamp-millis"}}]
    fields += [{"name": "raw", "type": ["null", "bytes"]}]
    rows = [{"t": 0, "raw": None}, {"t": 2**62, "raw": None}, {"t": 1000, "raw": b"\0\1"}]
    fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "R", "fields": fields}, rows)
    assert read(tmp_path / "in.avro", file.getvalue()).rows == [
        {"t": "1970-01-01T00:00:00Z", "raw": None},
        {"t": 2**62, "raw": None},
        {"t": "1970-01-01T00:00:01Z", "raw": "AAE="},
    ]


@pytest.mark.parametrize("first", ['{"a": 1,', "{", "[", "[1, 2", "[" * 500, '"open'])
def test_a_broken_first_line_costs_only_itself(tmp_path, first):
    found = read(tmp_path / "in.jsonl", f"{first}\n{LINES}")
    assert (found.rows, found.refused) == (ROWS, [0])


def test_an_overlong_line_is_refused_and_the_next_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**20)
    for name, head in [("in.jsonl", "1\n"), ("in.csv", "a\n1\n")]:
        found = read(tmp_path / name, f"{head}{'7' * (limits.MESSAGE_BYTES + 2**21)}\n3\n")
        assert (found.offsets, found.refused) == ([0, 2], [1])


def test_damage_in_a_msgpack_file_costs_one_record(tmp_path):
    records = list(map(msgpack.packb, ROWS))
    records[100], records[-1] = b"\xc1 oops", records[-1][:-3]
    found = read(tmp_path / "in.msgpack", b"".join(records))
    assert (found.rows, found.refused) == (ROWS[:100] + ROWS[101:-1], [100, 299])


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("gone.csv", None, "No such file"),
        ("cut.jsonl.gz", gzip.compress(FILES["lines.jsonl"])[:-200], "Truncated"),
        ("cut.parquet", FILES["table.parquet"][:-20], "not a whole Parquet file"),
        ("cut.avro", FILES["rows.avro"][:-20], "not a whole Avro"),
        ("wide.jsonl", LINES.encode("utf-16"), "UTF-16 text; save it as UTF-8"),
        ("wide.csv", "a,b\n1,2\n".encode("utf-16"), "UTF-16 text; save it as UTF-8"),
        ("unmarked.csv", "a,b\n1,2\n".encode("utf-16-le"), "not text in UTF-8"),
        ("excel.csv", "a,b\n1,Köln\n".encode("cp1252"), "line 2 is not UTF-8"),
        ("book.xlsx", b"PK\x03\x04", "workbook"),
        ("image", bytes(range(256)) * 9, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, content, complaint):
    with pytest.raises(UserError, match=f"{name}: .*{complaint}"):
        read(tmp_path / name, content)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_named(tmp_path, rng, name, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 9000)
    for data in mutated(rng, [FILES[name]], FUZZ_ROUNDS // 1000):
        with contextlib.suppress(UserError):
            found = read(tmp_path / name, data, time="t")
            assert found.offsets == sorted(found.offsets)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p"])
def test_a_late_date_tells_the_order_of_day_and_month(tmp_path, spelling):
    times = pd.date_range("2027-01-01", periods=400, freq="h")
    found = read(
        tmp_path / "in.csv", "t,a\n" + "".join(f"{time:{spelling}},1\n" for time in times), time="t"
    )
    assert found.times == [time.timestamp() for time in times]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("time,a\n01/02/2027,1\n", "'01/02/2027' at offset 0; set input.dates"),
        ("time,a\n06:31,1\n", "no time .* can be read, as in '06:31'"),
        ("Times,a\n5,1\n", 'in no event .*; did you mean "Times"'),
    ],
)
def test_a_time_that_cannot_be_read_stops_the_file(tmp_path, text, complaint):
    with pytest.raises(UserError, match=complaint):
        read(tmp_path / "in.csv", text, time="time")
