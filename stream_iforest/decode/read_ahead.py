"""Events of a table, whose cells are read a block of rows at a time and then kept."""

from abc import abstractmethod
from typing import NamedTuple

from stream_iforest.decode.columns import piece_size
from stream_iforest.records import Cells, Events


class _Block(NamedTuple):
    paths: tuple[str, ...]
    rows: range
    cells: Cells

    def holds(self, paths: tuple[str, ...], start: int, stop: int) -> bool:
        return self.rows.start <= start and stop <= self.rows.stop and paths == self.paths


class ReadAhead(Events):
    """A read has a cost for each column, and a file's batch is asked for its cells twice."""

    _block: _Block | None = None

    @abstractmethod
    def _read(self, paths: tuple[str, ...], rows: range) -> Cells: ...

    def cells(self, paths: tuple[str, ...]) -> Cells:
        return self._read(paths, range(len(self)))

    def cells_in(self, paths: tuple[str, ...], part: slice) -> Cells:
        start, stop, _ = part.indices(len(self))
        if self._block is None or not self._block.holds(paths, start, stop):
            rows = range(start, max(stop, min(start + piece_size(len(paths)), len(self))))
            self._block = _Block(paths, rows, self._read(paths, rows))
        first = self._block.rows.start
        return self._block.cells.part(slice(start - first, stop - first))
