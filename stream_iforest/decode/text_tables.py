"""Events that are the rows of a table of texts, which stand for values of any type, as in CSV."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stream_iforest.decode.columns import empty_cells, fill_shapes, read_only, times_from_texts
from stream_iforest.decode.read_ahead import ReadAhead
from stream_iforest.decode.scalars.intrinsics import address_of
from stream_iforest.decode.scalars.shapes import source_of
from stream_iforest.decode.scalars.text import text_cell
from stream_iforest.decode.scalars.times import DATE_STYLES
from stream_iforest.kernel import kernel
from stream_iforest.records import BOOLEAN, NUMBER, TEXT, Bytes, Cells, Codes, Floats, Ints
from stream_iforest.settings.input import InputSettings


def text_and_edges(texts: Any) -> tuple[Bytes, Ints]:
    """The bytes of an Arrow array of large strings, and where each starts and the last ends."""
    _, edges, text = texts.buffers()
    return read_only(text or b""), np.frombuffer(edges, np.int64, len(texts) + 1, texts.offset * 8)


def text_and_spans(column: Any) -> tuple[Bytes, Ints]:
    """An Arrow array as text: the bytes, and each value's `(start, end)`. Null is empty."""
    text, edges = text_and_edges(column.cast(pa.large_string()).fill_null(""))
    return text, np.column_stack([edges[:-1], edges[1:]])


class TextEvents(ReadAhead):
    """The rows of a record batch whose columns are all large strings."""

    def __init__(self, table: Any, settings: InputSettings, offsets: Ints) -> None:
        self.table, self._names = table, table.column_names
        # One array, column after column, since a call into Arrow costs as much as 1,000 cells.
        self._text, self._edges = text_and_edges(pa.concat_arrays(table.columns))
        self._firsts = {name: place * len(offsets) for place, name in enumerate(self._names)}
        self.offsets, self.indexes = offsets, np.zeros(len(offsets), np.int64)
        self.times = np.full(len(offsets), np.nan)
        if settings.time_path in self._firsts:
            spans = self._spans(self._firsts[settings.time_path] + np.arange(len(offsets)))
            self.times = times_from_texts(self._text, spans, DATE_STYLES[settings.dates])

    def _read(self, paths: tuple[str, ...], rows: range) -> Cells:
        chosen, sources = np.arange(rows.start, rows.stop), list(map(source_of, paths))
        cells = self._cells(chosen, firsts := [self._firsts.get(path, -1) for path, _ in sources])
        for place, (_, is_shape) in enumerate(sources):
            if is_shape and firsts[place] >= 0:
                fill_shapes(self._text, self._spans(firsts[place] + chosen), place, cells.codes)
        return cells

    def originals(self, rows: Sequence[int]) -> list[Any]:
        chosen, firsts = np.array(rows, np.int64), list(self._firsts.values())
        cells, text = self._cells(chosen, firsts), self._text.data
        starts, ends = self._spans((chosen[:, None] + firsts).ravel()).T.tolist()
        texts = [str(text[start:end], "utf-8") for start, end in zip(starts, ends, strict=True)]
        values = map(
            _json_value, texts, cells.values.ravel().tolist(), cells.kinds.ravel().tolist()
        )
        return [dict(zip(self._names, values, strict=False)) for _ in chosen]

    def _spans(self, places: Ints) -> Ints:
        return np.column_stack([self._edges[places], self._edges[places + 1]])

    def _cells(self, rows: Ints, firsts: list[int]) -> Cells:
        cells = empty_cells(len(rows), len(firsts))
        _fill(self._text, self._edges, rows, np.array(firsts, np.int64), *cells)
        return cells


@kernel
def _fill(
    text: Bytes, edges: Ints, rows: Ints, firsts: Ints, values: Floats, codes: Codes, kinds: Bytes
) -> None:
    """Write the cells of `rows`. `firsts` has each column's first place in `edges`, or -1."""
    base = address_of(text)
    for row in range(len(rows)):
        for column in range(len(firsts)):
            place = firsts[column] + rows[row]
            at, end = (edges[place], edges[place + 1]) if firsts[column] >= 0 else (0, 0)
            cell = text_cell(base + at, base + end)
            values[row, column], codes[row, column], kinds[row, column] = cell


def _json_value(text: str, number: float, kind: int) -> Any:
    """The value that a cell's text would be in JSON."""
    if kind == NUMBER:
        digits = text.strip().lstrip("+-")
        if not digits.isdigit():
            return number
        return text if digits[0] == "0" and len(digits) > 1 else int(text)  # 007 is a code
    return bool(number) if kind == BOOLEAN else text if kind == TEXT else None
