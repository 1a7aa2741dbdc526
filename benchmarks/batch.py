"""Fit and score from Parquet to Parquet with the classic forest, as whole processes on all cores.

python -m benchmarks.batch [--long]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FIELDS = 36
PART_ROWS, LONG_ROWS = 2_500_000, 100_000_000
COMMAND = str(Path(sys.executable).with_name("stream-iforest"))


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
        columns = {name: rng.standard_normal(count, np.float32).astype(float) for name in names}
        pq.write_table(pa.table({"id": np.arange(start, start + count), **columns}), part)


def run(*commands: list[str], folder: Path) -> tuple[float, float]:
    """Wall seconds, and the peak megabytes of the largest process."""
    start, peak = time.perf_counter(), 0.0
    for command in commands:
        # A child starts with its parent's peak, so a small process stands between.
        output = subprocess.check_output(
            [sys.executable, "-c", _MEASURED, *command], cwd=folder, stderr=subprocess.STDOUT
        )
        peak = max(peak, int(output.split()[-1]) / 1024)
    return time.perf_counter() - start, peak


_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def ours(folder: Path, source: str) -> tuple[float, float]:
    fit = f"fit {source} --model model --set forest.kind=classic --set ignore=[id]"
    score = f"score {source} --model model --out out.parquet"
    return run([COMMAND, *fit.split()], [COMMAND, *score.split()], folder=folder)


def peer(folder: Path, name: str) -> tuple[float, float]:
    script = Path(__file__).with_name("batch_peers.py")
    return run([sys.executable, str(script), name, "in", f"{name}.parquet"], folder=folder)


def report(name: str, rows: int, seconds: float, megabytes: float, note: str = "") -> None:
    speed = f"{rows:>13,} rows{seconds:8.1f} s{rows / seconds:>12,.0f} a second"
    print(f"{name:16}{speed}{megabytes:8,.0f} MB  {note}", flush=True)


@click.command(help=__doc__)
@click.option("--rows", default=7_500_000)
@click.option("--long", is_flag=True, help="Also 100M rows, without the peers.")
def main(rows: int, long: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_parts(folder / "warm", 50_000)
        ours(folder, "warm")  # only the first start compiles
        write_parts(folder / "in", rows)
        seconds, megabytes = ours(folder, "in")
        assert pq.read_metadata(folder / "out.parquet").num_rows == rows
        report("stream-iforest", rows, seconds, megabytes)
        for name in "scikit-learn", "h2o":
            theirs, megabytes = peer(folder, name)
            report(name, rows, theirs, megabytes, f"{theirs / seconds:.1f}x")
        if long:
            write_parts(folder / "long", LONG_ROWS)
            report("stream-iforest", LONG_ROWS, *ours(folder, "long"))


if __name__ == "__main__":
    main()
