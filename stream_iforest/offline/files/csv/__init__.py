"""The records of a CSV file. Every cell is read as text, so no column has a type to outgrow."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from stream_iforest.decode.columns import piece_size
from stream_iforest.decode.refining import refined
from stream_iforest.decode.text_tables import TextEvents
from stream_iforest.offline.files.batches import FileBatch
from stream_iforest.offline.files.blocks import whole_lines
from stream_iforest.offline.files.csv.directives import without_directives
from stream_iforest.offline.files.csv.layout import layout_of
from stream_iforest.offline.files.csv.numbers import plain_numbers, styles_of
from stream_iforest.offline.files.csv.rows import rows_in
from stream_iforest.records import Events, Ints, Refusal
from stream_iforest.settings.input import InputSettings

_MARKS = {"comma": ",", "point": ".", None: None}
# Only a block of short lines passes these. Each such line is a full row of cells, or a reject.
_BATCH_LINES = 2**17


def csv_batches(
    blocks: Iterator[bytes], settings: InputSettings, offset: int
) -> Iterator[FileBatch]:
    """A file's records, numbered from `offset`, from its blocks of UTF-8 text."""
    # A file joined from several has a byte-order mark before each header.
    lines = (b.decode(errors="surrogateescape").replace("\ufeff", "") for b in whole_lines(blocks))
    texts = without_directives(lines)
    head = next(texts, "")
    layout = layout_of(head)
    if layout is None:
        return
    styles = styles_of(layout, _MARKS[settings.decimal])
    body = itertools.chain([head.split("\n", layout.skipped)[-1]], texts)
    most_lines = min(_BATCH_LINES, piece_size(len(layout.names)))
    pieces = (piece for block in body for piece in _pieces(block, most_lines))
    text = next(pieces)
    for following in itertools.chain(pieces, [None]):
        columns, refusals, text = rows = rows_in(text, layout, offset, last=following is None)
        for place, style in styles.items():
            columns[place] = plain_numbers(columns[place], style)
        table, records = pa.RecordBatch.from_arrays(columns, layout.names), rows.records
        offsets = np.delete(np.arange(records), [each.offset - offset for each in refusals])
        yield FileBatch(records, functools.partial(_events, table, offsets + offset, refusals))
        offset, text = offset + records, text + (following or "")


def _pieces(text: str, most_lines: int) -> list[str]:
    """Whole lines as one or more texts of at most `most_lines`."""
    if text.count("\n") <= most_lines:
        return [text]
    lines = text.split("\n")[:-1]
    starts = range(0, len(lines), most_lines)
    return ["\n".join(lines[start : start + most_lines]) + "\n" for start in starts]


def _events(
    table: Any,
    offsets: Ints,
    refusals: list[Refusal],
    settings: InputSettings,
    paths: tuple[str, ...],
) -> Events:
    events = TextEvents(table, settings, offsets)
    events.refusals = refusals
    return refined(lambda _: events, settings, paths)
