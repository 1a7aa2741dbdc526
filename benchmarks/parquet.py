"""`fit` and then `score`, from Parquet to Parquet, as whole processes that may use every core."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from benchmarks.race import Plan
from benchmarks.table import ABOUT_TEN, LEVEL, TENTH, WIDTHS, Row
from benchmarks.workloads import PLAIN

ROWS, LONG_ROWS = 7_500_000, 100_000_000
MOST_VALUES = 30 * ROWS  # scikit-learn holds about 30 bytes for each
SIZE = "a file"  # of ROWS, or of as many as make MOST_VALUES
PART_VALUES = 7_500_000
COMMAND = str(Path(sys.executable).with_name("stream-iforest"))
# A child starts with its parent's peak memory, so a small process stands between.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

SCIKIT, TIME, MEMORY = "scikit-learn", "classic forest, wall time", "classic forest, memory"
row = partial(Row, "`fit`, `score`, as processes")


class Cost(NamedTuple):
    seconds: float  # by the wall clock
    megabytes: float  # the peak of the largest process


def rows(plan: Plan) -> Iterator[Row]:
    _costs(plan, 3, 50_000, [])  # only the first start compiles
    for fields in plan.widths:
        count = plan.count(min(ROWS, MOST_VALUES // fields), 50_000)
        long = plan.long and fields == 30
        ours, theirs = _costs(plan, fields, count, [SCIKIT, "H2O"] if long else [SCIKIT])
        peer = theirs[SCIKIT]
        factor = 3 if fields == max(WIDTHS) else None
        yield row(TIME, SIZE, fields, ours.seconds, {SCIKIT: peer.seconds}, factor=factor)
        if not plan.full:
            continue
        yield row(MEMORY, SIZE, fields, ours.megabytes, {SCIKIT: peer.megabytes}, "MB")
        tenth, _ = _costs(plan, fields, count // 10, [])
        growth, fewer = ours.seconds / tenth.seconds, {TENTH: tenth.megabytes}
        yield row("10 times the rows", "", fields, growth, unit="times", limit=ABOUT_TEN)
        yield row("10 times the rows, memory", "", fields, ours.megabytes, fewer, "MB", LEVEL)
        if long:
            h2o = {"H2O": theirs["H2O"].seconds}
            yield row(f"{TIME}, beside H2O", count, fields, ours.seconds, h2o, factor=4)
            cost, _ = _costs(plan, fields, most := plan.count(LONG_ROWS), [])
            rate = {f"ours, at the rate of {count:,}": ours.seconds * most / count}
            yield row(TIME, most, fields, cost.seconds, rate, factor=1)
            yield row(MEMORY, most, fields, cost.megabytes, unit="MB", limit=1000)


def _costs(plan: Plan, fields: int, count: int, peers: list[str]) -> tuple[Cost, dict[str, Cost]]:
    fit = "fit in --model model --set forest.kind=classic --set ignore=[id]"
    score = "score in --model model --out out.parquet"
    script = str(Path(__file__).with_name("parquet_peers.py"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_parts(folder / "in", fields, count, plan.seed)
        ours = _run(folder, [COMMAND, *fit.split()], [COMMAND, *score.split()])
        assert pq.read_metadata(folder / "out.parquet").num_rows == count
        return ours, {
            name: _run(folder, [sys.executable, "-P", script, name, "in", f"{name}.parquet"])
            for name in peers
        }


def _write_parts(folder: Path, fields: int, count: int, seed: int) -> None:
    """All but the last are links to the first, which spares the disk and not the reader."""
    folder.mkdir()
    size = min(count, PART_VALUES // fields)
    table = PLAIN.table(fields, size, seed).add_column(0, "id", [np.arange(size)])
    for number, start in enumerate(range(0, count, size)):
        path = folder / f"{number:04}.parquet"
        if 0 < start <= count - size:
            path.hardlink_to(folder / "0000.parquet")
        else:
            pq.write_table(table[: count - start], path)


def _run(folder: Path, *commands: list[str]) -> Cost:
    # Arrow and the peers take their numbers of threads from these.
    environment = {key: os.environ[key] for key in os.environ if not key.endswith("_NUM_THREADS")}
    start, peak = time.perf_counter(), 0.0
    for command in commands:
        measured = [sys.executable, "-c", _MEASURED, *command]
        done = subprocess.run(measured, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        peak = max(peak, int(done.stdout.split()[-1]) / 1024)
    return Cost(time.perf_counter() - start, peak)
