"""The chart of a problem: its measure before and during it, against the expected range."""

import math
from typing import Any

import numpy as np

from stream_iforest.pages import charts, duration, name
from stream_iforest.pages.findings import FindingCard, span_of
from stream_iforest.records import Finding, Floats, Problem, Trace

MAX_POINTS = 400
_LARGEST, _FARTHEST = 1e300, 1e15  # of values, and of times and offsets
_FEWEST_BEFORE = 10  # points that a chart keeps from before the problem, whatever their age
_PAD = 0.06
_UNCOUNTED = "not measured (no events, or not counted)"
_HOLE = 1.5  # usual pauses


def chart_of(record: Problem) -> charts.Chart | None:
    """None without a trace, or with one that makes no sense."""
    trace = record.get("trace")
    if not (trace and 0 <= trace["finding"] < len(record["findings"])):
        return None
    if max(abs(trace["start"]), abs(trace["stretch"]), abs(trace.get("every", 0))) > _FARTHEST:
        return None
    finding, points = record["findings"][trace["finding"]], _points(trace)
    x, y, low, high, marks = points.T
    if np.isnan(y).all():
        return None
    is_of_events, is_momentary = finding["measure"] == "value", trace.get("is_momentary")
    if is_of_events and not is_momentary:
        low[:], high[:] = _range_of(finding) if trace["measure"] == "value" else (np.nan, np.nan)
    has_band = not (is_momentary or np.isnan(low).all())

    chart = _frame(trace, points[:, :4])
    chart.title = _title(trace, finding)
    if has_band and "every" in trace:
        chart.band(x, low, high, "usual on average; a single point may stray")
    elif has_band:
        chart.band(x, low, high, "expected when it was flagged")
    else:
        chart.ranges(x, low, high, "expected of that event")
    chart.spans(_gaps(x, y), "hole", _UNCOUNTED if "every" in trace else "no data")
    chart.marks([trace["start"]], "limit", "the problem began")
    _draw_measure(chart, trace, x, y)
    chart.dots(x[marks > 0], y[marks > 0], "alarm", _meaning_of_marks(trace, finding))
    return chart


def _meaning_of_marks(trace: Trace, finding: Finding) -> str:
    if finding["measure"] != "value":
        return f"judged too {'low' if finding['direction'] == 'low' else 'high'}"
    if "every" in trace:
        return "has a flagged event"
    return "flagged" if trace.get("is_series") else "a sample of those flagged"


def _draw_measure(chart: charts.Chart, trace: Trace, x: Floats, y: Floats) -> None:
    is_curve = "every" in trace or trace.get("is_series")
    legend, steps = "measured" if is_curve else "a sample of events", np.diff(x[x < trace["start"]])
    if len(steps) and 2 * np.median(steps) < trace["stretch"] and trace.get("is_timed", True):
        legend += f", then the extremes of each {duration(trace['stretch'])}"
    (chart.curve if is_curve else chart.dots)(x, y, "measured", legend)


def _points(trace: Trace) -> Floats:
    """Rows of (x, value, low, high, mark), without a distant past that would crush the rest."""
    marked, every = {*trace.get("marked", ())}, enumerate(trace["points"])
    rows: list[Any] = [[*[*point, *[None] * 4][:4], at in marked] for at, point in every]
    points: Floats = np.array(rows[-MAX_POINTS:], np.float64).reshape(-1, 5)
    points = points[np.abs(points[:, 0]) < _FARTHEST].clip(-_LARGEST, _LARGEST)
    points = _without_pauses(points[points[:, 0].argsort(kind="stable")], trace["start"])
    if len(before := points[points[:, 0] < trace["start"], 0]) > _FEWEST_BEFORE:
        near = points[-1, 0] - before[-_FEWEST_BEFORE]
        points = points[points[:, 0] >= trace["start"] - 20 * near]
    return points


def _without_pauses(points: Floats, start: float) -> Floats:
    """Less the gaps that are no longer than the usual pause between two reports."""
    is_known = ~np.isnan(points[:, 1])
    times = points[is_known, 0]
    steps = np.diff(times[times <= start])  # later points may have been thinned
    if len(steps := steps if len(steps) > 2 else np.diff(times)) < 2:
        return points
    # Of events that come at random, long steps are common. Frequent holes must not count as such.
    pause = min(np.quantile(steps, 0.9, method="lower"), 3 * np.median(steps))
    is_hole = np.diff(times, prepend=-np.inf, append=np.inf) > _HOLE * pause
    kept: Floats = points[is_known | is_hole[is_known.cumsum()]]
    return kept


def _range_of(finding: Finding) -> tuple[float, float]:
    bounds = finding.get("expected", [])
    is_range = finding["direction"] in ("high", "low") and len(bounds) == 2
    if is_range and all(type(each) in (int, float) and abs(each) < _LARGEST for each in bounds):
        return bounds[0], bounds[1]
    return math.nan, math.nan


def _frame(trace: Trace, points: Floats) -> charts.Chart:
    first, last = min(points[0, 0], trace["start"]), max(points[-1, 0], trace["start"])
    pad = max((last - first) * _PAD / 4, 2.0)
    if trace.get("is_timed", True) and charts.is_in_calendar(first, last):
        across, label = charts.times(first - pad, last + pad), charts.time_label(first)
    else:
        across, label = charts.numbers(first - pad, last + pad), "offset"
    if trace["measure"] == "presence":
        return charts.Chart(across, charts.Axis(-0.4, 1.4, {0: "no", 1: "yes"}), label)
    least, most = float(np.nanmin(points[:, 1:])), float(np.nanmax(points[:, 1:]))
    pad = max((most - least) * _PAD, abs(most) * 1e-9, 1e-290) if most > least else abs(most) / 10
    least = 0 if 0 <= least < (most - least) / 2 else least - pad
    up = charts.numbers(least, most + pad, most_ticks=5)
    if trace["measure"] == "share":
        up = up._replace(ticks={tick: f"{100 * tick:.10g}%" for tick in up.ticks if tick <= 1})
    return charts.Chart(across, up, label)


def _gaps(x: Floats, y: Floats) -> Floats:
    """A row (start, end) for each stretch between two points that was not measured."""
    known = np.flatnonzero(~np.isnan(y))
    at = np.flatnonzero(np.diff(known) > 1)
    return np.column_stack([x[known[at]], x[known[at + 1]]])


def _title(trace: Trace, finding: Finding) -> str:
    card, every = FindingCard.of(finding), trace.get("every")
    span = span_of(every) if every else ""
    if finding["measure"] != "value":
        subject = "events" if finding["measure"] == "count" else card.subject
        return f"{f'{card.about}: ' * bool(card.about)}{subject} per {span}"
    state = "this value" if card.value is None else card.value
    state = f"{name(finding['field'])} is {'missing' if card.direction == 'missing' else state}"
    if trace["measure"] == "share":
        return f"share of all events in which {state}, per {span}"
    subject = f"whether {state}" if trace["measure"] == "presence" else name(trace.get("name", ""))
    alike = trace.get("alike", [])[:10]
    if alike and {*alike} == {*finding["about"]}:
        return f"{card.about}: {subject}"
    if alike:
        return f"{subject}, in events of the same {' and '.join(map(name, alike))}"
    return subject + ", in all events" * bool(card.about)
