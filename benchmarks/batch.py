"""Fit and score from Parquet to Parquet with the classic forest, as whole processes on all cores.

python -m benchmarks.batch [--long]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FIELDS = 36
PART_ROWS, LONG_ROWS = 2_500_000, 100_000_000
COMMAND = str(Path(sys.executable).with_name("stream-iforest"))
# A child starts with its parent's peak memory, so a small process stands between.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # the peak of the largest process

    def line(self, name: str, rows: int) -> str:
        speed = f"{self.wall:7.1f} s{self.cpu:7.1f} CPU s{rows / self.wall:>11,.0f} rows a second"
        return f"{name:15}{rows:>12,} rows{speed}{self.megabytes:7,.0f} MB"


def write_parts(folder: Path, rows: int, distinct: int = 3) -> None:
    """Past the first few, parts are links to those, which spares the disk and not the reader."""
    folder.mkdir()
    rng, names = np.random.default_rng(0), [f"f{field}" for field in range(FIELDS)]
    for number, start in enumerate(range(0, rows, PART_ROWS)):
        part = folder / f"{number:03}.parquet"
        if number >= distinct and start + PART_ROWS <= rows:
            part.hardlink_to(folder / f"{number % distinct:03}.parquet")
            continue
        count = min(PART_ROWS, rows - start)
        columns = {name: rng.standard_normal(count) for name in names}
        pq.write_table(pa.table({"id": np.arange(start, start + count), **columns}), part)


def run(*commands: list[str], folder: Path) -> Cost:
    start, cpu, peak = time.perf_counter(), 0.0, 0.0
    for command in commands:
        measured = [sys.executable, "-c", _MEASURED, *command]
        done = subprocess.run(measured, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        seconds, kilobytes = map(float, done.stdout.split()[-2:])
        cpu, peak = cpu + seconds, max(peak, kilobytes / 1024)
    return Cost(time.perf_counter() - start, cpu, peak)


def ours(folder: Path, source: str) -> Cost:
    fit = f"fit {source} --model model --set forest.kind=classic --set ignore=[id]"
    score = f"score {source} --model model --out out.parquet"
    return run([COMMAND, *fit.split()], [COMMAND, *score.split()], folder=folder)


def peer(folder: Path, name: str) -> Cost:
    script = Path(__file__).with_name("batch_peers.py")
    return run([sys.executable, str(script), name, "in", f"{name}.parquet"], folder=folder)


@click.command(help=__doc__)
@click.option("--rows", default=7_500_000)
@click.option("--long", is_flag=True, help="Also H2O, which takes many minutes, and 100M rows.")
def main(rows: int, long: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_parts(folder / "warm", 50_000)
        ours(folder, "warm")  # only the first start compiles
        write_parts(folder / "in", rows)
        cost = ours(folder, "in")
        assert pq.read_metadata(folder / "out.parquet").num_rows == rows
        print(cost.line("stream-iforest", rows), flush=True)
        for name in ["scikit-learn", "h2o"] if long else ["scikit-learn"]:
            theirs = peer(folder, name)
            print(theirs.line(name, rows), f"{theirs.wall / cost.wall:5.1f}x", flush=True)
        if long:
            write_parts(folder / "long", LONG_ROWS)
            print(ours(folder, "long").line("stream-iforest", LONG_ROWS))


if __name__ == "__main__":
    main()
