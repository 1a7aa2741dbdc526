"""`stream-iforest backtest`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_iforest.cli.logs import start_logging
from stream_iforest.cli.options import takes_settings
from stream_iforest.errors import UserError

if TYPE_CHECKING:
    from stream_iforest.settings import Settings

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("file")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the scores, the records and the report.",
)
@click.option("--label", metavar="FIELD", help="A field that marks anomalies. It is not scored.")
@click.option("--state", type=_FILE, help="Start from a saved state or a model.")
@click.option("--save-state", type=_FILE, help="Save the detector's state at the end.")
@takes_settings
def command(
    file: str,
    out: Path,
    label: str | None,
    state: Path | None,
    save_state: Path | None,
    settings: "Settings",
) -> None:
    """Send a file through the same detector as `run`.

    FILE is CSV, JSON Lines, Parquet, msgpack or Avro, compressed or not, or a folder of them.
    `-` is standard input.
    """
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    from stream_iforest.detector import Detector
    from stream_iforest.offline.backtest import backtest
    from stream_iforest.offline.files import EventSource
    from stream_iforest.offline.labels import without_label
    from stream_iforest.offline.tally import Tally, quality_lines
    from stream_iforest.settings import Settings

    if state and settings == Settings():
        settings = Detector.load(state).settings
    if label:
        settings = without_label(settings, label)
    if save_state and not (save_state.parent.is_dir() or save_state.parent == out):
        raise UserError(f"--save-state: there is no folder {save_state.parent}")
    source, console = EventSource(file, settings.input), Console(stderr=True)
    columns = *Progress.get_default_columns()[1:], TextColumn("{task.description}")
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        start_logging()  # now, so that its lines stand above the bar
        task = bar.add_task("starting", total=None if source.progress is None else 1)
        detector = (
            Detector.load(state, settings, partition=0, partitions=1)
            if state
            else Detector(settings)
        )

        def show(tally: Tally) -> None:
            counts = f"{tally.events:,} events, {tally.flagged:,} flagged"
            bar.update(task, completed=source.progress, description=counts)

        tally, quality = backtest(source, detector, out, label, show)
    if save_state:
        detector.save(save_state)

    lines = [*tally.lines(), *(quality_lines(quality) if quality else ())]
    lines.append(("Report", str(out / "report.html")))
    width = max(len(heading) for heading, _ in lines) + 2
    for heading, text in lines:
        click.echo(f"{heading:<{width}}{_printable(text)}")
    if problem := tally.problem(detector.status):
        click.secho(f"WARNING: {_printable(problem)}", err=True, fg="red", bold=True)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
