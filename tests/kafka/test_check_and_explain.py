import asyncio
import json

import pytest

from stream_iforest import Detector
from stream_iforest.kafka.readers.sample import last_events
from stream_iforest.kafka.wire.connection import connected
from stream_iforest.kafka.wire.log import Log
from stream_iforest.settings.loading import from_mapping
from tests.kafka.commands import invoke
from tests.kafka.streams import readings
from tests.support.commands import run_in_process
from tests.support.topics import Topic


def test_check_passes_a_good_topic_and_creates_nothing(kafka):
    topic = Topic(kafka)
    topic.send([*readings(1500), b"{oops"])
    done = invoke("check", topic)
    assert done.returncode == 0
    assert "1500 sampled events decode, with 3 fields" in done.stdout
    assert "1 sampled message(s) would be rejected" in done.stdout
    for own in (f"{topic.name}.alerts", f"{topic.name}.problems", f"{topic.group}.summaries"):
        assert f'topic "{own}" will be created' in done.stdout
    assert not topic.sibling("alerts").partitions()


def test_check_says_what_to_fix(kafka):
    topic = Topic(kafka)
    topic.send([b"<xml/>"] * 5)
    topic.state(make=True)
    topic.summaries(make=True, cleanup_policy="compact")
    topic.sibling("alerts", make=True, max_message_bytes=100)
    done = invoke("check", topic)
    assert done.returncode == 1
    for advice in (
        "check input.format",
        "policy to compact",
        "policy to delete",
        "max.message.bytes",
    ):
        assert advice in done.stdout


def test_check_spells_out_control_characters_in_a_field_name(kafka):
    topic = Topic(kafka)
    topic.send({"at": event["at"], "load\a": event["load"]} for event in readings(1500))
    done = invoke("check", topic, ignore=["load"])
    assert 'did you mean "load\\x07"' in done.stdout
    assert 'did you mean "load\\x07"' in done.stderr
    assert "\a" not in done.stdout + done.stderr


def test_a_sample_is_the_newest_messages_of_every_partition(kafka):
    topic = Topic(kafka, 3)
    topic.send(readings(100), 0)
    topic.send(readings(4), 2)
    settings = from_mapping({"kafka.bootstrap_servers": kafka, "input.topic": topic.name})

    async def sample():
        async with connected(settings.kafka) as client:
            return [o for events in await last_events(client, settings, 10) for o in events.offsets]

    assert asyncio.run(sample()) == [*range(4), *range(94, 100)]


def test_explain_is_exact_from_a_snapshot_and_otherwise_says_it_is_not(kafka, score):
    topic, events = Topic(kafka), readings(4000)
    result = Detector(input={"time": "at"}).process(events)

    def explain(offset, **settings):
        done = invoke("explain", topic, f"{topic.name}:0:{offset}", "--json", **settings)
        return json.loads(done.stdout)

    for stop in (2000, 3000, 4000):
        score(topic, events[topic.end() : stop]).stop()
    alert = next(a for a in topic.sibling("alerts").records() if a["source"]["offset"] == 2500)
    flagged, ordinary = explain(2500), explain(1777)
    assert (flagged["exact"], flagged["flagged"], flagged["reasons"]) == (
        True,
        True,
        alert["reasons"],
    )
    assert "snapshot at offset 2000" in flagged["basis"]
    assert (ordinary["exact"], ordinary["flagged"]) == (True, False)
    assert ordinary["rarity"] == result.rarity[1777] < ordinary["threshold"]

    unknown = explain(2500, name="another")
    assert (unknown["exact"], unknown["flagged"]) == (False, True)
    assert topic.committed() == [4000]
    beyond = invoke("explain", topic, f"{topic.name}:0:4000")
    assert (beyond.returncode, beyond.stderr) == (2, "error: partition 0 holds offsets 0 to 3999\n")


def test_explain_goes_on_when_retention_deletes_what_it_was_about_to_read(kafka, monkeypatch):
    topic = Topic(kafka)
    topic.send(readings(4000))
    bounds = Log.first

    async def expiring(log, partition):
        first = await bounds(log, partition)
        topic.truncate(first + 10)
        return first

    monkeypatch.setattr(Log, "first", expiring)
    where = f"{topic.name}:0:3999", f"--set=kafka.bootstrap_servers={kafka}"
    done = run_in_process("explain", *where, "--set=input.time=at")
    assert done.stdout.startswith("Not flagged: rarity"), done.stderr
    assert "Approximate: " in done.stdout


@pytest.mark.parametrize(
    ("row", "status", "texts"),
    [
        (1500, 0, ["Flagged: rarity", "ms\\x1b[2J: high", "Exact: replayed from the start"]),
        (1400, 0, ["Not flagged: rarity"]),
        (3, 0, ["still warming up"]),
        (1600, 2, ["was rejected"]),
        (1601, 2, ["no event in row 1601"]),
    ],
)
def test_explain_a_row_of_a_file(tmp_path, row, status, texts):
    lines = [json.dumps(event).replace('"ms"', '"ms\\u001b[2J"') for event in readings(1600)]
    (tmp_path / "events.jsonl").write_text("\n".join([*lines, "{oops"]))
    done = run_in_process("explain", f"{tmp_path / 'events.jsonl'}:{row}", "--set=input.time=at")
    assert done.returncode == status
    assert all(text in done.stdout + done.stderr for text in texts), done.stdout + done.stderr
    assert "\x1b" not in done.stdout


def test_explain_says_when_a_message_holds_several_events(tmp_path):
    pairs = [[{"at": row, "ms": row % 50}, {"at": row, "ms": row * 7 % 50}] for row in range(800)]
    pairs[700][1]["ms"] = 9000
    lines = map(json.dumps, [pairs[0][0], *pairs])
    (tmp_path / "events.jsonl").write_text("\n".join(lines))
    where = f"{tmp_path / 'events.jsonl'}:701"
    explain = "explain", where, "--set=input.time=at"
    first, second = (run_in_process(*explain, f"--index={i}").stdout for i in (0, 1))
    assert first.startswith("Index 0 of a message with 2 events; see --index.\nNot flagged")
    assert "ms is 9,000" in second
