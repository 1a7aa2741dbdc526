"""Counters that seldom move, warnings on settings, and the bounds in reasons."""

import numpy as np
import pandas as pd
import pytest

from stream_iforest import Detector
from stream_iforest.alerts.findings import Diagnosis, Evidence
from stream_iforest.alerts.wording import describe
from stream_iforest.frame import Column


def test_a_total_that_is_flat_in_the_warm_up_is_a_counter():
    events = [
        {"host": f"h{host}", "errors_total": host + (host == 2) * (turn // 600)}
        for turn in range(1500)
        for host in range(5)
    ]
    alerts = Detector(entity="host").process(events).alerts
    assert 1 <= len(alerts) <= 2
    assert alerts[0]["summary"].startswith("errors_total rose by 1")


@pytest.mark.parametrize("setting", ["ignore", "alerts.include"])
def test_a_mistyped_path_is_warned_of(setting, caplog):
    events = [{"Qty": i % 7, "card": {"kind": "a"}, "note": None} for i in range(1000)]
    Detector(**{setting: ["qty", "card", "note"]}).process(events)
    [warning] = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert f'`{setting}` names "qty"' in warning
    assert 'did you mean "Qty"' in warning


@pytest.mark.parametrize("step", [60, -60])
def test_newest_first_is_warned_of(step, caplog):
    events = [{"t": 1.8e9 + i // 4 * step, "ms": i % 7} for i in range(1000)]
    Detector(input={"time": "t"}, windows=[{"count": True, "over": "1h"}]).process(events)
    assert ("sort the events oldest first" in caplog.text) == (step < 0)


@pytest.mark.parametrize("shift", [0, -50])
def test_a_bound_is_negative_only_if_values_have_been(shift, rng):
    amounts = [*(rng.exponential(100, 3000) + shift).tolist(), 1e5]
    events = [{"shop": f"s{i % 20}", "amount": amount} for i, amount in enumerate(amounts)]
    [reason] = Detector(entity="shop").process(events).alerts[-1]["reasons"]
    assert (reason["expected"][0] < 0) == (shift < 0)


@pytest.mark.parametrize(
    ("measure", "value", "bounds", "sentence"),
    [
        ("distinct", 3, [0.8, 2.7], "3 different values of ip in 10m; usually 1 to 2"),
        ("count", 1, [1.3, 9.0], "1 event in 10m; usually 2 to 9"),
        ("value", 20, [4.0, 19.7], "ip is 20; it is usually 4 to 19"),
        ("value", 18, [4.0, 19.0], "ip is 18, which is on the high side of the usual 4 to 19"),
    ],
)
def test_a_value_is_not_set_against_a_range_that_holds_it(measure, value, bounds, sentence):
    direction = "high" if value > np.mean(bounds) else "low"
    finding = Evidence(1.0, Column("ip", measure, "10m"), direction, bounds, float(value))
    assert describe(Diagnosis([finding], 1.0, set()), {"ip": value}, None)[0] == [sentence]


def test_a_duration_is_scored_in_seconds(rng):
    seconds = [None, *rng.normal(60, 3, 2000), 900]
    frame = pd.DataFrame({"took": pd.to_timedelta(seconds, unit="s")})
    assert (
        Detector().process(frame).alerts[-1]["summary"].startswith("took is 900; it is usually 5")
    )


def test_a_mistyped_path_of_a_rollup_rule_or_mute_gets_a_hint(rng):
    detector = Detector(
        fields=["latency"],
        rollups=[{"by": ["servce", "$key"]}, {"by": "service"}],
        rules=[{"field": each, "direction": "high"} for each in ("latncy", "count")],
        mutes=[{"cron": "0 2 * * *", "for": "1h", "field": "lateny"}],
    )
    detector.process([{"service": "cart", "latency": each} for each in rng.normal(size=1000)])
    assert [(each.split()[0], each.split()[-1]) for each in detector.status.complaints] == [
        ("`rollups`", '"service"?'),
        ("`rules`", '"latency"?'),
        ("`mutes`", '"latency"?'),
    ]


@pytest.mark.parametrize(
    ("value", "sentence"),
    [
        (80, "rps is 80, and has been staying on the low side of the usual 76 to 104 at this time"),
        (70, "rps is 70 and has been running low; it is usually 76 to 104 at this time"),
    ],
)
def test_a_drift_within_the_usual_range_does_not_read_as_outside_it(value, sentence):
    finding = Evidence(1.0, Column("rps", context="$drift"), "low", [76.0, 104.0], float(value))
    assert describe(Diagnosis([finding], 1.0, set()), {"rps": value}, None)[0] == [sentence]
