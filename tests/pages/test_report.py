import json
import pickle
import re
import subprocess

import numpy as np
import pytest

from stream_iforest import Detector
from stream_iforest.offline.backtest.event_times import EventTimes
from stream_iforest.offline.backtest.problems import MAX_PROBLEMS, ProblemList
from stream_iforest.offline.backtest.report import MAX_INCIDENTS, Report
from stream_iforest.offline.backtest.timeline import Timeline
from tests.support.pages import (
    START,
    alert,
    assert_text_stayed_text,
    closed,
    hostile_events,
    result_of,
)
from tests.support.parts import COMMAND
from tests.support.problems import problem


def backtest(folder, lines, *options):
    (folder / "in.jsonl").write_text("\n".join(lines))
    command = [COMMAND, "backtest", "in.jsonl", "--out", "out", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "out" / "report.html"


def test_in_a_browser_it_is_whole_offline_and_text_stays_text(page, tmp_path, rng):
    events = hostile_events(rng)
    events[-1]["fraud"] = 1
    lines = ["{broken", *(json.dumps({"fraud": 0} | event) for event in events)]
    path = backtest(tmp_path, lines, "--set=input.time=t", "--set=entity=who", "--label=fraud")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    assert requests == [path.as_uri()]
    text = page.inner_text("body")
    assert re.search(r"Events\s+3,000", text)
    assert re.search(r"malformed\s+1\s+offset 0", text)
    assert "ROC AUC" in text
    assert "event time (UTC)" in text
    dots, limit = (page.locator(f"#timeline path.{s}").bounding_box() for s in ("dots", "limit"))
    assert dots["y"] < limit["y"]
    assert page.locator("path.bars").count() == 3
    assert page.locator(".gauge").first.is_visible()
    assert_text_stayed_text(page)


def test_a_file_of_three_rows_says_that_nothing_was_scored(tmp_path):
    html = backtest(tmp_path, ['{"a": 1}'] * 3).read_text()
    assert "No event was scored" in html
    assert "warm-up" in html
    assert "<svg" not in html


def test_values_outside_include_stay_out(rng):
    events = [{"id": "p", "salary": x, "card": "c-1"} for x in rng.normal(50, 1, 3000).tolist()]
    events[-1] = {"id": "shown-id", "salary": 987_654.0, "card": "secret-card"}
    detector, report = Detector(entity="card", alerts={"include": ["id"]}), Report("in")
    report.add(detector.process(events))
    html = report.html(detector.status)
    assert "shown-id" in html
    assert "salary is unusually high" in html
    assert not re.search("987,?654|secret-card", html)


def test_a_flood_neither_grows_the_report_nor_hides_other_faults(rng):
    detector, report, sizes = Detector(), Report("in"), []
    result = result_of(rng.exponential(0.4, 2000))
    result.alerts = [
        alert(0, field="quiet", rarity=4),
        *(alert(n, 1, rarity=5) for n in range(1, 50)),
    ]
    result.incidents = [closed(0, field="quiet"), closed(1, events=49)]
    report.add(result)
    for batch in range(1, 21):
        numbers = range(batch * 1000, batch * 1000 + 500)
        result.alerts, result.incidents = list(map(alert, numbers)), list(map(closed, numbers))
        report.add(result)
        sizes.append(len(pickle.dumps(report)))
    html = report.html(detector.status)
    assert sizes[-1] < 1.05 * sizes[0]
    assert html.count("<details") == MAX_INCIDENTS + 1
    assert "101 of 10,002" in html
    assert "quiet is 40" in html
    assert "49 events" in html


def test_an_incident_from_a_saved_state_is_shown_without_its_opening():
    report = Report("in")
    report.add(result_of(np.full(7, 9.0), alerts=[alert(number, 0) for number in range(7)]))
    assert "7 events" in report.html(Detector().status)


def timeline_of(times, batch=10_000):
    rarity, timeline = np.random.default_rng(0).exponential(0.4, len(times)), Timeline()
    seen = EventTimes()
    rarity[-len(times) // 4] = 50
    for start in range(0, len(times), batch):
        part = slice(start, start + batch)
        timeline.add(result_of(rarity[part], first=start, times=times[part]))
        seen.add(times[part])
    return timeline.chart(seen.holes)


def test_the_timeline_keeps_one_spike_in_its_place_whatever_the_batches():
    times = START + np.arange(20_000.0)
    chart = timeline_of(times)
    assert chart == timeline_of(times, batch=777)
    dots = [tuple(map(float, dot)) for dot in re.findall(r"M(.*?),(.*?)h", chart.layers[-1].path)]
    assert min(dots, key=lambda dot: dot[1])[0] == pytest.approx(75, abs=0.3)
    assert chart.x_label == "event time (UTC), from 2027-01-01"


@pytest.mark.parametrize(
    "seconds",
    [np.arange(3000)[::-1], np.zeros(3000), np.append(np.arange(2999), 2e9), np.arange(3000) % 900],
    ids=["newest first", "all equal", "one from 2090", "several files"],
)
def test_times_that_make_no_axis_give_way_to_offsets(seconds):
    assert timeline_of(START + seconds * 1.0).x_label == "offset in the file"


def test_the_keys_in_an_inputs_uri_stay_out():
    html = Report("s3://id:hunter2@bucket/in.csv?sig=hunter2").html(Detector().status)
    assert "s3://bucket/in.csv" in html
    assert "hunter2" not in html


def test_a_hole_is_drawn_empty_whatever_the_batches():
    times = START + np.append(np.arange(15_003.0), 80_000 + np.arange(4997.0)) * 60
    times[500] = 0  # one wrong clock makes no hole
    chart = timeline_of(times)
    assert chart == timeline_of(times, batch=15_003) == timeline_of(times, batch=777)
    bars, hole, _, dots = (
        np.array(re.findall(r"([\d.]+),([\d.]+)", layer.path), float) for layer in chart.layers
    )
    start, end = hole[0, 0], hole[-1, 0]
    assert (start, end) == pytest.approx((17.6, 94.1), abs=0.1)
    assert [[start, 100], [end, 100]] == bars[(bars[:, 0] >= start) & (bars[:, 0] <= end)][
        1:3
    ].tolist()
    assert dots[dots[:, 1].argmin(), 0] <= start


def test_the_longest_problems_are_kept():
    problems = ProblemList()
    problems.add([problem(n, "closed", second=n) for n in range(MAX_PROBLEMS + 5)])
    assert {int(each["id"], 16) for each in problems.shown} == {*range(5, MAX_PROBLEMS + 5)}


def show(page, alerts, problems=()):
    report, result = Report("in"), result_of(np.full(len(alerts), 9.0), alerts=alerts)
    result.problems = list(problems)
    report.add(result)
    page.set_content(report.html(Detector().status))


def test_the_largest_incidents_are_listed_can_be_put_in_time_order_and_all_print(page):
    sizes = [1, *(2 + n % 7 for n in range(MAX_INCIDENTS))]
    alerts = [alert(10 * n + k, n, second=n) for n, size in enumerate(sizes) for k in range(size)]
    show(page, alerts)

    def cells(column):
        script = """rows => rows.sort((a, b) => a.offsetTop - b.offsetTop).map(r => r.innerText)"""
        return page.locator(f"#incidents summary > :nth-child({column})").evaluate_all(script)

    listed = [int(text.split()[0]) for text in cells(4)]
    assert listed == sorted(sizes[1:], reverse=True)
    assert cells(2) != sorted(cells(2))
    page.check("#incidents .by-time")
    assert cells(2) == sorted(cells(2))

    last = page.locator("#incidents .alert").last
    assert not last.evaluate("alert => alert.checkVisibility()")
    page.emulate_media(media="print")
    assert last.evaluate("alert => alert.checkVisibility()")


def test_the_most_extreme_value_is_on_the_cards_of_its_incident_and_its_problem(page):
    alerts = [alert(n, 0, rarity=20 - n) for n in range(10)]
    alerts[-1]["reasons"][0] |= {"value": 12_345_678, "expected": [1000, 25_000]}
    show(page, alerts, [problem(1, incidents=["0-0"])])
    for section in "#incidents", "#problems":
        text = page.locator(f"{section} .alert:has(code)").first.inner_text()
        assert re.search(
            r"its highest amount.*12,345,678 high\s+usually 1,000 to 25,000", text, re.S
        )


def test_ordinary_text_is_shown_as_it_is_and_a_long_name_leaves_room_for_the_value(page):
    persian, japanese = "PDF\u200c\u0647\u0627\u200f \u0645\u06cc\u200c\u0631", "\u6771\u3000\u4eac"
    flag = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    texts = [persian, japanese, flag, "\U0001f469\u200d\U0001f4bb\u2764\ufe0f"]
    alerts = [alert(n, field=text, entity=text) for n, text in enumerate(texts)]
    show(page, [*alerts, alert(9, field="request." * 100 + "size")])
    shown = page.text_content("#incidents")
    assert all(f"{text} {text} is 40" in shown for text in texts)
    assert "\\" not in shown
    assert "request.size is 40; it is usually 0 to 10" in page.inner_text("#incidents")


def test_a_page_is_marked_on_the_timeline_and_says_how_long_it_lasted():
    report, result = Report("in"), result_of(np.ones(1001), times=START - 250.0 + np.arange(1001))
    result.problems = [problem(1, "closed", second=600), problem(2, severity="ticket")]
    report.add(result)
    html = report.html(Detector().status)
    assert '<path class="marks page" d="M25.00,0v100"/>' in html
    assert "closed after 10 minutes" in html
