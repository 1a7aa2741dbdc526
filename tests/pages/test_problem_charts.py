"""The chart of each kind of problem, from the detector's own records to a browser."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest import Pipeline
from stream_iforest.offline.backtest.report import Report
from stream_iforest.pages import _templates
from stream_iforest.pages.findings import FindingCard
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
        for layer in chart_of(traced(points, is_momentary=True, marked=[2])).layers
    }
    assert "bandnormal" not in layers
    assert layers["rangesnormal"].count("M") == layers["dotsalarm"].count("M") == 1


def test_the_usual_pause_between_reports_is_no_hole():
    hours = [hour for hour in range(-20, 4) if not -10 < hour < -5]
    points = [
        [START + 3600 * (hour + half / 2), None if half else 1] for hour in hours for half in (0, 1)
    ]
    chart = chart_of(traced(points[:-1], of="median", measure="median", every=60))
    layers = {layer.style: layer for layer in chart.layers}
    assert layers["measured"].path.count("M") == 2
    edges = [float(x) for x in re.findall(r"([\d.]+),", layers["hole"].path)][::2]
    assert edges == pytest.approx(chart.x.percent(START + 3600 * np.array([-10, -5])), abs=0.01)
    assert layers["hole"].legend.startswith("not measured")


def test_a_sample_beyond_the_band_is_red_only_if_it_was_flagged():
    record = traced([[START + 2, 9e9], [START + 3, 8e9]], marked=[0])
    [red] = (layer for layer in chart_of(record).layers if layer.style == "alarm")
    assert red.path.count("M") == 1


def test_a_count_is_given_over_the_same_time_as_in_its_sentence():
    count = finding() | {"about": {}, "measure": "count", "value": 0, "direction": "low"}
    thin, busy = count | {"expected": [0.121, 3.03]}, count | {"expected": [117, 230]}
    assert (
        FindingCard.of(thin | {"every": 60}).text
        == "events per hour is 0 (low), usually 7.26 to 182"
    )
    assert FindingCard.of(busy | {"every": 300}).subject == "events per 5 minutes"


def test_a_finding_says_what_its_range_is_given_and_why_it_has_no_chart(page, rng):
    events = [{"size": x, "fee": rng.normal(x, 0.1)} for x in rng.normal(50, 10, 4000)]
    events[3500:3520] = [{"size": 40.0 + n / 9, "fee": 60.0 + n / 7} for n in range(20)]
    show(page, events)
    assert re.search(
        r"usually \S+ to \S+ given (size|fee)", " ".join(page.locator(".finding").all_inner_texts())
    )
    assert "No chart" not in page.inner_text("#problems")
    show(page, events, alerts={"include": []})
    assert "are withheld, by alerts.include" in page.inner_text("#problems")


def test_a_warnings_backticks_are_code_and_its_markup_is_text():
    parts = _templates.get_template("parts.html").module
    assert "<code>&lt;b&gt;</code> and `x" in parts.warnings(["`<b>` and `x"], "in")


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
