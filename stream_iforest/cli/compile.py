"""`stream-iforest compile`: every kernel ahead of time, as for an image."""

import contextlib
import io
import tempfile
from pathlib import Path

import click

from stream_iforest.cli import group
from stream_iforest.cli.logs import start_logging

FORESTS = "robust", "classic", "sciforest"
FORMATS = "json", "msgpack", "influx"  # the others are read through JSON's kernels


@click.command("compile")
def command() -> None:
    """Compile the kernels for every format and setting, so that no later start has to.

    They are saved in NUMBA_CACHE_DIR if that is set, and are for this kind of processor.
    """
    from stream_iforest.decode.columns import read_only
    from stream_iforest.decode.msgpack.split import count_values
    from stream_iforest.jit_warm_up import warming_up
    from stream_iforest.kafka.wire import batches
    from stream_iforest.precompile import load_kernels
    from stream_iforest.settings.loading import from_mapping

    start_logging()
    windows = [{"count": True, "over": "1m"}]
    for kind, form in zip(FORESTS, FORMATS, strict=True):
        settings = from_mapping({"forest.kind": kind, "input.format": form, "windows": windows})
        load_kernels(settings, batches.compile_kernels)
    count_values(read_only(b""))  # only a very large, irregular msgpack message needs it
    with tempfile.TemporaryDirectory() as folder, warming_up():
        for file in _made_up_files(Path(folder)):
            for kind in FORESTS:
                _run_commands(file, f"--set=forest.kind={kind}", "--set=input.time=time")
    click.echo("All kernels are compiled.")


def _run_commands(file: Path, *settings: str) -> None:
    model = f"--model={file}.model"
    for arguments in (
        ["backtest", str(file), f"--out={file}.out", *settings],
        ["fit", str(file), model, *settings],
        ["score", str(file), model, f"--out={file}.csv", "--keep-all", f"--report={file}.html"],
    ):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            group.main(arguments, standalone_mode=False)


def _made_up_files(folder: Path) -> list[Path]:
    import msgspec
    import pyarrow as pa
    from pyarrow import csv, parquet

    from stream_iforest.jit_warm_up import made_up_events

    events = [
        event
        | {"time": f"2027-01-01T00:{i // 60:02}:{i % 60:02}Z", "entity": 2**60 + i % 3}
        | {"message": f"took {i} ms to {'read' if i % 3 else 'write'} block {i * i}"}
        for i, event in enumerate(made_up_events())
    ]
    (folder / "lines.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(events))
    (folder / "array.json").write_bytes(msgspec.json.format(msgspec.json.encode(events)))
    (folder / "maps.msgpack").write_bytes(b"".join(map(msgspec.msgpack.encode, events)))
    csv.write_csv(pa.Table.from_pylist(events), folder / "table.csv")
    parquet.write_table(pa.Table.from_pylist(events), folder / "table.parquet")
    return sorted(folder.iterdir())
