"""`stream-iforest backtest`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_iforest.cli.options import FILE, takes_label, takes_settings
from stream_iforest.cli.outputs import output_files
from stream_iforest.errors import UserError

if TYPE_CHECKING:
    from stream_iforest.settings import Settings


@click.command()
@click.argument("file")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the scores, the records and the report.",
)
@click.option(
    "--partitions",
    type=click.IntRange(1, 256),
    default=1,
    help="Deal the events to this many partitions, as a topic would.",
)
@click.option("--key", metavar="FIELD", help="Deal them by this field, and not in turn.")
@takes_label
@click.option("--state", type=FILE, help="Start from a saved state or a model.")
@click.option("--save-state", type=FILE, help="Save the detector's state at the end.")
@takes_settings
def command(
    file: str,
    out: Path,
    partitions: int,
    key: str | None,
    label: str | None,
    state: Path | None,
    save_state: Path | None,
    settings: "Settings",
) -> None:
    """Send a file through the same detector as `run`.

    FILE is CSV, JSON Lines, Parquet, msgpack or Avro, compressed or not, or a folder of them.
    `-` is standard input.
    """
    from stream_iforest.cli.logs import recorded_warnings
    from stream_iforest.cli.terminal import print_summary, print_table, print_warnings, progress
    from stream_iforest.detector import Detector
    from stream_iforest.kernel.second_core import second_core
    from stream_iforest.offline.backtest import REPORT, backtest
    from stream_iforest.offline.files import EventSource
    from stream_iforest.pipeline import Pipeline
    from stream_iforest.precompile import judge_rollups

    if save_state and not (save_state.parent.is_dir() or save_state.parent == out):
        raise UserError(f"--save-state: there is no folder {save_state.parent}")
    if save_state and partitions > 1:
        raise UserError("--save-state saves one detector, so it needs --partitions 1")
    source = EventSource(file, settings.input)
    if save_state and source.holds(save_state):
        raise UserError(f"--save-state would overwrite the input {save_state}")
    with (
        output_files() as files,
        progress(source) as show,
        recorded_warnings() as logged,
        second_core([judge_rollups]),
    ):
        start = Detector.load(state, settings, partition=0, partitions=1) if state else settings
        pipeline = Pipeline(start, partitions=partitions, key=key)
        summary, tables = backtest(source, pipeline, out, files, label, show, logged)
        if save_state:
            files.write(save_state, pipeline.detectors[0].to_bytes())

    print_summary([*summary.lines(), ("Report", str(out / REPORT))])
    for table in tables:
        print_table(table)
    print_warnings(summary.warnings())
