"""The chart of each kind of problem, from the detector's own records to a browser."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest import Pipeline
from stream_iforest.offline.backtest.report import Report
from stream_iforest.pages.traces import chart_of
from tests.support.pages import START
from tests.support.problems import finding, problem
from tests.support.topic import BY_SERVICE, requests


def show(page, events, **settings):
    pipeline, report = Pipeline(**settings), Report("in")
    report.add(pipeline.process(events))
    report.problems.finish(pipeline.topic.open_problems)
    page.set_content(report.html(pipeline.status))
    page.emulate_media(media="print")  # which unfolds every problem


def boxes(page, title, *layers):
    figure = page.locator(".problem figure", has=page.get_by_text(title, exact=True)).last
    return [figure.locator(f"path.{layer}").bounding_box() for layer in layers]


def test_each_kind_of_problem_stands_out_from_its_past(page):
    log = requests(2.6)
    log.columns["status"][log.between(2400, 2700, 0.3, service="web")] = 500
    log.columns["ms"][log.between(4200, 4500, service="api")] *= 3
    log.columns["status"][np.searchsorted(log.age, 7800)] = 418
    log.columns["ms"][log.between(8700, 9000, service="web").argmax()] = 1e6
    log.keep(~log.between(6000, 6300, service="auth"))
    show(page, log.table(), **BY_SERVICE)
    for title, is_above in {
        "service=web: share of status 500 per minute": True,
        "service=api: median of ms per minute": True,
        "service=auth: events per minute": False,
        "service=web: ms": True,
    }.items():
        band, red, began, measured = boxes(page, title, "band", "alarm", "marks", "measured")
        assert measured["x"] + 100 < began["x"] <= red["x"] + 5
        assert red["y"] < band["y"] - 20 if is_above else red["y"] > band["y"] + band["height"]
    [seen] = boxes(page, "share of all events in which status is 418, per minute", "alarm")
    assert seen["width"] < 30
    assert "No single event was flagged" in page.inner_text(".problem:has-text('no events')")


def test_a_gap_in_a_series_is_not_bridged(page, rng):
    values = rng.normal(50, 1, 600) + 40 * (np.arange(600) >= 597)
    events = [{"t": START + 60 * n, "heat": x} for n, x in enumerate(values) if not 540 < n < 570]
    show(page, events, input={"time": "t"}, rollups=None)
    figure = page.locator(".problem figure").last
    before, after = (
        [float(x) for x in re.findall(r"([\d.]+),", part)]
        for part in figure.locator("path.curve").get_attribute("d").split("M")[1:]
    )
    hole = re.findall(r"([\d.]+),", figure.locator("path.hole").get_attribute("d"))
    assert (float(hole[0]), float(hole[-1])) == (before[-1], after[0])
    assert len(after) == 30  # up to the end of the file, though its problem has no later record
    assert "no data" in figure.inner_text()


def traced(points, **trace):
    record = problem(1, findings=[finding() | {"measure": trace.pop("of", "value")}])
    bare = {"finding": 0, "measure": "value", "start": START + 2, "stretch": 1, "points": points}
    return record | {"trace": bare | trace}


def test_a_range_that_held_for_one_event_is_drawn_only_there():
    points = [[START, 900], [START + 1, 900], [START + 2, 900, 100, 200], [START + 3, 900]]
    layers = {
        layer.shape + layer.style: layer.path
        for layer in chart_of(traced(points, is_momentary=True)).layers
    }
    assert "bandnormal" not in layers
    assert layers["rangesnormal"].count("M") == layers["dotsalarm"].count("M") == 1


NUMBER = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.lists(st.none() | NUMBER, max_size=5), max_size=15),
    st.fixed_dictionaries(
        {"start": NUMBER, "measure": st.sampled_from(["value", "share", "presence", "count"])},
        optional={
            "every": NUMBER,
            "stretch": NUMBER,
            "is_timed": st.booleans(),
            "of": st.just("p95"),
        },
    ),
)
def test_any_numbers_give_a_chart_within_its_frame_or_none(points, trace):
    if chart := chart_of(traced(points, **trace)):
        drawn = re.findall(r"[^MHhvz, ]+", " ".join(layer.path for layer in chart.layers))
        assert all(0 <= float(number) <= 100 for number in drawn)
