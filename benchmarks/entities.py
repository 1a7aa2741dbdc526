"""What entities, windows, categories and series cost: memory, snapshots and throughput.

python -m benchmarks.entities [--events N]
"""

import argparse
import time
import tracemalloc

import msgspec
import numpy as np

from stream_iforest import Detector
from stream_iforest.decode import Decoder
from stream_iforest.decode.json.events import packed
from stream_iforest.decode.python import unkeyed
from stream_iforest.records import Messages

FIELDS, BATCH, WARM = 10, 10_000, 50_000
ENTITIES = 1_000_000
WINDOW = [{"count": True, "over": "1m"}]


def capacity() -> None:
    rng = np.random.default_rng(0)

    def fill(detector: Detector, entities: int) -> None:
        for start in range(0, entities, BATCH):
            ids = np.arange(start, start + BATCH)
            detector.process(np.column_stack([ids, rng.normal(size=(BATCH, FIELDS))]))

    fill(Detector(entity="x0"), WARM)  # loads the kernels
    tracemalloc.start()
    fill(detector := Detector(entity="x0"), ENTITIES)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    started = time.process_time()
    snapshot = detector.to_bytes()
    saved = time.process_time()
    Detector.from_bytes(snapshot).process(np.zeros((1, 1 + FIELDS)))
    restored = time.process_time()
    print(
        f"{detector.status.entities:,} entities of {detector.status.fields} fields:"
        f" {held / 1e6:.0f} MB held, {peak / 1e6:.0f} MB at the peak;"
        f" a snapshot of {len(snapshot) / 1e6:.0f} MB takes {saved - started:.2f} s,"
        f" and restoring it {restored - saved:.2f} s\n"
    )


def stream(count: int, users: int, *, nested: bool = False) -> list[Messages]:
    """Ten values an event, 1,000 events a second. Nested, two are categories and one sparse."""
    rng = np.random.default_rng(0)
    rows = rng.lognormal(3, 0.3, (count, FIELDS)).round(2).tolist()
    texts = []
    for i, (row, draw) in enumerate(
        zip(rows, rng.integers(0, 1 << 40, count).tolist(), strict=True)
    ):
        event: dict[str, object] = {"ts": 1_800_000_000_000 + i, "user": f"u{draw % users}"}
        if nested:
            event["card"] = {"country": f"C{draw % 23}", "kind": f"k{draw % 3}", "x0": row[0]}
            event["order"] = {f"x{j}": row[j] for j in range(1, 7)}
            event["coupon"] = row[7] if draw % 7 == 0 else None
        else:
            event |= {f"x{j}": value for j, value in enumerate(row)}
        texts.append(msgspec.json.encode(event))
    return [unkeyed(*packed(texts[i : i + BATCH]), i) for i in range(0, count, BATCH)]


def throughput(count: int) -> None:
    """Cases take turns at each batch, so that all meet the same noise."""
    few, many = stream(WARM + count, 10_000), stream(WARM + count, ENTITIES)
    cases = {
        "plain": (few, {}),
        "nested, two categories, nulls": (stream(WARM + count, 10_000, nested=True), {}),
        "entity (10,000 users)": (few, {"entity": "user"}),
        "entity and a window": (few, {"entity": "user", "windows": WINDOW}),
        "entity and a window (1,000,000 users)": (many, {"entity": "user", "windows": WINDOW}),
        "series": (few, {"series": True}),
    }
    detectors = [
        Detector(input={"time": "ts"}, ignore=["user"], **case[1]) for case in cases.values()
    ]
    decoder, spent = Decoder(detectors[0].settings.input), np.zeros((len(cases), 2))
    for turn in range(len(few)):
        for (batches, _), detector, total in zip(cases.values(), detectors, spent, strict=True):
            started = time.process_time()
            events = decoder.decode(batches[turn], detector.paths)
            decoded = time.process_time()
            detector.process(events)
            if turn >= WARM // BATCH:
                total += decoded - started, time.process_time() - decoded
    print("| | detector, events/s | of plain | with decoding | of plain |\n|---|---|---|---|---|")
    alone, whole = count / spent[:, 1], count / spent.sum(axis=1)
    for name, one, both in zip(cases, alone, whole, strict=True):
        print(
            f"| {name} | {one:,.0f} | {one / alone[0]:.0%} | {both:,.0f} | {both / whole[0]:.0%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=400_000, help="timed, for each case")
    count = parser.parse_args().events // BATCH * BATCH
    capacity()
    throughput(count)


if __name__ == "__main__":
    main()
