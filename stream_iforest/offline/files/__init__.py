"""A file, a folder or standard input as batches of events."""

import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import IO

from stream_iforest.errors import UserError
from stream_iforest.offline.files import binary as binary_files
from stream_iforest.offline.files import json as json_files
from stream_iforest.offline.files.blocks import Batch, blocks_of, text_blocks
from stream_iforest.offline.files.time_check import with_readable_time
from stream_iforest.records import Events
from stream_iforest.settings.input import InputSettings

STANDARD_INPUT = "-"

_FORMATS = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".pq": "parquet", ".avro": "avro"}
_FORMATS |= dict.fromkeys([".jsonl", ".ndjson", ".json"], "json")
_FORMATS |= dict.fromkeys([".msgpack", ".mpk"], "msgpack")


class EventSource:
    """Iterating reads the batches; calling one with the wanted paths decodes it, on any thread."""

    def __init__(self, name: str, settings: InputSettings) -> None:
        self.name = "standard input" if name == STANDARD_INPUT else name
        self._settings, self._piped = settings, name == STANDARD_INPUT
        self._open: Callable[[str], IO[bytes]] = lambda path: Path(path).open("rb")  # noqa: SIM115
        self._sizes = {name: 0} if self._piped else self._find(name)
        self._done, self._position = 0, 0.0

    @property
    def progress(self) -> float | None:
        """The share read so far, or None for a pipe."""
        total = sum(self._sizes.values())
        return (self._done + self._position) / total if total else None

    def __iter__(self) -> Iterator[Callable[[tuple[str, ...]], Events]]:
        batches, settings = self._batches(), self._settings
        first = list(itertools.islice(batches, 1))  # what is wrong with a file shows at once
        if settings.time is not None:
            more = itertools.islice(self._batches(), 1, None) if self.progress is not None else ()
            settings = with_readable_time(itertools.chain(first, more), settings, self.name)
        return (
            functools.partial(each.decode, settings) for each in itertools.chain(first, batches)
        )

    def holds(self, path: Path) -> bool:
        """Whether a local file is among those read."""
        return path.resolve() in (Path(name).resolve() for name in self._sizes)

    def _find(self, name: str) -> dict[str, int]:
        """The size of each file to read, in order."""
        if "://" not in name and not Path(name).is_dir():
            try:
                return {name: Path(name).stat().st_size}
            except OSError as error:
                raise UserError(f"cannot read {name}: {error.strerror}") from None
        from pyarrow import ArrowException, fs

        try:
            store, root = fs.FileSystem.from_uri(name if "://" in name else os.path.abspath(name))  # noqa: PTH100
            self._open, found = store.open_input_file, store.get_file_info(root)
            if found.is_file:
                return {root: found.size}
            listing = store.get_file_info(fs.FileSelector(root, recursive=True))
        except (OSError, ArrowException) as error:
            raise UserError(f"cannot read {name}: {error}") from None
        sizes = {file.path: file.size for file in listing if file.is_file}
        chosen = sorted(path for path in sizes if _is_data(PurePath(path).relative_to(root)))
        if not chosen:
            raise UserError(f"{name} holds no CSV, JSON Lines, Parquet, msgpack or Avro file")
        return {path: sizes[path] for path in chosen}

    def _batches(self) -> Iterator[Batch]:
        offset = done = 0
        for path, size in self._sizes.items():
            try:
                with sys.stdin.buffer if self._piped else self._open(path) as file:
                    for batch in self._read(file, path, offset):
                        share = batch.share or (file.tell() / size if size else 0)
                        self._done, self._position = done, share * size
                        offset += batch.records
                        yield batch
            except (OSError, EOFError, UserError) as error:
                name = self.name if len(self._sizes) == 1 else path
                cause = getattr(error, "strerror", None) or error
                raise UserError(f"cannot read {name}: {cause}") from None
            done += size

    def _read(self, file: IO[bytes], path: str, offset: int) -> Iterator[Batch]:
        blocks = blocks_of(file)
        head = next(blocks, b"")
        blocks = itertools.chain([head], blocks)
        kind = _format_of(head, _extension(PurePath(path)), self._settings)
        if kind == "parquet":
            return binary_files.parquet_batches(file, blocks, offset)
        if kind == "avro":
            return binary_files.avro_batches(blocks, offset)
        if kind == "msgpack":
            return binary_files.msgpack_batches(blocks, offset)
        if kind == "json":
            return json_files.json_batches(text_blocks(blocks), offset)
        from stream_iforest.offline.files.csv import csv_batches

        return csv_batches(text_blocks(blocks), self._settings, offset)


def _extension(path: PurePath) -> str | None:
    """The format that a name gives, behind any `.gz`."""
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
    if suffixes and suffixes[-1] in (".gz", ".bz2", ".zst"):
        suffixes.pop()
    return _FORMATS.get(suffixes[-1]) if suffixes else None


def _is_data(path: PurePath) -> bool:
    """Spark and others keep their own notes in names that start with `_` or `.`."""
    return bool(_extension(path)) and not any(part.startswith(("_", ".")) for part in path.parts)


def _format_of(head: bytes, extension: str | None, settings: InputSettings) -> str:
    if head.startswith((b"PAR1\x15", b"Obj\x01")):
        return "parquet" if head.startswith(b"PAR1") else "avro"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError("it is a workbook or a zip archive; save or unpack it as CSV")
    if head.startswith(b"\xfd7zXZ"):
        raise UserError("it is compressed with xz; pipe it through `xz -dc`")
    if extension or settings.format != "json":
        if not extension and settings.format == "protobuf":
            raise UserError("Protobuf is read from Kafka only, as its files mark no records")
        return extension or settings.format
    if head and (0x80 <= head[0] <= 0x9F or head[:2] in (b"\xde\x00", b"\xde\x01")):
        return "msgpack"
    start = next(text_blocks(iter([head[:4096]])), b"").lstrip()
    return "json" if start.startswith((b"{", b"[")) else "csv"
