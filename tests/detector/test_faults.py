"""Faults that must be flagged, with the right reason, even under a budget of 3e-7."""

import numpy as np
import pandas as pd
import pytest

from stream_iforest import Detector
from tests.support.streams import clocked, noise, rows_of

AT = 5000


def alert_on(events, fault, **settings):
    events[AT] |= fault
    result = Detector(input={"time": "at"}, **settings).process(clocked(events, step=0.001))
    assert result.threshold[AT] > 6.4
    assert [alert["source"]["offset"] for alert in result.alerts] == [AT]
    return result.alerts[0]


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-200, 0), (1e60, 0), (50, -3e12)])
def test_a_value_far_out_in_any_units(rng, unit, origin):
    events = rows_of(x=rng.normal(size=6000) * unit + origin, y=rng.normal(size=6000))
    reason = alert_on(events, {"x": origin - 25 * unit})["reasons"][0]
    assert (reason["field"], reason["direction"]) == ("x", "low")
    assert (np.array(reason["expected"]) - origin) / unit == pytest.approx([-2.4, 2.4], abs=0.4)


@pytest.mark.parametrize("constant", [0, 0.3, 64, -1e15])
def test_a_constant_that_moves(rng, constant):
    events = [event | {"limit": constant} for event in noise(rng, 6000)]
    alert = alert_on(events, {"limit": constant + 1000}, fields=["x", "y", "z", "limit"])
    assert alert["reasons"][0]["expected"] == [constant, constant]


def test_one_field_among_three_hundred(rng):
    events = rows_of(**{f"f{i}": rng.normal(size=6000) for i in range(300)})
    assert alert_on(events, {"f217": 25.0})["reasons"][0]["field"] == "f217"


def test_a_gap_between_clusters_among_other_fields(rng):
    events = noise(rng, 6000, "abcdefgh")
    for event, centre in zip(events, rng.choice([0, 50, 100], 6000).tolist(), strict=True):
        event["a"] += centre
    alert = alert_on(events, {"a": 74.0})
    assert alert["summary"].startswith("a is 74; it is seldom between 5")


def test_a_broken_sum_gets_the_range_given_the_other_fields(rng):
    reads, writes = rng.normal(100, 20, (2, 6000))
    events = rows_of(reads=reads, writes=writes, ops=reads + writes + rng.normal(0, 1, 6000))
    alert = alert_on(events, {"reads": 90.0, "writes": 90.0, "ops": 230.0})
    reason = next(reason for reason in alert["reasons"] if reason["field"] == "ops")
    assert reason["expected"] == pytest.approx([177.5, 182.5], abs=1)
    assert "given" in alert["summary"]


def test_a_broken_product_of_skewed_fields(rng):
    price, count = rng.lognormal(3, 1, 6000), rng.lognormal(1, 0.8, 6000)
    events = rows_of(price=price, amount=count, cost=price * count * rng.normal(1, 0.01, 6000))
    alert = alert_on(events, {"price": 20.0, "amount": 3.0, "cost": 25.0})
    reason = next(reason for reason in alert["reasons"] if reason["field"] == "cost")
    assert reason["expected"] == pytest.approx([58.5, 61.5], abs=1)


def test_a_point_off_a_curve(rng):
    load = rng.uniform(-2, 2, 6000)
    events = rows_of(load=load, heat=load**2 + rng.normal(0, 0.05, 6000), z=rng.normal(size=6000))
    reason = alert_on(events, {"load": 0.0, "heat": 3.0})["reasons"][0]
    assert (reason["field"], reason["expected"]) == ("heat", pytest.approx([-0.12, 0.12], abs=0.05))


@pytest.mark.parametrize("seed", range(6))
def test_a_count_far_above_its_few_usual_values(seed):
    rng = np.random.default_rng(seed)
    events = rows_of(errors=rng.poisson(2, 6000), y=rng.normal(size=6000))
    reason = alert_on(events, {"errors": 40})["reasons"][0]
    assert (reason["value"], reason["expected"][0]) == (40, 0)


def test_a_far_value_takes_the_blame_from_the_field_that_it_predicts(rng):
    load = rng.normal(size=6000)
    events = rows_of(load=load, cpu=load + rng.normal(0, 0.1, 6000))
    assert alert_on(events, {"load": 30.0, "cpu": 0.0})["reasons"][0]["field"] == "load"


def test_wild_values_in_the_warm_up_hide_nothing(rng):
    events = noise(rng, 6000)
    events[10]["x"], events[500]["x"] = 1.7e308, -1e12
    assert alert_on(events, {"x": 25.0})["reasons"][0]["field"] == "x"


def test_a_mostly_zero_field_alarms_only_far_beyond_its_other_values(rng):
    events = rows_of(
        retries=rng.exponential(size=6000) * (rng.random(6000) < 0.05), y=rng.normal(size=6000)
    )
    assert alert_on(events, {"retries": 1e5})["reasons"][0]["field"] == "retries"


def test_a_point_inside_a_ring(rng):
    angle, radius = rng.uniform(0, 2 * np.pi, 6000), rng.normal(10, 0.2, 6000)
    events = rows_of(x=radius * np.cos(angle), y=radius * np.sin(angle))
    events[AT] = {"x": 0.5, "y": -0.5}
    assert Detector().process(events).rarity[AT] > 6


def test_further_out_is_rarer_and_scores_higher(rng):
    detector = Detector()
    detector.process(noise(rng, 3000))
    result = detector.score([{"x": 10.0**power, "y": 0, "z": 0} for power in range(1, 14, 2)])
    assert (np.diff(result.rarity) > 0).all()
    assert (np.diff(result.score) > 0).all()
    assert result.score[0] > 0.5
    assert result.score[-1] <= 1


def test_a_missing_number_is_not_zero(rng):
    events = rows_of(x=rng.normal(500, 5, 6000), y=rng.normal(size=6000))
    for event in events[::4]:
        event["x"] = None
    events[AT + 1]["x"] = 0
    result = Detector().process(events)
    assert result.rarity[AT + 1] > 10
    assert result.flagged[::4].sum() < 8


def test_a_noisy_field_does_not_blind_the_others(rng):
    rows = rng.normal(size=(150_000, 3))
    noisy = rng.random(len(rows)) < 0.001
    rows[noisy, 0] *= 4
    rows[-1] = 0, 7, 0
    assert Detector().process(rows).flagged[-1]


def test_a_torrent_with_its_rarer_checkpoints_still_learns_a_new_normal(rng):
    rows = np.column_stack([np.arange(400_000) / 500_000 + 1.8e9, rng.normal(size=400_000)])
    rows[300_000:, 1] += 50
    detector = Detector(input={"time": "x0"}, alerts={"new_normal_after": 5000})
    result = detector.process(rows)
    assert not result.flagged[:300_000].any()
    assert result.flagged[300_000:305_000].all()
    assert not result.flagged[305_000 + 16_384 :].any()
    assert [record.get("outcome") for record in result.incidents] == [None, "new_normal"]


@pytest.mark.parametrize(("every", "length", "caught"), [(200, 15, False), (2500, 1, True)])
def test_a_constant_that_bursts_more_often_than_the_budget_allows_is_learned(
    rng, every, length, caught
):
    rain, bursting = np.zeros(40_000), np.arange(40_000) % every < length
    bursting[:1500] = False
    rain[bursting] = rng.exponential(size=bursting.sum()) + 0.01
    rain[-10] = 500
    events = clocked(rows_of(rain=rain, wind=rng.normal(size=40_000)), step=5)
    flagged = Detector(input={"time": "at"}).process(events).flagged
    late = flagged[20_000:][bursting[20_000:]]
    assert late.all() if caught else late.mean() < 0.03
    assert flagged[-10]


@pytest.mark.parametrize("gap", [300, 2400])
def test_a_recurring_fault_near_the_threshold_is_learned_only_once_it_has_lasted(rng, gap):
    count, planted = 160_000, np.arange(20_000, 160_000, gap)
    columns = {"ms": rng.pareto(2, count) + 1, "at": 1.8e9 + np.arange(count) / 10_000}
    detector = Detector(input={"time": "at"}, alerts={"new_normal_after": "8s"})
    events = pd.DataFrame(columns)
    detector.process(events[:20_000])
    sizes = np.logspace(2, 8, 200)
    rarity = detector.score(pd.DataFrame({"ms": sizes})).rarity
    events.loc[planted, "ms"] = sizes[np.searchsorted(rarity, 8.0)]

    result = detector.process(events[20_000:])

    assert result.threshold[-1] == pytest.approx(7.56, abs=0.01)
    seconds, rarity = (planted - 20_000) / 10_000, result.rarity[planted - 20_000]
    assert rarity[seconds < 8].min() > 6
    assert rarity[seconds > 12].max() < 5


def test_a_fault_just_below_the_threshold_is_flagged_once_it_recurs(rng):
    count, planted = 160_000, np.arange(100_000, 160_000, 1000)
    events = pd.DataFrame({"ms": rng.lognormal(4, 1, count), "at": 1.8e9 + np.arange(count) / 2000})
    (detector := Detector(input={"time": "at"})).process(events[:100_000])
    sizes = np.logspace(2, 8, 200)
    rarity = detector.score(pd.DataFrame({"ms": sizes})).rarity
    events.loc[planted, "ms"] = sizes[np.searchsorted(rarity, detector.status.threshold - 0.6)]

    flagged = 100_000 + np.flatnonzero(detector.process(events[100_000:]).flagged)

    assert planted[0] not in flagged
    assert {*planted[10:]} <= {*flagged} <= {*planted}
