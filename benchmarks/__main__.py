"""Time the main paths, or with --full each feature through each interface, and print one table.

A cell holds our cost, in CPU time an event unless its line says otherwise, and how many times that
the peer costs. A cell that misses its target is bold.

The exit status is 1 if a target was missed, and 3 if a part failed. The quality benchmarks run
when they are named or given --data, and print tables of their own. It needs Linux.
"""

import os
import sys
import traceback
from pathlib import Path
from pkgutil import resolve_name

import click

from benchmarks.race import Plan, measured_apart
from benchmarks.table import WIDTHS, markdown

PARTS = {
    "estimators": "benchmarks.estimators:rows",
    "no-avx512": "benchmarks.estimators:rows_without_avx512",
    "detector": "benchmarks.detector:rows",
    "growth": "benchmarks.growth:rows",
    "decoding": "benchmarks.decoding:rows",
    "files": "benchmarks.files:rows",
    "parquet": "benchmarks.parquet:rows",
    "telemetry": "benchmarks.telemetry:rows",
    "kafka": "benchmarks.kafka.throughput:rows",
    "kafka-latency": "benchmarks.kafka.latency:rows",
    "kafka-rollups": "benchmarks.kafka.rollups:rows",
    "kafka-footprint": "benchmarks.kafka.footprint:rows",
}
ONLY_IN_FULL = "growth", "decoding", "files"
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
# The module of each, and its folder under --data.
QUALITY = {
    "incidents": ("incidents", "incidents"),
    "scenarios": ("scenarios", None),
    "problems": ("problems", None),
    "budgets": ("budgets", None),
    "quality": ("ranking", "tabular"),
    "published": ("published", "tabular"),
    "nab": ("nab", "nab"),
    "ablation": ("ablation", "."),
}


def print_speed(parts: list[str], plan: Plan) -> int:
    rows, failed = [], []
    for part in parts:
        environment = WITHOUT_AVX512 if part == "no-avx512" else {}
        try:
            rows += measured_apart(PARTS[part], plan, environment)
        except Exception:  # the other parts' figures took minutes
            traceback.print_exc()
            failed.append(part)
    print(markdown(rows), flush=True)
    held, missed = sum(bool(row.target) for row in rows), sum(row.missed for row in rows)
    click.echo(f"\n{missed} of the {held} cells that have a target missed it.", err=True)
    if failed:
        click.echo(f"These parts failed: {', '.join(failed)}", err=True)
    return 3 if failed else 1 if missed else 0


def print_quality(name: str, data: Path | None, long: bool) -> None:
    module, folder = QUALITY[name]
    print(f"\n## {name}", flush=True)
    resolve_name(f"benchmarks.quality.{module}:report")(data / folder if folder else long)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*PARTS, *QUALITY]))
@click.option("--seed", default=0, type=click.IntRange(0), help="Draws other inputs.")
@click.option("--fields", multiple=True, type=click.Choice(WIDTHS), help="Only these widths.")
@click.option(
    "--scale",
    default=1.0,
    type=click.FloatRange(0, min_open=True),
    help="Multiplies the sizes: 0.1 for a rough look.",
)
@click.option("--full", is_flag=True, help="Every feature, format and size of batch.")
@click.option("--long", is_flag=True, help="As --full, with streams of 100M events, and H2O.")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of public data: see docs/quality.md.",
)
def main(
    names: tuple[str, ...],
    seed: int,
    fields: tuple[int, ...],
    scale: float,
    full: bool,
    long: bool,
    data: Path | None,
) -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    full |= long
    usual = [name for name in PARTS if full or name not in ONLY_IN_FULL]
    names = names or (*usual, *(QUALITY if data else ()))
    parts, quality = ([name for name in names if name in kind] for kind in (PARTS, QUALITY))
    if not data and (wanting := [name for name in quality if QUALITY[name][1]]):
        raise click.UsageError(f"{wanting[0]} needs public data, as in `make bench DATA=FOLDER`")
    plan = Plan(seed, tuple(sorted(set(fields))) or WIDTHS, scale, full, long)
    status = print_speed(parts, plan) if parts else 0
    for name in quality:
        print_quality(name, data, long)
    sys.exit(status)


if __name__ == "__main__":
    main()
