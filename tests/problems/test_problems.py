"""What a problem says, how urgent it is, when it ends, and what people can tell the detector."""

import json
from pathlib import Path
from unittest.mock import Mock

import jsonschema
import numpy as np
import pyarrow as pa
import pytest

from benchmarks.quality.problems import age
from stream_iforest import Detector, Pipeline, UserError
from stream_iforest.cli.mute import unknown_keys
from stream_iforest.problems import joining, problem
from stream_iforest.summaries import Cancel, Mute
from tests.support.runs import DAY, START
from tests.support.topic import BY_SERVICE, SETTINGS, opened, problems, requests

SCHEMA = json.loads((Path(__file__).parents[2] / "config/schemas/problem.schema.json").read_text())


def slow(hours=1.5, spans=((3000, 3600, 3),), **where):
    log = requests(hours)
    for start, end, factor in spans:
        log.columns["ms"][log.between(start, end, **where)] *= factor
    return log


def test_a_record_names_the_narrowest_group_with_its_numbers():
    log = requests(1.5, per_second=10)
    log.columns["status"][log.between(3000, 3600, 0.2, service="auth")] = 500
    [records] = opened(problems(log), 2900)
    for record in records:
        jsonschema.validate(record, SCHEMA)
    last, finding = records[-1], records[-1]["findings"][0]
    assert (last["status"], last["outcome"], last["severity"]) == ("closed", "recovered", "page")
    assert last["summary"].startswith("auth: status is 500 in 2")
    assert (finding["about"], finding["measure"], finding["of"]) == (
        {"service": "auth"},
        "share",
        500,
    )
    assert finding["expected"][1] < 0.02 < 0.15 < finding["value"]
    assert {json.dumps(each["about"]) for each in last["findings"]} == {'{"service": "auth"}'}


def test_a_fault_of_every_group_is_the_whole_topics():
    [records] = opened(problems(slow()), 2900)
    assert records[-1]["summary"].startswith("the median of ms is 1")
    assert records[-1]["groups"] >= 4


def test_one_slow_service_explains_the_topics_tail():
    [records] = opened(problems(slow(service="billing")), 2900)
    assert records[-1]["summary"].startswith("billing: the median of ms")


def test_lost_traffic_does_not_hide_errors_that_began_with_it():
    log = requests(1.5, per_second=10)
    log.keep(~log.between(3000, 3600, service="billing"))
    log.columns["status"][log.between(3000, 3600, 0.1)] = 500
    led_by = {each[-1]["findings"][0]["field"] for each in opened(problems(log), 2900)}
    assert led_by == {"count", "status"}


def test_a_small_change_is_a_ticket_however_rare(rng):
    log = requests(1.5)
    log.columns["disk"] = rng.normal(41.2, 0.01, len(log.age)) + 0.2 * log.between(3000, 4000)
    [records] = opened(problems(log), 2900)
    assert {record["severity"] for record in records} == {"ticket"}


def test_a_burst_of_a_log_line_pages_though_releases_have_brought_new_lines():
    log = requests(3)
    lines = np.where(log.between(0, DAY, 0.01), "Retrying job 7 soon", "Served item 5 from cache")
    lines = lines.astype(object)
    lines[log.between(2000, DAY, 0.2)] = "Checked quota of tenant 3"
    lines[log.between(5000, DAY, 0.2)] = "Wrote audit record number 9 to disk"
    lines[log.between(9000, 9600, 0.2)] = "Retrying job 8 soon"
    log.columns = {"message": lines}
    [[*_, last]] = opened(problems(log, rollups=[]), 9000)
    assert (last["severity"], last["findings"][0]["of"]) == ("page", "Retrying job <*> soon")


def test_another_fault_of_the_same_field_just_after_a_recovery_is_its_own_problem():
    log = requests(1.5)
    log.columns["status"][log.between(3000, 3300, 0.2)] = 500
    log.columns["status"][np.searchsorted(log.age, 3800)] = 599
    first, second = opened(problems(log), 2900)
    assert (first[-1]["findings"][0]["of"], second[0]["findings"][0]["value"]) == (500, 599)


def with_routes(log):
    """Each route belongs to one service, and has a rollup that does not say so."""
    log.columns["route"] = log.columns["service"] + log.rng.choice(["/a", "/b"], len(log.age))
    return BY_SERVICE | {"rollups": [{"by": "route"}, {"by": "service"}]}


def test_three_services_that_fail_in_turn_are_three_problems():
    log = requests(1.7, per_second=8)
    for start, service in (2400, "web"), (3300, "api"), (4200, "auth"):
        log.columns["status"][log.between(start, DAY, 0.15, service=service)] = 500
    found = opened(problems(log, **with_routes(log)), 2300)
    assert [each[-1]["summary"].split(":")[0] for each in found] == ["web", "api", "auth"]


def test_a_services_mute_covers_its_routes_and_their_echo_in_the_whole_topic():
    log = slow(spans=[(3000, 3600, 10)], service="api")
    mute = {"cron": "0 0 * * *", "for": "3h", "about": {"service": "api"}}
    records = problems(log, **with_routes(log), mutes=[mute])
    assert {record["muted"] for each in opened(records, 2900) for record in each} == {True}


def test_an_accepted_fault_does_not_return_as_the_whole_topics_nor_cover_another_service():
    log = requests(3, per_second=8)
    for start, service in (2400, "api"), (6000, "api"), (9000, "web"):
        log.columns["status"][log.between(start, start + 900, 0.12, service=service)] = 500
    pipeline, cut = Pipeline(**with_routes(log)), int(np.searchsorted(log.age, 2540))
    pipeline.accept(pipeline.process(log.table()[:cut]).problems[-1])
    [records] = opened(pipeline.process(log.table()[cut:]).problems)
    assert records[-1]["summary"].startswith("web: status is 500")


def test_a_fault_that_returns_after_its_problem_closed_pages_only_once_more():
    log = slow(3.5, [(start, start + 300, 3) for start in range(2400, 9000, 1500)], service="api")
    assert len(opened(problems(log), 2300)) == 2


def test_a_lone_event_closes_within_minutes_though_its_entity_is_gone():
    log = requests(1.5)
    log.columns["ms"][(at := np.searchsorted(log.age, 3000))] = 1e5
    log.columns["card"] = np.where(np.arange(len(log.age)) == at, 99, np.arange(len(log.age)) % 7)
    [[first, *_, last]] = opened(problems(log, entity="card", fields=["ms"]), 2900, 3100)
    assert (first["severity"], first["findings"][0]["about"]) == ("ticket", {"card": 99})
    assert age(last) - age(first) < 300


def test_a_change_that_stays_closes_after_a_day_and_does_not_open_again():
    log = requests(28, per_second=0.5)
    log.columns["ms"][log.age > 7200] *= 3
    [records] = [each for each in opened(problems(log), 7100) if each[-1]["severity"] == "page"]
    assert records[-1]["outcome"] == "new_normal"
    assert age(records[-1]) == pytest.approx(7200 + DAY, abs=300)


def test_events_without_time_give_problems_without_time(rng):
    ms = rng.normal(200, 10, 9000) * np.where(np.arange(9000) // 500 == 8, 5, 1)
    first, *_, last = Pipeline(alerts={"false_alarm_share": 1e-6}).process(ms[:, None]).problems
    assert (first["time"], last["id"], last["outcome"]) == (None, first["id"], "recovered")


def test_short_incidents_keep_the_budget_and_the_strongest_still_open_problems(rng):
    count = 40_000
    columns = {f"m{i}": rng.normal(100, 1, count) for i in range(60)}
    for i, at in enumerate(range(2000, count, 640)):
        columns[f"m{i}"][at] = 1e4 if i == 50 else 160 - i / 2
    result = Pipeline(**SETTINGS).process(pa.table({"ts": START + np.arange(count), **columns}))
    assert len(result.incidents) > 100
    assert [each[0]["findings"][0]["field"] for each in opened(result.problems)][3:] == [
        "m3",
        "m50",
    ]


@pytest.mark.parametrize(
    ("rule", "starts"),
    [
        ({"direction": "high"}, [5000, 7000]),
        ({"direction": "low"}, [3000]),
        ({"min_change": "400%"}, [7000]),
    ],
)
def test_what_a_rule_excuses_is_no_problem(rule, starts):
    log = slow(2.4, [(3000, 3300, 0.3), (5000, 5300, 2), (7000, 7300, 30)])
    found = opened(problems(log, rules=[{"field": "ms", **rule}]), 2900)
    assert [int(age(each[0])) // 1000 * 1000 for each in found] == starts


def test_what_a_rule_excuses_is_not_flagged_and_explain_says_why(rng):
    detector = Detector(rules=[{"field": "ms", "direction": "high"}]).fit(
        [{"ms": ms, "kb": kb} for ms, kb in rng.normal(200, 10, (3000, 2))]
    )
    events = [{"ms": 20, "kb": 200}, {"ms": 900, "kb": 200}, {"ms": 20, "kb": 900}]
    assert detector.score(events).flagged.tolist() == [False, True, True]
    assert detector.explain(events, 0).summary.endswith("`rules` excuse that")
    assert [[r["field"] for r in a["reasons"]] for a in detector.process(events).alerts] == [
        ["ms"],
        ["kb"],
    ]


@pytest.mark.parametrize(
    ("mute", "muted"),
    [
        ({"cron": "45 1 * * *", "for": "1h"}, [True, True]),
        ({"cron": "45 1 * * *", "for": "10m"}, [True, False]),
        ({"from": "2026-01-05T01:00", "to": "2026-01-05T02:00Z", "field": "ms"}, [True, True]),
        ({"cron": "0 1 * * *", "for": "3h", "about": {"service": "web"}}, [False, False]),
        ({"cron": "0 1 * * *", "for": "3h", "field": "status"}, [False, False]),
    ],
)
def test_a_mute_holds_in_local_time_and_a_problem_that_outlasts_it_is_sent(mute, muted):
    [records] = opened(problems(slow(), mutes=[mute], time_zone="Europe/Berlin"), 2900)
    assert [records[0]["muted"], records[-1]["muted"]] == muted


def test_a_groups_mute_covers_the_incidents_of_its_events():
    mute = {"cron": "0 0 * * *", "for": "3h", "about": {"service": "api"}}
    [records] = opened(problems(slow(spans=[(3000, 3600, 50)], service="api"), mutes=[mute]), 2900)
    assert records[0]["findings"][0]["measure"] == "value"
    assert all(record["muted"] for record in records)


def test_the_mute_command_warns_of_a_key_that_no_group_has():
    settings = Detector(**BY_SERVICE).settings
    [warning] = unknown_keys({"service": "api", "servce": "api"}, settings)
    assert warning.endswith('did you mean "service"?')


def test_a_mute_by_command_can_be_cancelled():
    pipeline = Pipeline(**BY_SERVICE)
    pipeline.process(slow(0.95, service="api").table())
    [muted] = pipeline.topic.process([Mute("m", START, START + DAY, {"service": "api"})])
    [sent] = pipeline.topic.process([Cancel("m")])
    assert (muted["muted"], sent["muted"], sent["status"]) == (True, False, "updated")


def test_a_mute_covers_an_open_problem_whose_fault_has_ended_and_its_end_sends_nothing():
    pipeline = Pipeline(**BY_SERVICE)
    pipeline.process(slow(1.1, service="api").table())
    assert not pipeline.topic.process([Mute("other", START, START + DAY, {"service": "auth"})])
    [muted] = pipeline.topic.process([Mute("m", START, START + DAY, {"service": "api"})])
    assert (muted["muted"], muted["status"]) == (True, "updated")
    assert not pipeline.topic.process([Cancel("m")])


def test_an_accepted_backup_never_pages_again_and_one_three_times_as_large_does():
    log = slow(4, [(3000, 3900, 4), (7000, 7900, 4.3), (11_000, 11_900, 12)], service="api")
    table, pipeline = log.table(), Pipeline(**BY_SERVICE)
    cut = int(np.searchsorted(log.age, 3500))
    [closed] = pipeline.accept(pipeline.process(table.slice(0, cut)).problems[-1])
    assert closed["outcome"] == "accepted"
    [records] = opened(pipeline.process(table.slice(cut)).problems)
    assert (int(age(records[0])) // 500, records[-1]["severity"]) == (22, "page")


def test_values_that_may_not_leave_are_in_no_record_or_summary():
    log = slow(service="api")
    log.columns["status"][log.between(3000, 3600, 0.3, service="api")] = 500
    result = Pipeline(**BY_SERVICE | {"alerts.include": []}).process(log.table())
    assert result.problems[-1]["summary"].startswith("one service: ")
    findings = [finding for record in result.problems for finding in record["findings"]]
    assert {finding["measure"] for finding in findings} >= {"median", "share"}
    assert not any("of" in f or ("value" in f and f["measure"] != "share") for f in findings)
    assert "api" not in repr([result.problems, [each.names for each in result.summaries]])


def test_a_group_that_is_a_credential_is_shown_as_a_hash():
    log = slow(service="api")
    log.columns["api_key"] = log.columns.pop("service") + "-s3cret"
    records = problems(log, rollups=[{"by": "api_key"}])
    assert records[-1]["summary"].startswith("#")
    assert "s3cret" not in repr(records)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"rollups": [{"by": "a", "every": "10ms"}]}, "whole seconds"),
        ({"rules": [{"field": "a"}]}, "a rule takes"),
        ({"rules": [{"field": "a", "min_change": "lots"}]}, "such as 10%"),
        ({"mutes": [{"cron": "0 25 * * *", "for": "1h"}]}, "bad hour"),
        ({"mutes": [{"from": "tomorrow", "to": "2027-01-01"}]}, "not a time"),
        ({"mutes": [{"cron": "0 2 * * *"}]}, "either `cron` and `for`|either cron and for"),
    ],
)
def test_a_wrong_setting_names_its_cause(settings, said):
    with pytest.raises(UserError, match=said):
        Pipeline(**settings)


def test_a_fault_of_every_entity_counts_those_with_few_events_too(rng):
    shop = rng.choice(8, 6000, p=[0.65, *[0.05] * 7])
    ms = rng.normal(100, 5, len(shop))
    ms[5000:5100] += 2000
    table = pa.table({"ts": START + np.arange(len(shop)), "shop": shop.astype(str), "ms": ms})
    [[*_, last]] = opened(problems(table, rollups=None, entity="shop"), 5000, 5100)
    assert last["groups"] == len({*shop[5000:5100]})


def test_a_flood_past_a_problems_room_is_not_joined_one_by_one_and_hides_no_other_fault(
    rng, monkeypatch
):
    monkeypatch.setattr(problem, "MOST_SYMPTOMS", 20)
    monkeypatch.setattr(joining, "rule_for", spy := Mock(wraps=joining.rule_for))
    ms, size = rng.normal(100, 5, (2, 6000))
    ms[5000:5900] += 500
    size[5800] = 9000
    shops = rng.integers(0, 200, 6000).astype(str)
    shops[5800], ms[5800] = "another", 100
    table = pa.table({"ts": START + np.arange(6000) / 20, "shop": shops, "ms": ms, "size": size})
    found = opened(problems(table, rollups=None, entity="shop"), 250)
    assert [records[0]["findings"][0]["field"] for records in found] == ["ms", "size"]
    assert spy.call_count < 40
