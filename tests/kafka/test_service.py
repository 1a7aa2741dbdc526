"""The main job, and what it says when it cannot be done."""

import asyncio
import base64
import json
import subprocess
import sys
import urllib.parse
import urllib.request

import msgpack
import pytest
from confluent_kafka import Producer

from stream_iforest.kafka.service.restore import Restorer
from tests.kafka.streams import faults, offsets, readings, unbroken
from tests.support.instances import assignments
from tests.support.parts import COMMAND, free_port, program
from tests.support.topics import PATIENCE, Topic, eventually


@pytest.mark.parametrize(("name", "encode"), [("json", lambda e: e), ("msgpack", msgpack.packb)])
def test_a_topic_gives_the_alerts_of_the_detector_alone(kafka, score, name, encode):
    topic, events = Topic(kafka), readings(4000)
    service = score(topic, map(encode, events), input__format=name)
    alerts, incidents = unbroken(topic, events)
    assert set(faults(4000)) <= set(offsets(alerts))
    assert topic.sibling("alerts").records() == alerts
    assert topic.sibling("incidents").records() == incidents
    assert service.metric("events_total") == 4000
    assert service.metric("alerts_total") == len(alerts)
    assert service.metric("alert_latency_seconds_count") == len(alerts)
    service.stop()


def test_only_the_broker_and_topic_need_setting_and_history_is_not_alerted(kafka, run):
    topic, events = Topic(kafka), readings(3001)
    for event in events:
        del event["at"]
    topic.send(events[:3000])
    service = run(topic, input__time=None, input__start="latest").ready()
    assert topic.committed() == [3000]
    assert service.metric("warm_up") == 1
    topic.send(events[3000:])
    service.until(lambda: topic.committed() == [3001])
    assert offsets(topic.sibling("alerts").records()) == [3000]


@pytest.mark.parametrize("delivery", ["at_least_once", "exactly_once"])
def test_a_first_run_under_traffic_finds_no_gap_and_publishes_no_old_fault(kafka, run, delivery):
    topic, events = Topic(kafka, 6), readings(6000)
    for number in range(6):
        topic.send(events[:2100], number)
    with topic.traffic(*[events[2100:5900]] * 6):
        both = [run(topic, input__start="latest", kafka__delivery=delivery) for _ in range(2)]
        both[0].until(lambda: [len(each.ready().owned()) for each in both] == [3, 3])
    for number in range(6):
        topic.send([events[1500] | {"at": events[5900]["at"]}], number)
    both[0].until(lambda: topic.committed() == [5901] * 6)
    assert [each.metric("gaps_total") for each in both] == [0, 0]
    alerted = offsets(topic.sibling("alerts").records())
    assert (min(alerted) >= 2100, alerted.count(5900)) == (True, 6)


def learn_for_ever():
    async def learn(*_):
        print("learning", file=sys.stderr, flush=True)
        await asyncio.Future()

    Restorer._learn = learn


def test_a_crash_while_a_new_group_learns_skips_nothing(kafka, run, score):
    topic, events = Topic(kafka), readings(2100)
    topic.send(events[:1900])
    first = run(topic, input__start="latest", prepare=learn_for_ever)
    first.until(lambda: "learning" in first.log)
    first.crash()
    topic.send(events[1900:2050])
    assert score(topic, events[2050:], input__start="latest").metric("events_total") == 200
    assert 2000 in offsets(topic.sibling("alerts").records())


def test_bad_messages_are_rejected_and_their_neighbours_keep_their_offsets(kafka, score):
    topic, events = Topic(kafka), readings(1600)
    service = score(topic, [*events[:1500], b"{oops", None, b"\xff\x00", *events[1500:], None])
    assert topic.committed() == [1604]
    rejects = topic.sibling("rejects").records()
    assert offsets(rejects) == [1500, 1502]
    assert [base64.b64decode(reject["raw"]) for reject in rejects] == [b"{oops", b"\xff\x00"]
    assert 1503 in offsets(topic.sibling("alerts").records())
    assert (service.metric("rejects_total"), service.metric("skipped_total")) == (2, 2)
    service.until(lambda: [lag.value for lag in service.samples("consumer_lag")] == [0])
    service.ready()


def test_offsets_pass_transaction_markers_with_nothing_to_publish(kafka, run):
    topic = Topic(kafka)
    service = run(topic).ready()
    producer = topic.producer(**{"transactional.id": topic.name})
    producer.init_transactions()
    for finish in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(topic.name, b'{"ms": 1}')
        producer.flush()
        finish()
    service.until(lambda: topic.committed() == [4] and service.metric("consumer_lag") == 0)
    assert service.metric("events_total") == 1


def test_records_too_big_for_their_topics_are_cut(kafka, run):
    topic, events = Topic(kafka), readings(1501)
    alerts = topic.sibling("alerts", make=True, max_message_bytes=20_000)
    events[1500]["note"] = "é" * 100_000
    topic.send([*events, b"x" * 950_000])
    run(topic).until(lambda: topic.committed() == [1502])
    alert = alerts.records()[-1]
    assert (alert["truncated"], alert["event"]["ms"]) == (True, events[1500]["ms"])
    (reject,) = topic.sibling("rejects").records()
    assert set(base64.b64decode(reject["raw"])) == set(b"x")


def test_prometheus_scrapes_the_counters(kafka, run, tmp_path):
    topic, port = Topic(kafka), free_port()
    topic.send(readings(2000))
    service = run(topic).ready()
    job = {"job_name": "detector", "static_configs": [{"targets": [f"127.0.0.1:{service.port}"]}]}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    query = urllib.parse.quote(f'stream_iforest_events_total{{detector="{topic.group}"}}')

    def scraped():
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v1/query?query={query}") as r:
                return [series["value"][1] for series in json.load(r)["data"]["result"]]
        except OSError:
            return None

    command = [program("prometheus"), f"--web.listen-address=127.0.0.1:{port}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            eventually(lambda: scraped() == ["2000"], scraped)
        finally:
            prometheus.kill()
    lint = [program("promtool"), "check", "metrics"]
    subprocess.run(lint, input=service.get("/metrics")[1], text=True, check=True)


@pytest.mark.slow
def test_it_runs_on_the_embedded_broker(run):
    mock = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = mock.list_topics().brokers.values()
    topic = Topic(f"{broker.host}:{broker.port}", make=False)
    topic.send(readings(2100), **{"linger.ms": 1})
    service = run(topic)
    service.until(lambda: service.metric("alert_latency_seconds_count") >= 2)
    service.ready().stop()


def test_a_mistake_at_the_start_is_one_clear_line(kafka, run):
    topic = Topic(kafka)
    first = run(topic).ready()
    misspelt = Topic(kafka, name=topic.name[:-1], make=False)
    for service, status, text in [
        (run(misspelt), 2, f'does not exist on {kafka}; did you mean "{topic.name}"?'),
        (run(topic, kafka__bootstrap_servers="127.0.0.1:port"), 2, "must be HOST:PORT"),
        (run(topic, kafka__bootstrap_servers=None), 2, "no broker is set"),
        (run(topic, input__topic=None), 2, "no topic is set"),
        (run(topic, alerts__topic=topic.name), 2, "is also set as another"),
        (run(topic, kafka__session_timeout="100ms"), 2, "kafka.session_timeout"),
        (run(topic, metrics__listen=f"127.0.0.1:{first.port}"), 1, "give each instance"),
        (run(topic, metrics__listen="9464"), 2, "metrics.listen must be HOST:PORT"),
    ]:
        assert service.exit_status() == status, service.log
        assert text in service.log
        assert len(service.log.splitlines()) == 1, service.log
    assert not misspelt.partitions()


def test_the_installed_command_loads_no_data_frame_library(kafka, tmp_path, monkeypatch):
    topic, log = Topic(kafka), tmp_path / "log"
    topic.send(readings(2000))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    settings = {"kafka.bootstrap_servers": kafka, "input.topic": topic.name, "metrics.listen": None}
    with (
        log.open("w") as sink,
        subprocess.Popen([COMMAND, "run", *assignments(settings)], stderr=sink) as service,
    ):
        try:
            eventually(lambda: '"ready"' in log.read_text(), log.read_text)
        finally:
            service.terminate()
        assert service.wait(PATIENCE) == 0
    imported = {line.rpartition("|")[2].strip() for line in log.read_text().splitlines()}
    assert "numba" in imported
    assert not imported & {"sklearn", "pandas", "pyarrow"}
