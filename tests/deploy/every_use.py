"""Use every format and setting and print what was compiled."""

import itertools
import sys
import tempfile
from pathlib import Path

import msgspec
import pyarrow as pa
from numba.core.event import install_recorder
from pyarrow import csv, parquet

from benchmarks.formats import CODECS
from benchmarks.workloads import WORKLOADS, as_dicts, nested
from stream_iforest.cli import group
from stream_iforest.decode import Decoder
from stream_iforest.decode.columns import packed
from stream_iforest.decode.python import unkeyed
from stream_iforest.detector import Detector
from stream_iforest.kafka.wire import batches
from stream_iforest.precompile import load_kernels
from stream_iforest.settings.loading import from_mapping
from tests.support.instances import assignments

FORMATS = "json", "msgpack", "avro", "protobuf", "otlp", "influx"


def as_the_service(folder, table, settings):
    events = as_dicts(table)
    is_flat = not any("." in name for name in table.column_names)  # as the schemas need
    for form in CODECS if is_flat else ("JSON", "msgpack"):
        codec = CODECS[form](events[0], folder)
        loaded = from_mapping(settings | {"input": settings.get("input", {}) | codec.settings})
        load_kernels(loaded, batches.compile_kernels)
        messages = unkeyed(*packed([*map(codec.encode, events), b"\xc1"]), 0)
        detector = Detector(loaded)
        assert len(detector.process(Decoder(loaded.input).decode(messages)).offsets) == len(events)
        Detector.from_bytes(detector.to_bytes())


def as_files(folder, table, settings, pattern):
    events = as_dicts(table)
    parquet.write_table(nested(table), folder / "events.parquet")
    csv.write_csv(table, folder / "events.csv")
    (folder / "events.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(events))
    (folder / "events.msgpack").write_bytes(b"".join(map(msgspec.msgpack.encode, events)))
    model, options = f"--model={folder}/model", assignments(settings)
    for file in map(str, folder.glob(pattern)):
        commands = [
            ["init", file, f"--out={tempfile.mkdtemp(dir=folder)}/settings.yaml"],
            ["backtest", file, f"--out={folder}/out", "--partitions=2", *options],
            ["fit", file, model, *options],
            ["score", file, model, f"--out={folder}/scores.parquet", f"--report={folder}/a.html"],
        ]
        for arguments in commands[: 2 if settings.keys() & {"windows", "series"} else 4]:
            group.main(arguments, standalone_mode=False)


def main(folder):
    with install_recorder("numba:compile") as recorder:
        for form, workload in zip(itertools.cycle(FORMATS), WORKLOADS.values()):
            load_kernels(from_mapping({"input.format": form}))
            table = workload.table(10, 2500, seed=1)
            as_the_service(folder, table, workload.settings)
            lines = [f"user u{n * 7919} logged {'in' if n % 5 else 'out'}" for n in range(2500)]
            table = table.append_column("message", pa.array(lines))
            pattern = "events.*" if workload.mixed else "events.parquet"
            as_files(folder, table, workload.settings, pattern)
    started = (event.data for _, event in recorder.buffer if event.is_start)
    print("compiled:", [(each["dispatcher"].__name__, each["args"]) for each in started])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
