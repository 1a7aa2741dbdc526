"""What each release stored opens whole. See `tests/support/stored_states.py` for the fixtures."""

import numpy as np
import pytest
from msgspec import structs

from stream_iforest import Detector, snapshot
from stream_iforest.learning.state import State
from stream_iforest.snapshot import sections
from stream_iforest.topic_detector import TopicDetector
from tests.support.stored_states import FOLLOWING, STATES, expected, stored

VERSIONS = pytest.mark.parametrize("version", range(1, snapshot.VERSION + 1))
SINCE_VERSION_2 = "summarizer", "notes", "sampler"
SECTIONS = [
    (version, name)
    for version in range(1, snapshot.VERSION + 1)
    for name in sections.TYPES
    if name != "settings" and (version > 1 or name not in SINCE_VERSION_2)
]


def figures(text):
    return np.array(text.split(), float)


def following(name, count=FOLLOWING):
    stream, saved_at, _ = STATES[name]
    return stream(saved_at + count)[saved_at:]


def summary(data, events):
    """Of the last of some events, which must be flagged."""
    result = Detector.from_bytes(data).process(events)
    assert result.flagged[-1]
    return result.alerts[-1]["summary"]


def check_position(read):
    detector, facts = Detector.from_bytes(read("fields")), expected(1, "fields")
    status = detector.status
    assert (status.events, status.warm_up, status.fields) == (1510, 1, facts["fields"])
    assert status.threshold == pytest.approx(float(facts["threshold"]), abs=0.01)
    assert status.last_event_time == following("fields")[0]["at"] - 2
    assert status.rebuilds >= 1
    result = detector.process(following("fields", 1500))
    assert result.offsets[0] == 1510
    assert result.flagged.sum() <= 6
    assert result.threshold == pytest.approx(status.threshold, abs=0.01)


def check_rows_and_counts(read):
    data, [event] = read("fields"), following("fields", 1)
    assert summary(data, [event | {"size": 40}]).startswith("size is 40; it is usually 5")
    assert "given" in summary(data, [event | {"size": 5.5, "weight": 26}])
    assert summary(data, [event | {"store": "s0", "price": 42}]).endswith("for this store")
    assert 'which is new; it is usually "web"' in summary(data, [event | {"channel": "fax"}])
    assert (
        summary(data, [event | {"price": None}]) == "price is missing; it is nearly always present"
    )
    assert not Detector.from_bytes(data).process(event | {"tip": None, "channel": "till"}).alerts


def check_entities(read):
    data, [event] = read("entities"), following("entities", 1)
    assert summary(data, [event | {"store": "s0", "price": 42}]).endswith("for this store")
    leap = event | {"sold_total": event["sold_total"] + 900}
    assert summary(data, [leap]).startswith("sold_total rose by 92")
    burst = [
        event | {"sold_total": event["sold_total"] + 22 * i, "at": event["at"] + i / 100}
        for i in range(90)
    ]
    [*_, alert] = Detector.from_bytes(data).process(burst).alerts
    assert next(r["value"] for r in alert["reasons"] if r["field"] == "count") > 90 + 30


def check_seasons(read):
    data, [event] = read("series"), following("series", 1)
    assert not Detector.from_bytes(data).process(following("series", 288)).alerts
    noon = [event | {"at": event["at"] + 300 * i, "rps": 120.0 + i} for i in range(5)]
    assert summary(data, noon).endswith("at this time")


def check_incident(read):
    detector, events = Detector.from_bytes(read("incident")), following("incident")
    [incident] = expected(1, "incident")["incidents"]
    assert {alert["incident"] for alert in detector.process(events).alerts} == {incident}
    healthy = STATES["fields"][0](1900)[1510 + FOLLOWING :]
    closed = next(each for each in detector.process(healthy).incidents if each["id"] == incident)
    assert (closed["outcome"], closed["events"]) == ("recovered", 110 + FOLLOWING)


def check_warm_up(read):
    detector = Detector.from_bytes(read("warm-up"))
    assert b"hunter2" not in detector.to_bytes()
    assert b"private" not in detector.to_bytes()
    assert (
        np.isfinite(detector.process(following("warm-up", 701)).rarity).tolist().index(True) == 700
    )


def check_classic_model(read):
    result = Detector.from_bytes(read("model-classic")).score(following("model-classic"))
    assert 0.2 < result.rarity.mean() < 0.8


CHECKS = [
    check_position,
    check_rows_and_counts,
    check_entities,
    check_seasons,
    check_incident,
    check_warm_up,
    check_classic_model,
]


@VERSIONS
@pytest.mark.parametrize("check", CHECKS)
def test_a_stored_state_keeps_what_it_knew(version, check):
    check(lambda name: stored(version, name))


def check_summaries(read):
    result = Detector.from_bytes(read("incident")).process(following("incident"))
    [summary] = result.summaries
    counts = summary.tallies[(summary.tallies["field"] == 0) & (summary.tallies["item"] == 0)]
    assert counts["weight"].tolist() == [30]
    assert summary.notes[0].strength > 10
    assert min(time for time, *_ in summary.notes[0].samples[0].points) < result.times.min()


def test_a_stored_state_keeps_its_open_buckets_and_notes():
    check_summaries(lambda name: stored(2, name))


def test_a_stored_topic_keeps_its_signals_problems_and_commands():
    topic = TopicDetector.from_bytes(stored(2, "topic"))
    [problem] = topic.open_problems
    assert (problem["severity"], problem["muted"]) == ("page", True)
    assert problem["summary"].startswith("the median of weight is 5")
    assert (topic.status.warm_up, topic.status.groups) == (1, 1)


@pytest.mark.parametrize(("version", "section"), SECTIONS)
def test_those_checks_fail_when_any_section_is_lost(version, section):
    def without(name):
        saved = snapshot.decode(Detector.from_bytes(stored(version, name)).to_bytes())
        blank = getattr(State.start(saved.settings, 0, 1), section)
        if section == "calibration":
            blank.events[-1] = (
                1e9  # an empty one is the scorers' own scale, which is near the truth
            )
        return snapshot.encode(
            saved._replace(state=structs.replace(saved.state, **{section: blank}))
        )

    def check_all():
        for check in CHECKS + [check_summaries] * (version > 1):
            check(without)

    with pytest.raises((AssertionError, ValueError, IndexError, StopIteration)):
        check_all()


@VERSIONS
@pytest.mark.parametrize("name", ["model-classic", "model-sciforest"])
def test_a_papers_forest_scores_as_it_did(version, name):
    result, facts = (
        Detector.from_bytes(stored(version, name)).score(following(name)),
        expected(version, name),
    )
    assert result.score == pytest.approx(figures(facts["score"]), rel=1e-5)
    # Categories join in, and a common value's rarity, which was 0, is now up to about 0.3.
    rarity = np.maximum([result.rarity, figures(facts["rarity"])], 0.5)
    assert rarity[0] == pytest.approx(rarity[1], abs=0.05)


def test_a_default_forest_of_version_1_is_regrown_from_its_rows():
    detector, events = Detector.from_bytes(stored(1, "model-robust")), following("model-robust")
    result = detector.score([*events, events[0] | {"store": "s0", "price": 42}])
    assert result.flagged.nonzero()[0].tolist() == [FOLLOWING]
    assert (detector.settings.forest.trees, detector.settings.series) == (None, False)


@pytest.mark.parametrize("name", STATES)
def test_a_state_of_this_version_goes_on_as_it_would_have(name):
    detector = Detector.from_bytes(stored(snapshot.VERSION, name))
    result = (detector.score if "model" in name else detector.process)(following(name))
    rarity = figures(expected(snapshot.VERSION, name)["rarity"])
    assert result.rarity == pytest.approx(rarity, abs=0.02, nan_ok=True)


def layout(value):
    """The type of every array in a section, by its path."""
    if isinstance(value, np.ndarray):
        return {("", str(value.dtype), value.ndim)}
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    return {
        (f"{key}.{path}" if isinstance(key, str) else path, *rest)
        for key, each in items
        for path, *rest in layout(each)
    }


@pytest.mark.parametrize("name", [*STATES, "everything"])
def test_version_1_is_read_into_the_arrays_of_version_2(name):
    known = {each for other in STATES for each in layout(snapshot.unseal(stored(2, other)))}
    types = {each[1:] for each in known}
    paths = {each[0] for each in known}
    for each in layout(snapshot.unseal(stored(1, name))):
        assert each in known if each[0] in paths else each[1:] in types
    assert Detector.from_bytes(stored(1, name)).status.events > 0


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda body: body.pop("calibration"), "lacks `calibration`"),
        (lambda body: body["schedule"]["data"].pop("misfit"), "`schedule` lacks `misfit`"),
        (lambda body: body["admission"]["data"]["held"].update(x=1), "unknown key `x`"),
        (lambda body: body["budget"].update(version=9), "`budget` has version 9.*upgrade"),
    ],
)
def test_a_missing_or_unknown_key_is_refused(damage, said):
    body = snapshot.unseal(stored(2, "fields"))
    damage(body)
    with pytest.raises((snapshot.DamagedSnapshot, snapshot.NewerSnapshot), match=said):
        Detector.from_bytes(snapshot.seal(body))


def test_a_section_is_migrated_or_fitted_again(monkeypatch):
    monkeypatch.setitem(sections.MIGRATIONS, "position", [lambda data: data | {"offered": 7}])
    monkeypatch.setitem(sections.MIGRATIONS, "models", [None])
    detector = Detector.from_bytes(stored(2, "fields"))
    result = detector.process(following("fields", 1)[0] | {"size": 40})
    assert (result.offsets[0], result.flagged[0]) == (7, True)
