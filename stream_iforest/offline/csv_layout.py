"""How a CSV file is laid out, judged from its first lines: separator, titles and header."""

import csv
import logging
import re
from collections import Counter
from typing import NamedTuple

from clevercsv import Detector

from stream_iforest.decode import cells_of
from stream_iforest.decode.arrays import column_names
from stream_iforest.decode.limits import VALUES_IN_EVENT
from stream_iforest.errors import UserError
from stream_iforest.paths import BARE_VALUE
from stream_iforest.records import TEXT

log = logging.getLogger(__name__)

SEPARATORS = [",", ";", "\t", "|"]

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 32_000
_HAS_DIGITS_FIRST = re.compile(r"[-+−(.,$€£¥ ]*\d")  # noqa: RUF001


class Layout(NamedTuple):
    separator: str
    names: list[str]
    header: list[str]  # its cells as written; a file joined from several repeats them
    skipped: int  # lines before the first record
    short_rows: bool  # whether rows leave out their last cells when those are empty
    sample: list[list[str]]


def cells_in(line: str, separator: str) -> list[str]:
    """Raises csv.Error when a quote is left open."""
    if '"' not in line:
        return line.split(separator)
    cells = next(csv.reader([line, "\0"], delimiter=separator, skipinitialspace=True))
    if cells[-1].endswith("\0"):
        raise csv.Error("open quote")
    return cells


def layout_of(text: str) -> Layout | None:
    """None for a text with no cells."""
    lines = text.split("\n", _SAMPLE_LINES)[:-1]
    separator = _separator(lines)
    rows = {number: _stripped(line, separator) for number, line in enumerate(lines)}
    rows = {
        number: row for number, row in rows.items() if any(row) and not _is_note(row[0], number)
    }
    if not rows:
        return None
    body = list(rows.values())[len(rows) // 2 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    at, skipped = _find_header(rows, body, width)
    header = [] if at is None else rows[at]
    while len(header) > width and not header[-1]:
        header.pop()
    if max(len(header), width) > VALUES_IN_EVENT:
        raise UserError(f"it has more than {VALUES_IN_EVENT:,} columns")
    names = _names(header, width if at is None else len(header))
    if at is not None and len(header) == width - 1 and all(row[-1] for row in body) and width > 2:
        names.insert(0, "row")  # R writes no name over its row names
    sample = [row for number, row in rows.items() if number >= skipped]
    short = sum(len(row) < len(names) for row in sample)
    short_rows = short > 1 + len(sample) // 50 and all(row[-1] for row in sample)
    return Layout(separator, names, header, skipped, short_rows, sample)


def _is_note(first_cell: str, number: int) -> bool:
    return number == 0 and first_cell.startswith(("sep=", "```"))


def _stripped(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in cells_in(line, separator)]
    except csv.Error:
        return [line]


def _separator(lines: list[str]) -> str:
    if lines and (told := re.fullmatch(r'"?sep=([ -~\t])"?', lines[0])):
        return told[1]
    filled = [line for line in lines if line.strip()]
    # A separator stands in the header too, which tells `1,5;2,5` from `1,5,2,5`.
    wordy = [line for line in filled[:30] if not re.search(r"(^|[,;\t|])\s*\"?-?\d", line)]
    likely = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in filled) > len(filled)]
    if wordy:
        likely = [mark for mark in likely if any(mark in line for line in wordy)] or (
            [] if all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in filled[1:]) else likely
        )
    elif len(likely) > 1 and "," in likely:
        likely.remove(",")
    if len(likely) > 1:
        sample = "\n".join(filled)[:_SAMPLE_CHARACTERS]
        dialect = Detector().detect(sample, delimiters=likely)
        return dialect.delimiter if dialect and dialect.delimiter in likely else likely[0]
    if likely:
        return likely[0]
    if filled and all(re.fullmatch(r"[-+.\deE]+( [-+.\deE]+)+", line) for line in filled[1:][-9:]):
        return " " if len(filled) > 1 else ","
    return next(
        (mark for mark in SEPARATORS if filled and mark in filled[0]), ";" if filled[1:] else ","
    )


def _find_header(
    rows: dict[int, list[str]], body: list[list[str]], width: int
) -> tuple[int | None, int]:
    """The line of the column names, if there is one, and the line of the first record."""
    columns = [[row[at] for row in body if at < len(row) and row[at]] for at in range(width)]
    numeric = [at for at, cells in enumerate(columns) if 2 * _count_numbers(cells) > len(cells)]
    used = sum(map(bool, columns))
    full = [number for number, row in rows.items() if len(row) >= width - 1 and _fills(row, used)]
    if not full or not numeric:
        first = (full or list(rows))[0]
        return first, first + 1
    if rows[full[0]] in ([*map(str, range(width))], ["", *map(str, range(width - 1))]):
        return full[0], full[0] + 1  # as pandas names columns that had no names
    headings: list[int] = []
    for number in full[:30]:
        cells = [rows[number][at] for at in numeric if at < len(rows[number])]
        words, numbers = _count_words(cells), _count_numbers(cells)
        if words and (not numbers or number == full[0]):
            # What stands above a blank line was a title.
            headings = [*headings, number] if number - 1 in headings else [number]
        elif headings and (number - 1 in headings or _is_body(rows, number)):
            break
    if not headings:
        log.warning("The file has no header, so its columns are named by their place.")
        return None, full[0]
    # Group names above the header, and units below it, repeat themselves or leave gaps.
    best = max(headings, key=lambda number: (len(rows[number]) >= width, len({*rows[number], ""})))
    below = rows.get(best + 1, [])
    units = _count_words([below[at] for at in numeric if at < len(below)])
    has_units = units and not _count_numbers(below) and len(below) == len(rows[best])
    return best, best + 1 + bool(has_units)


def _fills(row: list[str], used: int) -> bool:
    return 2 * sum(map(bool, row)) > used or (used == 2 and not row[0] and len(row) == 2)


def _is_body(rows: dict[int, list[str]], number: int) -> bool:
    return all(number + step in rows for step in range(10))


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_HAS_DIGITS_FIRST.match(cell)) for cell in cells)


def _count_words(cells: list[str]) -> int:
    words = [cell for cell in cells if not _HAS_DIGITS_FIRST.match(cell)]
    return int((cells_of(words).kinds == TEXT).sum())


def _names(header: list[str], width: int) -> list[str]:
    if not header:
        return list(column_names(width)) if width > 1 else [BARE_VALUE]
    names: dict[str, None] = {}
    for place, cell in enumerate(header):
        name = (cell.lstrip("# ") if place == 0 and cell.startswith("# ") else cell) or f"x{place}"
        names[f"{name}_{place + 1}" if name in names else name] = None
    return list(names)
