"""The records of a CSV file. Every cell is read as text, so no column has a type to outgrow."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from stream_iforest.decode import limits
from stream_iforest.decode.json.framing import text_of
from stream_iforest.decode.tables import TableEvents
from stream_iforest.errors import UserError
from stream_iforest.offline.files.blocks import Batch, whole_lines
from stream_iforest.offline.files.csv.dialect import LINES_IN_RECORD, record_at
from stream_iforest.offline.files.csv.layout import Layout, layout_of
from stream_iforest.offline.files.csv.numbers import Style, plain_numbers, styles_of
from stream_iforest.pages import count
from stream_iforest.records import Events, Ints, Refusal
from stream_iforest.settings.input import InputSettings

_MARKS = {"comma": ",", "point": ".", None: None}
_TOTALS = re.compile(r'\W*((grand )?totals?|sum|summe|gesamt):?"?\s*[,;\t|]', re.IGNORECASE)


def csv_batches(blocks: Iterator[bytes], settings: InputSettings, offset: int) -> Iterator[Batch]:
    texts = map(_as_text, whole_lines(blocks))
    head = next(texts, "")
    if len(re.findall("[\x01-\x08]", head[:4096])) > 5 + len(head[:4096]) // 100:
        raise UserError("it is not text, and its name does not end in a format that is known")
    layout = layout_of(head)
    if layout is None:
        return
    styles = styles_of(layout, _MARKS[settings.decimal])
    text = head.split("\n", layout.skipped)[-1]
    for following in itertools.chain(texts, [None]):
        table = None if following is None and _totals_line(text) else _regular(text, layout)
        refusals: list[Refusal] = []
        if table is None:
            table, refusals, text = _line_by_line(text, layout, offset, following is None)
        else:
            text = ""
        records = len(table) + len(refusals)
        offsets = np.delete(np.arange(records), [each.offset - offset for each in refusals])
        table = _respelled(table, styles)
        yield Batch(records, functools.partial(_events, table, offsets + offset, refusals))
        offset, text = offset + records, text + (following or "")


def _as_text(block: bytes) -> str:
    try:
        return block.decode()
    except UnicodeDecodeError:
        return "\n".join(map(text_of, block.split(b"\n")))


def _events(
    table: Any, offsets: Ints, refusals: list[Refusal], settings: InputSettings, _: tuple[str, ...]
) -> Events:
    events = TableEvents(table, settings, offsets, untyped=True)
    events.refusals = refusals
    return events


def _respelled(table: Any, styles: dict[int, Style]) -> Any:
    columns = [
        plain_numbers(column, styles[place]) if place in styles else column
        for place, column in enumerate(table.columns)
    ]
    return pa.RecordBatch.from_arrays(columns, table.column_names)


def _regular(text: str, layout: Layout) -> Any:
    """The table, if each line is one whole record with something in it; else None."""
    separator, data = layout.separator, text.encode()
    quotes = '"' in text
    if len(data) > limits.MESSAGE_BYTES or (quotes and f'{separator} "' in text):
        return None
    names = [str(place) for place in range(len(layout.names))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    if quotes and (len(table) != data.count(b"\n") or "\n" in columns[-1][-1].as_py()):
        return None
    blank, heading = (_all_cells(columns, cells) for cells in ([""] * len(names), layout.header))
    return None if blank or heading else pa.RecordBatch.from_arrays(columns, layout.names)


def _all_cells(columns: list[Any], cells: list[str]) -> bool:
    """Whether some row consists of `cells`."""
    rows = None
    for column, cell in zip(columns, cells, strict=False):
        part = column if rows is None else column.take(rows)
        found = pc.indices_nonzero(pc.equal(pc.ascii_trim(part, " \t"), cell))
        rows = found if rows is None else rows.take(found)
        if not len(rows):
            break
    return rows is not None and len(rows) > 0


def _totals_line(text: str) -> str | None:
    """The last line, if it sums up the others."""
    lines = text.rstrip("\n\t ,;|").rsplit("\n", 20)
    return (
        lines[-1]
        if sum(bool(_TOTALS.match(line)) for line in lines) == 1 and _TOTALS.match(lines[-1])
        else None
    )


def _line_by_line(
    text: str, layout: Layout, offset: int, last: bool
) -> tuple[Any, list[Refusal], str]:
    """The table, the refusals, and the lines of a record that the next block may finish."""
    lines, width = text.split("\n")[:-1], len(layout.names)
    totals = _totals_line(text) if last else None
    rows: list[list[str]] = []
    refusals: list[Refusal] = []
    at = 0
    while at < len(lines):
        cells, size = record_at(lines, at, layout.separator)
        if size > 1 and len(cells or ()) != width:  # two stray quotes, not one long cell
            cells, size = None, 1
        if cells is None and not last and len(lines) - at < LINES_IN_RECORD:
            break
        line, at = lines[at], at + size
        bare = [cell.strip(" \t") for cell in cells or ()]
        if cells is not None and (not any(bare) or bare[:width] == layout.header or line == "```"):
            continue
        if len(line) > limits.MESSAGE_BYTES:
            problem = limits.TOO_LARGE
        elif cells is None:
            problem = "malformed", "a quote in the row is never closed"
        elif any(bare[width:]) or (len(cells) < width and not layout.short_rows):
            found = count(len(cells), "cell")
            problem = "malformed", f"the row has {found} where the header has {width}"
        elif totals and line.startswith(totals):
            problem = "not_an_event", "the last row holds totals"
        else:
            rows.append(cells[:width] + [""] * (width - len(cells)))
            continue
        refusals.append(Refusal(offset + len(rows) + len(refusals), 0, *problem, line.encode()))
    columns = [pa.array(cells, pa.large_string()) for cells in zip(*rows, strict=True)]
    table = pa.RecordBatch.from_arrays(
        columns or [pa.array([], pa.large_string())] * width, layout.names
    )
    return table, refusals, "".join(f"{line}\n" for line in lines[at:])
