"""Runs the benchmarks one after another, each in a process of its own with one BLAS thread.

python -m benchmarks [NAME]... [--data FOLDER] [--long]
"""

import os
import subprocess
import sys
from pathlib import Path

import click

SPEED = ["scoring", "detector", "decoding", "entities", "kafka", "batch"]
WITH_A_LONG_FORM = {"scoring", "decoding", "kafka", "batch", "budgets"}
NEEDS_DATA = {"quality": "tabular", "published": "tabular", "nab": "nab"}
ALL = [*SPEED, "budgets", *NEEDS_DATA]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(ALL))
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="See docs/quality.md.")
@click.option("--long", is_flag=True, help="Streams of 100M events, more rounds and more peers.")
def main(names: tuple[str, ...], data: Path | None, long: bool) -> None:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    failed = []
    for name in names or ALL:
        print(f"\n## {name}\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        command += ["--long"] * (long and name in WITH_A_LONG_FORM)
        if name in NEEDS_DATA:
            if data is None:
                print("Left out: it needs public data, as in `make bench DATA=FOLDER`.")
                continue
            command.append(str(data / NEEDS_DATA[name]))
        if subprocess.run(command, env=environment, check=False).returncode:
            failed.append(name)
    if failed:
        raise click.ClickException(f"failed: {', '.join(failed)}")


main()
