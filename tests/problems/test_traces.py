"""A problem's trace holds what was measured, and nothing else."""

import json
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from stream_iforest import Detector, Pipeline
from stream_iforest.problems.traces import Trace
from stream_iforest.summaries import PAST_POINTS
from stream_iforest.topic_detector import TopicDetector
from tests.support.runs import START
from tests.support.topic import BY_SERVICE, opened, problems, requests


def last_record(records, field, after=START + 2900):
    def is_wanted(record):
        is_late = not record["time"] or datetime.fromisoformat(record["time"]).timestamp() > after
        return is_late and record["findings"][0]["field"] == field

    return [*filter(is_wanted, records)][-1]


def test_a_rollups_trace_has_each_buckets_own_figure():
    log = requests(1.5, per_second=10)
    log.columns["status"][log.between(3000, 3600, 0.2, service="auth")] = 500
    log.keep(~log.between(2400, 2580, service="auth"))
    record = last_record(problems(log), "status")
    trace, own = record["trace"], log.columns["service"] == "auth"
    assert (trace["measure"], trace["every"], trace["start"]) == ("share", 60, START + 3000)
    measured = [point for point in trace["points"] if point[1] is not None]
    assert measured[0][0] < START + 600 < START + 4000 < measured[-1][0]
    for end, share, *_ in measured:
        statuses = log.columns["status"][own & log.between(end - START - 60, end - START)]
        assert share == pytest.approx(np.mean(statuses == 500), rel=1e-4)
    assert [point[0] - START for point in trace["points"] if point[1] is None] == [2520]
    assert all(low <= high < 0.02 for _, _, low, high in measured[-20:])


def test_only_buckets_during_an_alarm_are_marked():
    log = requests(1.5, per_second=10)
    log.columns["status"][log.between(3000, 3600, 0.3, service="auth")] = 500
    log.columns["status"][np.flatnonzero(log.between(3900, 3960, service="auth"))[:5]] = 500
    trace = last_record(problems(log), "status")["trace"]
    [(_, share, _, high)] = (point for point in trace["points"] if point[0] == START + 3960)
    assert share > high
    assert [trace["points"][at][0] - START for at in trace["marked"]] == [*range(3060, 3601, 60)]


def test_a_seasonal_range_is_given_at_each_flagged_sample_and_nowhere_else(rng):
    times = START + 1800.0 * np.arange(48 * 30)
    rides = 1000 + 800 * np.sin(times * 2 * np.pi / 86_400) + rng.normal(0, 20, len(times))
    first = 48 * 28 + rides[48 * 28 : 48 * 29].argmin()
    rides[first : first + 5] += 900
    result = Pipeline(input={"time": "ts"}).process(pa.table({"ts": times, "rides": rides}))
    record = next(
        each
        for each in result.problems
        if each["status"] == "closed" and each["trace"]["start"] == times[first]
    )
    trace, [finding] = record["trace"], record["findings"]
    assert (trace["is_momentary"], finding["condition"]) == (True, "at this time")
    marked = [trace["points"][at] for at in trace["marked"]]
    assert marked == [point for point in trace["points"] if len(point) == 4]
    flagged = times[result.flagged & (times >= times[first]) & (times <= trace["points"][-1][0])]
    assert [point[0] for point in marked] == flagged.tolist()
    assert [finding["value"], *finding["expected"]] in [point[1:] for point in marked]


def test_silence_is_a_count_of_zero():
    log = requests(1.5)
    log.keep(~log.between(3000, 4200, service="auth"))
    points = last_record(problems(log), "count")["trace"]["points"]
    assert {value for end, value, *_ in points if 3000 < end - START <= 4200} == {0}
    assert all(value > 0 for end, value, *_ in points if not 3000 < end - START <= 4200)


def test_a_new_value_has_its_share_of_each_bucket():
    log = requests(1)
    log.columns["status"][np.searchsorted(log.age, 3010)] = 418
    [[first, *_, last]] = opened(problems(log), 2900)
    assert first["trace"]["measure"] == "presence"  # its bucket is still open
    *before, now = (value for _, value in first["trace"]["points"])
    assert ({*before}, now) == ({0}, 1)
    seen = {end - START: share for end, share, *_ in last["trace"]["points"] if share}
    assert seen == {3060: pytest.approx(1 / log.between(3000, 3060).sum(), rel=1e-4)}
    assert len(last["trace"]["points"]) > 40


def fleet(rng, samples=900):
    """Three hosts by the minute. One misses ten samples, and later has a spike."""
    host, minute = np.tile(["a", "b", "c"], samples), np.repeat(np.arange(samples), 3)
    load = rng.normal(50, 1, len(host)) + 100 * (host == "b")
    load[(host == "b") & (minute >= 800) & (minute < 804)] += 300
    table = pa.table({"ts": START + 60.0 * minute, "host": host, "load": load})
    return table.filter(~((host == "b") & (minute >= 750) & (minute < 760)))


FLEET = {"input.time": "ts", "entity": "host"}


def test_a_series_has_its_entitys_samples_before_and_after_with_their_gaps(rng):
    table = fleet(rng)
    record = last_record(Pipeline(**FLEET).process(table).problems, "load", START + 60 * 799)
    points = [point[:2] for point in record["trace"]["points"]]
    truth = [[row["ts"], row["load"]] for row in table.to_pylist() if row["host"] == "b"]
    assert [p for p in points if p[1] is not None] == [
        p for p in truth if points[0][0] <= p[0] <= points[-1][0]
    ]
    assert points[0][0] < START + 60 * 710 < START + 60 * 805 < points[-1][0]
    assert [time for time, value in points if value is None] == [START + 60 * 754.5]


def payments(rng):
    events = [{"shop": "ab"[n % 2], "amount": rng.normal(10 + n % 2 * 990, 1)} for n in range(5000)]
    events[4000]["amount"] = 777.25
    return events


def test_events_without_time_are_those_of_the_same_entity_by_offset(rng):
    events = payments(rng)
    records = Pipeline(entity="shop").process(events).problems
    trace = next(r["trace"] for r in records if r["findings"][0].get("value") == 777.25)
    assert (trace["is_timed"], trace["alike"], trace["start"]) == (False, ["shop"], 4000)
    assert len(trace["points"]) > 50
    for offset, value, *_ in trace["points"]:
        assert events[int(offset)] == {"shop": "a", "amount": value}


def test_numbers_outside_include_are_in_no_trace_and_no_note(rng):
    result = Pipeline(entity="shop", alerts={"include": ["shop"]}).process(payments(rng))
    assert result.problems
    assert not any("trace" in record for record in result.problems)
    assert not any(note.samples for summary in result.summaries for note in summary.notes)

    log = requests(1.2)
    log.columns["ms"][log.between(3000, 3600)] *= 3
    records = problems(log, **{"alerts.include": ["service"]})
    assert "trace" not in last_record(records, "ms")


def test_a_password_that_is_a_number_is_in_no_trace(rng):
    events = [{"passcode": x} for x in rng.normal(5000, 9, 3000).tolist()] + [{"passcode": 9e6}]
    records = Pipeline(fields={"passcode": "number"}).process(events).problems
    assert records
    assert "points" not in json.dumps(records)


@pytest.mark.parametrize("is_series", [True, False])
def test_traces_are_the_same_in_any_batches_and_across_restores(rng, is_series):
    log = requests(1.1, per_second=2)
    log.columns["ms"][log.between(3000, 3200, service="api")] *= 30
    table, settings = (fleet(rng), FLEET) if is_series else (log.table(), BY_SERVICE)
    whole, pipeline, records, at = Pipeline(**settings).process(table), Pipeline(**settings), [], 0
    while at < len(table):
        size = int(rng.integers(1, 150))
        records += pipeline.process(table.slice(at, size)).problems
        at += size
        if rng.random() < 0.2:
            pipeline.detectors[0] = Detector.from_bytes(pipeline.detectors[0].to_bytes())
            pipeline.topic = TopicDetector.from_bytes(pipeline.topic.to_bytes())
    assert all("trace" in record for record in records)
    assert records == whole.problems != []


def test_a_long_trace_is_bounded_and_keeps_its_extremes_and_gaps_in_any_pieces(rng):
    points = np.full((5000, 4), np.nan)
    points[:, 0], points[:, 1] = np.arange(5000) * 17.0, rng.normal(size=5000)
    points[[1234, 2345, 3456], 1] = 99, -99, np.nan
    whole, pieces = Trace(17.0 * 500, 1), Trace(17.0 * 500, 1)
    whole.add(points.tolist())
    for piece in np.split(points, np.unique(rng.integers(1, 5000, 200))):
        pieces.add(piece.tolist())
    np.testing.assert_array_equal(whole.sorted(), pieces.sorted())
    assert len(whole.points) < PAST_POINTS + 2 * 64 + 3
    assert {*points[[499, 1234, 2345, 3455, 3456, 3457, -1], 0]} <= {*whole.points[:, 0]}


@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize(("samples", "outcome"), [(60, "recovered"), (600, "new_normal")])
def test_a_series_that_stays_far_off_after_a_few_alerts_has_not_recovered(seed, samples, outcome):
    load, times = np.random.default_rng(seed).normal(90, 6, 2400), START + 300.0 * np.arange(2400)
    load[1800 : 1800 + samples] -= 40
    result = Pipeline(input={"time": "ts"}).process(pa.table({"ts": times, "load": load}))
    closed = next(
        record
        for record in result.problems
        if record["status"] == "closed"
        and datetime.fromisoformat(record["time"]).timestamp() == times[1800]
    )
    assert 0 < result.flagged[1800:1860].sum() < 12
    assert datetime.fromisoformat(closed["known_at"]).timestamp() > times[1859]
    assert closed["outcome"] == outcome
