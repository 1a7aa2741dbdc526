import numpy as np
import pytest

from stream_iforest import Detector
from tests.support.streams import START, clocked, noise, rows_of


def shifted(events, start, stop, **shifts):
    for event in events[start:stop]:
        for name, shift in shifts.items():
            event[name] += shift
    return events


def run(events, step=1.0, **settings):
    return Detector(input={"time": "at"}, **settings).process(clocked(events, step))


def incident_of(result, offset):
    return next(a["incident"] for a in result.alerts if a["source"]["offset"] == offset)


def closing(result, offset):
    wanted = incident_of(result, offset)
    return next(r for r in result.incidents if r["id"] == wanted and r["status"] == "closed")


def test_a_short_fault_is_one_incident_that_recovers(rng):
    result = run(shifted(noise(rng, 8000), 4000, 4250, x=12))
    closed = closing(result, 4100)
    members = [alert for alert in result.alerts if alert["incident"] == closed["id"]]
    assert (closed["outcome"], closed["field"], closed["events"]) == (
        "recovered",
        "x",
        len(members),
    )
    assert {alert["source"]["offset"] for alert in members} >= set(range(4000, 4250))
    assert (closed["id"], closed["time"]) == (members[0]["id"], members[0]["time"])
    assert closed["last_time"] == members[-1]["time"]


@pytest.mark.parametrize("shift", [6, 1000])
def test_a_lasting_shift_is_learned_after_an_hour_and_not_before(rng, shift):
    result = run(shifted(noise(rng, 16_000), 5000, None, x=shift))
    first = 5000 + result.flagged[5000:].argmax()
    assert closing(result, first)["outcome"] == "new_normal"
    assert result.flagged[8000:8500].mean() > 0.8
    assert result.flagged[8800:].sum() < 12


def test_the_old_level_is_strange_after_a_new_normal(rng):
    events = shifted(noise(rng, 90_000), 10_000, None, x=50)
    events[-1]["x"] = 0.0
    assert Detector().process(events).flagged[-1]


def test_a_shift_in_many_fields_is_one_incident(rng):
    names = [f"f{i}" for i in range(30)]
    result = run(shifted(noise(rng, 5000, names), 3000, 3500, **dict.fromkeys(names[:20], 9)))
    assert len({incident_of(result, offset) for offset in range(3000, 3500)}) == 1


def test_a_second_fault_opens_a_second_incident(rng):
    events = shifted(shifted(noise(rng, 9000), 3000, 6000, x=40), 4000, 4600, y=15)
    result = run(events)
    first, second = closing(result, 3000), closing(result, 4000)
    assert (first["field"], second["field"]) == ("x", "y")
    assert incident_of(result, 5900) == first["id"]


def test_a_recurring_fault_is_never_learned(rng):
    events = noise(rng, 80_000)
    for event in events[2000::150]:
        event["z"] = 9.0
    assert Detector().process(events).flagged[2000::150].all()


def test_a_steady_trickle_that_lasts_is_learned(rng):
    events = noise(rng, 150_000, "x")
    for event in events[5000::100]:
        event["x"] += 30
    result = run(events, step=0.05)
    assert closing(result, 5000)["outcome"] == "new_normal"
    assert result.flagged[80_000:].sum() < 10


def test_slow_drift_is_quiet(rng):
    rows = rng.normal(size=(150_000, 2))
    rows[:, 0] += np.linspace(0, 10, len(rows))
    assert Detector().process(rows).flagged.sum() <= 300


def test_an_incident_from_history_opens_anew(rng):
    events = clocked(shifted(noise(rng, 6000), 3000, 4000, x=20), step=1)
    detector = Detector(input={"time": "at"})
    detector.learn(events[:3500])
    result = detector.process(events[3500:])
    assert result.incidents[0]["status"] == "open"
    assert result.incidents[0]["id"] == result.alerts[0]["id"] == result.alerts[0]["incident"]
    assert closing(result, 3500)["events"] >= 500
    opened = {record["id"] for record in result.incidents if record["status"] == "open"}
    assert {record["id"] for record in result.incidents} == opened


@pytest.mark.parametrize("ramp", [100, 3000])
def test_a_fault_that_builds_up_is_not_learned_on_the_way(rng, ramp):
    growth = 1 + 19 * np.clip((np.arange(25_000) - 20_000) / ramp, 0, 1)
    result = run(rows_of(ms=rng.lognormal(4, 0.4, 25_000) * growth), step=0.1)
    assert result.flagged[-2000:].mean() > 0.7


def test_a_surge_is_seen_through_a_window(rng):
    times = np.concatenate([rng.exponential(0.2, 30_000), rng.exponential(0.2 / 3, 5000)]).cumsum()
    detector = Detector(input={"time": "at"}, windows=[{"count": True, "over": "1m"}])
    result = detector.process(rows_of(at=START + times, x=rng.normal(size=len(times))))
    assert result.flagged[31_000:].mean() > 0.95


def test_a_learned_outage_is_forgotten_once_it_is_over(rng):
    events = shifted(shifted(noise(rng, 21_000), 4000, 9400, x=30), 20_400, None, x=30)
    result = run(events)
    assert closing(result, 4100)["outcome"] == "new_normal"
    assert result.flagged[20_400:].all()


def test_an_empty_event_does_not_swallow_later_faults(rng):
    events = shifted(noise(rng, 4000), 3100, 3500, y=50)
    events[3000]["x"], events[3050] = 900.0, {}
    result = run(events, step=0.01)
    opened = [record["source"]["offset"] for record in result.incidents]
    assert opened == [3000, 3050, 3100]
    assert "missing" not in result.incidents[2]["summary"]


def test_a_real_fault_does_not_hide_behind_a_false_alarm(rng):
    events = noise(rng, 4000)
    events[3000], events[3040] = {"x": 5.2, "y": 0, "z": 0}, {"x": 900, "y": 0, "z": 0}
    result = Detector().process(events)
    assert incident_of(result, 3000) != incident_of(result, 3040)
