"""Messages to values, beside each format's own library, which only makes an object of each."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.formats import CODECS, Codec, Event, struct_like
from benchmarks.race import Plan, race, split, timed
from benchmarks.table import Row
from benchmarks.workloads import BATCHES, PLAIN, WORKLOADS, as_dicts
from stream_iforest.decode import Decoder
from stream_iforest.decode.columns import packed
from stream_iforest.decode.python import unkeyed
from stream_iforest.paths import leaves
from stream_iforest.settings.loading import from_mapping

COUNT = max(BATCHES)
MOST_BATCHES = 1000


def rows(plan: Plan) -> Iterator[Row]:
    for fields in plan.widths:
        flat = as_dicts(PLAIN.table(fields, COUNT, plan.seed))
        measure = partial(_row, plan, tuple(flat[0]))
        with tempfile.TemporaryDirectory() as folder:
            for name, make in CODECS.items():
                codec = make(flat[0], Path(folder))
                messages = list(map(codec.encode, flat))
                for batch in BATCHES:
                    yield measure(name, codec, messages, batch)

        event = struct_like(flat[0])
        change = msgspec.defstruct("Change", [("after", event), ("op", str)], gc=False)
        changes = [{"before": None, "after": each, "op": "c"} for each in flat]
        yield measure("JSON, in Debezium's envelope", *_json(change, changes))
        yield measure("JSON, each in an array", *_json(list[event], [[each] for each in flat]))
        codec, messages = _json(event, flat)
        messages[::100] = [message[: len(message) // 2] for message in messages[::100]]
        yield measure("JSON, 1% cut off", codec, messages, bad=COUNT // 100)
        mixed = as_dicts(WORKLOADS["categories"].table(fields, COUNT, plan.seed))
        whole = next(each for each in mixed if len(_present(each)) == fields)
        yield _row(plan, _present(whole), "JSON, nested", *_json(struct_like(whole), mixed))


def _present(event: Event) -> tuple[str, ...]:
    return tuple(path for path, value in leaves(event).items() if value is not None)


def _json(shape: Any, values: list[Any]) -> tuple[Codec, list[bytes]]:
    codec = Codec({}, msgspec.json.encode, "msgspec", msgspec.json.Decoder(shape).decode)
    return codec, list(map(codec.encode, values))


def _row(
    plan: Plan,
    paths: tuple[str, ...],
    feature: str,
    codec: Codec,
    messages: list[bytes],
    batch: int = COUNT,
    bad: int = 0,
) -> Row:
    decoder = Decoder(from_mapping({"input": codec.settings}).input)
    batches = split(messages[: batch * MOST_BATCHES], batch)
    buffers = [unkeyed(*packed(each), 0) for each in batches]
    assert len(decoder.decode(buffers[0], paths)) == batch - bad
    turns = {
        "ours": timed(
            lambda it: decoder.decode(it, paths).cells(paths), cycle(buffers), batch, 0.01
        ),
        codec.library: timed(partial(_loop, codec.decode), cycle(batches), batch, 0.01),
    }
    costs = race(turns, plan.count(3))
    return Row("Decoding alone", feature, batch, len(paths), costs.pop("ours"), costs)


def _loop(decode: Callable[[bytes], Any], messages: list[bytes]) -> None:
    for message in messages:
        try:  # noqa: SIM105
            decode(message)
        except msgspec.DecodeError:
            pass
