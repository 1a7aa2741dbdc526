"""`backtest`, and `fit` with `score`, from a file to a file, without the start of a process.

A peer reads the file with its format's fastest library, scores, and writes the scores. No peer has
the other features, so those stand beside the peer's job on as many plain numbers.

A small file has 2,000 rows. A large one has 100,000, or 10,000 of 300 fields.
"""

import contextlib
import io
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import fastavro
import msgpack
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import rcf3
from coniferest.isoforest import IsolationForest

from benchmarks.formats import avro_schema
from benchmarks.race import Plan, race, timed
from benchmarks.table import Row
from benchmarks.workloads import PLAIN, WARM, WORKLOADS, Workload, as_array, as_dicts, nested
from stream_iforest.cli import group

SMALL, LARGE = 2000, 100_000  # rows
MOST_VALUES = 3_000_000  # in a large file
UNFROZEN = "windows", "series", "reasons in a flood"  # which `fit` and `score` do not have


class Format(NamedTuple):
    suffix: str
    write: Callable[[pa.Table, Path], object]
    library: str
    read: Callable[[Path], np.ndarray]


def _write_avro(table: pa.Table, path: Path) -> None:
    events = as_dicts(table)
    with path.open("wb") as file:
        fastavro.writer(file, avro_schema(events[0]), events)


def _read_records(reader: Callable[..., Iterator[dict]], path: Path) -> np.ndarray:
    with path.open("rb") as file:
        return np.array([list(event.values()) for event in reader(file)], float)


FORMATS = {
    "Parquet": Format(
        ".parquet",
        lambda table, path: pq.write_table(nested(table), path),
        "pyarrow",
        lambda path: as_array(pq.read_table(path, use_threads=False)),
    ),
    "CSV": Format(
        ".csv", pa.csv.write_csv, "pyarrow", lambda path: as_array(pa.csv.read_csv(path))
    ),
    "JSON Lines": Format(
        ".jsonl",
        lambda table, path: path.write_bytes(msgspec.json.Encoder().encode_lines(as_dicts(table))),
        "pyarrow",
        lambda path: as_array(pa.json.read_json(path)),
    ),
    "msgpack": Format(
        ".msgpack",
        lambda table, path: path.write_bytes(b"".join(map(msgpack.packb, as_dicts(table)))),
        "msgpack",
        partial(_read_records, msgpack.Unpacker),
    ),
    "Avro": Format(".avro", _write_avro, "fastavro", partial(_read_records, fastavro.reader)),
}


def _command(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        group.main(list(map(str, words)), standalone_mode=False)


def _backtest(path: Path) -> None:
    _command("backtest", path, "--config", path.with_name("config"), "--out", path.with_name("out"))


def _fit_and_score(path: Path) -> None:
    model = "--model", path.with_name("model")
    _command("fit", path, *model, "--config", path.with_name("config"))
    _command("score", path, *model, "--out", path.with_name("out.parquet"))


def _rcf3(read: Callable[[Path], np.ndarray], path: Path) -> None:
    events = read(path)
    forest = rcf3.OnlineIForest(input_dim=events.shape[1], seed=0)
    scores = list(map(forest.update_and_score, events.tolist()))
    pa.csv.write_csv(pa.table({"score": scores}), path.with_name("peer.csv"))


def _coniferest(read: Callable[[Path], np.ndarray], path: Path) -> None:
    events = read(path)
    scores = IsolationForest(n_jobs=1, random_seed=0).fit(events).score_samples(events)
    pq.write_table(pa.table({"score": scores}), path.with_name("peer.parquet"))


INTERFACES = {
    "`backtest`": (_backtest, "rcf3", _rcf3),
    "`fit`, `score`": (_fit_and_score, "coniferest", _coniferest),
}
CASES = {name: (name, PLAIN) for name in FORMATS} | {
    name: ("Parquet", workload) for name, workload in WORKLOADS.items() if workload is not PLAIN
}


def rows(plan: Plan) -> Iterator[Row]:
    list(_race(plan, list(CASES), 3, "", SMALL + 500))  # loads the kernels and the libraries
    for fields in plan.widths:
        yield from _race(plan, list(FORMATS), fields, "small", SMALL)
        count = plan.count(min(LARGE, MOST_VALUES // fields), 2 * SMALL)
        yield from _race(plan, list(CASES), fields, "large", count)


def _race(plan: Plan, features: list[str], fields: int, size: str, count: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = {
            name: _written(Path(scratch, name), *CASES[name], fields, count, plan.seed)
            for name in features
        }
        for interface, (ours, library, theirs) in INTERFACES.items():
            names = [name for name in features if ours is _backtest or name not in UNFROZEN]
            turns = {name: timed(ours, repeat(paths[name]), count) for name in names}
            for name, form in FORMATS.items():
                turns[library, name] = timed(partial(theirs, form.read), repeat(paths[name]), count)
            costs = race(turns, 3 if plan.long else 1)
            for name in names:
                form = CASES[name][0]
                peer = {f"{FORMATS[form].library}, {library}": costs[library, form]}
                yield Row(interface, name, size, fields, costs[name], peer)


def _written(
    folder: Path, form: str, workload: Workload, fields: int, count: int, seed: int
) -> Path:
    """A file in which a flood starts after `SMALL` rows, with its settings beside it."""
    folder.mkdir()
    (folder / "config").write_text(json.dumps(workload.settings))
    path, start = folder / f"in{FORMATS[form].suffix}", WARM - SMALL
    FORMATS[form].write(workload.table(fields, start + count, seed)[start:], path)
    return path
