"""Decoding alone, beside each format's own library: millions of events a CPU second.

python -m benchmarks.decoding [--long]
"""

import asyncio
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgpack
import msgspec
import numpy as np
import pandas as pd
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.message_factory import GetMessageClass

from stream_iforest.decode import Decoder, as_events
from stream_iforest.decode.schemas.proto_files import compile_registered
from stream_iforest.kafka.registry import fetch_schemas
from stream_iforest.offline.files import EventSource
from stream_iforest.paths import leaves
from tests.support.decoding import input_settings, messages
from tests.support.registry import Registry

BATCH = 10_000
CONTEXT = SerializationContext("events", MessageField.VALUE)

Rows = list[dict[str, Any]]
Case = tuple[str, int, Callable[[], Any], str, Callable[[], Any]]  # name, events, ours, a peer

rng = np.random.default_rng(0)


def flat(fields: int = 8, decimals: int = 3, count: int = BATCH) -> Rows:
    values = rng.lognormal(2, 1.5, (count, fields)).round(decimals).tolist()
    return [{f"field{place}": value for place, value in enumerate(row)} for row in values]


def nested() -> Rows:
    """As many values as `flat` has, of which two are categories and one is mostly null."""
    return [
        {
            "amount": a,
            "card": {"country": str(rng.choice(["US", "DE", "JP"])), "limit": b},
            "method": str(rng.choice(["contactless", "chip", "online"])),
            "coupon": c if rng.random() < 0.2 else None,
            "timing": {"queue": d, "bank": e, "total": f},
        }
        for a, b, c, d, e, f in (row.values() for row in flat(6))
    ]


def json_case(name: str, rows: Rows, spell: Callable[[Any], str] = json.dumps, **more: Any) -> Case:
    values, paths = [spell(row).encode() for row in rows], tuple(leaves(rows[0]))
    ours = partial(Decoder(input_settings(**more)).decode, messages(values), paths)
    peer = msgspec.json.Decoder().decode

    def loop() -> None:
        for value in values:
            try:  # noqa: SIM105
                peer(value)
            except msgspec.DecodeError:
                pass

    return name, len(rows), ours, "msgspec", loop


def message_cases() -> Iterator[Case]:
    yield json_case("JSON, flat", flat())
    yield json_case("JSON, nested", nested())
    yield json_case(
        "JSON, 1% bad", flat(), lambda row: json.dumps(row)[: 50 if rng.random() < 0.01 else None]
    )
    yield json_case("JSON, 17 digits", flat(decimals=17))
    for fields in (3, 30, 300):
        yield json_case(f"JSON, {fields} fields", flat(fields, count=min(BATCH, 300_000 // fields)))
    stamped = lambda row: json.dumps({"t": "2027-01-02T06:31:14.123Z", **row})  # noqa: E731
    yield json_case("JSON, ISO time", flat(), stamped, time="t")
    yield json_case(
        "JSON, Debezium", flat(), lambda row: json.dumps({"before": None, "after": row, "op": "c"})
    )
    yield json_case("JSON, in arrays", flat(), lambda row: json.dumps([row]))
    rows = flat()
    values = list(map(msgpack.packb, rows))
    ours = partial(
        Decoder(input_settings(format="msgpack")).decode, messages(values), tuple(rows[0])
    )
    yield "msgpack", BATCH, ours, "msgspec", partial(each, msgspec.msgpack.Decoder().decode, values)


def each(call: Callable[[Any], Any], items: list[Any]) -> None:
    for item in items:
        call(item)


def schema_cases(registry: Registry) -> Iterator[Case]:
    rows, client = flat(count=BATCH // 5), SchemaRegistryClient({"url": registry.url})
    fields = [{"name": name, "type": "double"} for name in rows[0]]
    avro = AvroSerializer(client, json.dumps({"type": "record", "name": "Event", "fields": fields}))
    members = "".join(f"double {name} = {number};" for number, name in enumerate(rows[0], 1))
    file = compile_registered(f'syntax = "proto3"; message Event {{ {members} }}', {})
    event = GetMessageClass(file.message_types_by_name["Event"])
    protobuf = ProtobufSerializer(event, client)
    for name, values, peer in [
        ("Avro", [avro(row, CONTEXT) for row in rows], AvroDeserializer(client)),
        (
            "Protobuf",
            [protobuf(event(**row), CONTEXT) for row in rows],
            ProtobufDeserializer(event),
        ),
    ]:
        decoder = Decoder(input_settings(format=name.lower(), registry={"url": registry.url}))
        asyncio.run(fetch_schemas(decoder, messages(values)))
        ours = partial(decoder.decode, messages(values), tuple(rows[0]))
        assert len(ours()) == len(rows)
        yield (
            name,
            len(rows),
            ours,
            "confluent-kafka",
            partial(each, partial(peer, ctx=CONTEXT), values),
        )


def python_cases() -> Iterator[Case]:
    rows, settings = flat(), input_settings()
    frame, names = pd.DataFrame(rows), tuple(rows[0])

    def cells(source: Any, paths: tuple[str, ...] = names) -> Any:
        return as_events(source, settings, paths).cells(paths)

    def to_row(row: dict[str, Any]) -> Any:
        return np.array([[row[name] for name in names]])

    yield (
        "one dict at a time",
        BATCH,
        partial(each, cells, rows),
        "numpy",
        partial(each, to_row, rows),
    )
    yield "dicts", BATCH, partial(cells, rows), "pandas", partial(pd.DataFrame, rows)
    yield "data frame", BATCH, partial(cells, frame), "a copy", partial(np.array, frame, order="C")
    array = np.ascontiguousarray(frame)
    yield (
        "array",
        BATCH,
        partial(cells, array, tuple(f"x{n}" for n in range(8))),
        "a copy",
        array.copy,
    )


def file_cases(folder: Path) -> Iterator[Case]:
    frame = pd.DataFrame(flat(count=20 * BATCH))
    names = tuple(frame)

    def read(path: Path) -> None:
        for decode in EventSource(str(path), input_settings()):
            decode(names).cells(names)

    for name, write, peer in [
        ("in.csv", partial(frame.to_csv, index=False), pd.read_csv),
        (
            "comma.csv",
            partial(frame.to_csv, index=False, sep=";", decimal=","),
            partial(pd.read_csv, sep=";", decimal=","),
        ),
        (
            "in.jsonl",
            partial(frame.to_json, orient="records", lines=True),
            partial(pd.read_json, lines=True),
        ),
        ("in.parquet", frame.to_parquet, pd.read_parquet),
    ]:
        write(folder / name)
        yield (
            f"file {name}",
            len(frame),
            partial(read, folder / name),
            "pandas",
            partial(peer, folder / name),
        )


def best_seconds(calls: list[Callable[[], Any]], rounds: int) -> list[float]:
    """The calls take turns, so that all meet the same noise."""
    spent = np.empty((rounds + 1, len(calls)))
    for turn, place in np.ndindex(*spent.shape):
        start = time.process_time()
        calls[place]()
        spent[turn, place] = time.process_time() - start
    return spent.min(axis=0).tolist()


@click.command(help=__doc__)
@click.option("--long", is_flag=True, help="Five times the rounds.")
def main(long: bool) -> None:
    with Registry() as registry, tempfile.TemporaryDirectory() as folder:
        cases = [
            *message_cases(),
            *schema_cases(registry),
            *python_cases(),
            *file_cases(Path(folder)),
        ]
        seconds = best_seconds([call for case in cases for call in case[2::2]], 25 if long else 5)
    rates = {}
    print(f"{'8 fields unless named':<24}{'ours':>8}{'peer':>8}{'ratio':>8}")
    for (name, count, _, peer, _), ours, theirs in zip(
        cases, seconds[::2], seconds[1::2], strict=True
    ):
        rates[name] = count / ours / 1e6
        print(
            f"{name:<24}{rates[name]:>8.2f}{count / theirs / 1e6:>8.2f}{theirs / ours:>7.1f}x", peer
        )
    print(
        f"Nested JSON runs at {rates['JSON, nested'] / rates['JSON, flat']:.0%} of the flat rate."
    )
    print(f"1% bad messages cost {rates['JSON, flat'] / rates['JSON, 1% bad']:.2f}x.")


if __name__ == "__main__":
    main()
