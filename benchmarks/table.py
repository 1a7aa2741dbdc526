"""What a benchmark measures, and the one table that holds it all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

WIDTHS = 8, 30, 300
ABOUT_TEN = 12  # times the time, at most, for ten times the work
LEVEL = 0.8  # the factor by which memory counts as level, as a stream grows
TENTH = "a tenth of them"  # the peer of such a figure

Unit = Literal["s", "MB", "%", "times"]


@dataclass(frozen=True)
class Row:
    """One cell of the table. Every figure is a cost, so less is better."""

    interface: str
    feature: str
    batch: int | str
    fields: int
    ours: float  # CPU seconds an event, unless `feature` or `unit` says otherwise
    peers: Mapping[str, float] = field(default_factory=dict)  # the same cost, by name
    unit: Unit = "s"
    factor: float | None = None  # a target: the fastest peer costs at least this many times ours
    limit: float | None = None  # a target: ours costs at most this

    @property
    def peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__, default="")

    @property
    def ratio(self) -> float:
        return self.peers[self.peer] / self.ours

    @property
    def missed(self) -> bool:
        """Written so that a figure that is NaN is a miss."""
        fast_enough = self.factor is None or self.ratio >= self.factor
        return not (fast_enough and (self.limit is None or self.ours <= self.limit))

    @property
    def target(self) -> str:
        least = [f"≥ {self.factor:g}x"] if self.factor is not None else []
        most = [f"≤ {amount(self.limit, self.unit)}"] if self.limit is not None else []
        return ", ".join(least + most)

    def __str__(self) -> str:
        text = amount(self.ours, self.unit) + (f", {_rounded(self.ratio)}x" if self.peers else "")
        return f"**{text}**" if self.missed else text


def amount(value: float, unit: Unit) -> str:
    if unit == "s":
        scales = (1, "s"), (1e-3, "ms"), (1e-6, "µs")
        scale, prefixed = next((each for each in scales if value >= each[0]), (1e-9, "ns"))
        return f"{_rounded(value / scale)} {prefixed}"
    return _rounded(value) + ("%" if unit == "%" else f" {unit}")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def markdown(rows: Sequence[Row]) -> str:
    """A line for each interface, feature and batch, and a column for each width."""
    features: dict[tuple[str, str], dict[int | str, dict[int, Row]]] = {}
    for row in rows:
        batches = features.setdefault((row.interface, row.feature), {})
        batches.setdefault(row.batch, {})[row.fields] = row
    widths = sorted({*WIDTHS, *(row.fields for row in rows)})
    lines = [
        ["Interface", "Feature", "Batch", *(f"{n} fields" for n in widths), "Peer", "Target"],
        ["---", "---", *["---:"] * (1 + len(widths)), "---", "---"],
    ]
    interfaces = [interface for interface, _ in features]
    for interface, feature in sorted(features, key=lambda key: interfaces.index(key[0])):
        for place, (batch, cells) in enumerate(features[interface, feature].items()):
            names = ["", ""] if place else [interface, feature]
            size = f"{batch:,}" if isinstance(batch, int) else batch
            lines.append([*names, size, *_line(cells, widths)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _line(cells: Mapping[int, Row], widths: list[int]) -> list[str]:
    rows = [cells[width] for width in sorted(cells)]
    peers = " / ".join(name for name, _ in groupby(row.peer for row in rows))
    targets = " / ".join(dict.fromkeys(row.target for row in rows if row.target))
    verdict = "MISSED" if any(row.missed for row in rows) else "met"
    figures = [str(cells.get(width, "")) for width in widths]
    return [*figures, peers, targets and f"{targets}: {verdict}"]
