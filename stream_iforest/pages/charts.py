"""Charts as a few SVG paths, which `parts.chart` frames and labels.

A plotting library would take longer to import than most backtests take to run.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stream_iforest.records import Floats

MAX_TICKS = 8
_CALENDAR = -6e10, 2.5e11  # about the years 70 to 9900
_STYLES = "normal", "alarm", "third", "fourth", "muted"
_TIME_STEPS = {
    "s": ((1, 2, 5, 15, 30), "%H:%M:%S"),
    "m": ((1, 2, 5, 15, 30), "%H:%M"),
    "h": ((1, 3, 6, 12), "%b %d %H:%M"),
    "D": ((1, 2, 7, 14), "%Y-%m-%d"),
    "M": ((1, 2, 3, 6), "%b %Y"),
    "Y": ((1, 2, 5, 20, 100, 2000), "%Y"),
}


class Axis(NamedTuple):
    low: float
    high: float
    ticks: dict[float, str]
    transform: Callable[[Any], Any] = np.positive

    def percent(self, values: ArrayLike) -> Any:
        """The positions of `values` along the axis, from 0 to 100."""
        low, high = self.transform(self.low), self.transform(self.high)
        return 100 * (self.transform(np.clip(values, self.low, self.high)) - low) / (high - low)


def numbers(low: float, high: float, most_ticks: int = MAX_TICKS) -> Axis:
    """A linear axis with ticks at round numbers.

    >>> list(numbers(0.31, 0.74).ticks.values())
    ['0.4', '0.5', '0.6', '0.7']
    """
    high = high if high > low else low + max(1, abs(low) / 10)
    power = 10.0 ** math.floor(math.log10((high - low) / most_ticks))
    step = next(n * power for n in (1, 2, 5, 10, 20) if high - low <= n * power * most_ticks)
    ticks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(low, high, {tick: f"{tick:,.12g}" for tick in ticks})


def logarithmic(high: float) -> Axis:
    """A log1p axis from 0 to above `high`, on which a count of 1 is visible."""
    mantissas = (1, 3) if high < 100 else (1,)
    ticks = [0, *(mantissa * 10**power for power in range(20) for mantissa in mantissas)]
    high = next(tick for tick in ticks if tick > high) if high < 100 else high * 1.15
    return Axis(0, high, {tick: f"{tick:,}" for tick in ticks if tick <= high}, np.log1p)


def times(low: float, high: float) -> Axis:
    """An axis of epoch seconds, with ticks at round times of UTC.

    >>> list(times(1357016400, 1388548800).ticks.values())[:2]
    ['Mar 2013', 'May 2013']
    """
    for unit, (steps, pattern) in _TIME_STEPS.items():
        kind = f"M8[{unit}]"
        first, last = np.array([int(low), int(high)], "M8[s]").astype(kind).astype(int).tolist()
        for step in steps:
            if last - first < step * MAX_TICKS:
                ticks = np.arange(first // step + 1, last // step + 1) * step
                moments = ticks.astype(kind).astype("M8[s]")
                labels = {t.astype(int): t.item().strftime(pattern) for t in moments}
                return Axis(low, high, labels)
    return numbers(low, high)


def is_in_calendar(low: float, high: float) -> bool:
    return bool(_CALENDAR[0] < low <= high < _CALENDAR[1])


def moment(seconds: float) -> str:
    """
    >>> moment(1798871474.9)
    '2027-01-02 06:31:14'
    """
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")


def time_label(first: float) -> str:
    return f"event time (UTC), from {moment(first)[:10]}"


class Layer(NamedTuple):
    shape: str
    style: str  # a colour of style.css
    legend: str
    path: str


@dataclass
class Chart:
    x: Axis
    y: Axis
    x_label: str
    layers: list[Layer] = field(default_factory=list)
    title: str = ""

    def bars(self, edges: ArrayLike, heights: ArrayLike, style: str, legend: str) -> None:
        outline = np.concatenate([[0], np.repeat(np.nan_to_num(heights), 2), [0]])
        path = "M" + " ".join(self._points(np.repeat(edges, 2), outline))
        self.layers.append(Layer("bars", style, legend, path))

    def line(self, x: ArrayLike, y: ArrayLike, style: str, legend: str) -> None:
        if points := self._points(x, y):
            self.layers.append(Layer("line", style, legend, "M" + " ".join(points)))

    def curve(self, x: Floats, y: Floats, style: str, legend: str) -> None:
        """A solid line that breaks where `y` is NaN. A point between two breaks is a dot."""
        parts = (" ".join(self._points(x[part], y[part])) for part in _unbroken(y))
        self.layers.append(Layer("curve", style, legend, "".join(f"M{p}h0" for p in parts)))

    def band(self, x: Floats, low: Floats, high: Floats, legend: str) -> None:
        """The area between two curves. That of one point has the chart's whole width."""
        if x[0] == x[-1]:
            x, low, high = np.array([self.x.low, self.x.high]), low[[0, -1]], high[[0, -1]]
        outlines = (
            self._points(x[part], low[part]) + self._points(x[part], high[part])[::-1]
            for part in _unbroken(low + high)
        )
        path = "".join(f"M{' '.join(outline)}z" for outline in outlines)
        self.layers.append(Layer("band", "normal", legend, path))

    def ranges(self, x: Floats, low: Floats, high: Floats, legend: str) -> None:
        """A vertical bar at each `x` that has a range."""
        pairs = zip(self._points(x, low), self._points(x, high), strict=False)
        if path := "".join(f"M{bottom} {top}" for bottom, top in pairs):
            self.layers.append(Layer("ranges", "normal", legend, path))

    def spans(self, spans: Floats, style: str, legend: str) -> None:
        """Shades the chart's whole height for each row (start, end)."""
        edges = self.x.percent(spans).tolist()
        path = "".join(
            f"M{start:.2f},0 {start:.2f},100 {end:.2f},100 {end:.2f},0z" for start, end in edges
        )
        if path:
            self.layers.append(Layer("bars", style, legend, path))

    def dots(self, x: ArrayLike, y: ArrayLike, style: str, legend: str) -> None:
        if points := self._points(x, y):
            self.layers.append(Layer("dots", style, legend, "".join(f"M{p}h0" for p in points)))

    def marks(self, x: ArrayLike, style: str, legend: str) -> None:
        """Vertical lines through the whole chart."""
        if path := "".join(f"M{at:.2f},0v100" for at in self.x.percent(x).tolist()):
            self.layers.append(Layer("marks", style, legend, path))

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        pairs = zip(self.x.percent(x).tolist(), self.y.percent(y).tolist(), strict=True)
        return [f"{x:.2f},{100 - y:.1f}" for x, y in pairs if not math.isnan(x + y)]


def _unbroken(values: Floats) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.isnan(values), prepend=True, append=True)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))


def histogram(
    edges: Floats, counts: Mapping[str, ArrayLike], x_label: str, cut: float | None = None
) -> Chart:
    """Overlaid histograms of `counts` on a log scale, with a vertical line at `cut`."""
    tallest = np.max([np.asarray(series) for series in counts.values()], axis=0)
    used = np.flatnonzero(tallest) if tallest.any() else np.arange(len(tallest))
    ends = [edges[max(used[0] - 1, 0)], edges[min(used[-1] + 2, len(tallest))]]
    ends += [] if cut is None else [cut]
    chart = Chart(numbers(min(ends), max(ends)), logarithmic(tallest.max()), x_label)
    for number, (legend, series) in enumerate(counts.items()):
        chart.bars(edges, series, _STYLES[number % len(_STYLES)], legend)
    if cut is not None:
        chart.line([cut, cut], [0, chart.y.high], "limit", "cut-off")
    return chart
