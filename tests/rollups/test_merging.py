"""Partitions and the topic's detector, joined by encoded summaries as on Kafka."""

import math
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_iforest import Detector, Pipeline, summaries
from stream_iforest.topic_detector import TopicDetector
from tests.support.runs import START
from tests.support.topic import BY_SERVICE, opened, requests


class Topic:
    """Deals events to partitions in turn, a minute at a time."""

    def __init__(self, log, partitions=3):
        self.detectors = [
            Detector(partition=n, partitions=partitions, **BY_SERVICE) for n in range(partitions)
        ]
        self.topic, self.log, self.records = TopicDetector(self.detectors[0].settings), [], []
        self._table, self._age = log.table(), log.age

    def send(self, *messages):
        pieces = [piece for message in messages for piece in summaries.encode(message, 700)]
        self.log += pieces
        self.records += self.topic.read(pieces)

    def events(self, number, start, stop):
        is_own = np.arange(len(self._age)) % len(self.detectors) == number
        return self._table.filter(is_own & (self._age >= 60 * start) & (self._age < 60 * stop))

    def play(self, start, stop, numbers=None, step=5):
        for minute in range(start, stop, step):
            for number in numbers or range(len(self.detectors)):
                events = self.events(number, minute, min(minute + step, stop))
                self.send(*self.detectors[number].process(events).summaries)

    def idle(self, seconds, numbers=None):
        for before, now in pairwise(range(0, seconds + 1, 5)):
            for number in numbers or range(len(self.detectors)):
                self.send(self.detectors[number].heartbeat(now, before))

    @property
    def said(self):
        return [each[0]["summary"] for each in opened(self.records)]


def with_errors(hours=1.5):
    log = requests(hours)
    log.columns["status"][log.between(3000, 3400, 0.3, service="api")] = 500
    return log


def test_repeated_summaries_count_nothing_twice():
    once = Topic(with_errors())
    once.play(0, 90)
    assert len(once.said) == 1
    log, again = once.log, TopicDetector(once.topic.settings)
    repeated = [p for at in range(0, len(log), 40) for p in log[max(at - 55, 0) : at + 40]]
    assert again.read([b"not a summary", *repeated]) == once.records


def test_a_lagging_partition_delays_the_verdict_and_is_no_lost_traffic():
    topic = Topic(with_errors())
    topic.play(0, 40)
    topic.play(40, 90, numbers=[0, 1])
    status = topic.topic.status
    assert (status.waiting_for, round(status.behind_seconds / 60)) == ([2], 50)
    topic.play(40, 90, numbers=[2])
    assert [record["findings"][0]["field"] for record in topic.records][-1] == "status"
    assert not any(f["measure"] == "count" for r in topic.records for f in r["findings"])


def test_a_silent_topic_is_found_while_it_is_silent():
    topic = Topic(requests(1))
    topic.play(0, 40)
    before = [detector.to_bytes() for detector in topic.detectors]
    topic.idle(130)
    assert topic.said[0].startswith("no events; there are usually 2")
    assert len(topic.said) == 1
    assert before == [detector.to_bytes() for detector in topic.detectors]


def test_an_odd_event_that_ends_a_long_silence_does_not_set_the_time_back():
    log = requests(1.5)
    log.columns["ms"][np.searchsorted(log.age, 4200) + 20] = 1e6
    topic = Topic(log, partitions=1)
    topic.play(0, 40)
    topic.idle(1800)
    topic.send(*topic.detectors[0].process(topic.events(0, 70, 70.5)).summaries)
    assert topic.topic.status.judged_until > START + 4190
    topic.play(71, 90)
    assert [record.get("outcome") for record in opened(topic.records)[0]][-1] == "recovered"


def test_a_stream_that_starts_over_in_time_is_judged_again():
    log = requests(3.5)
    log.columns["status"][log.between(7200, 7600, 0.3, service="api")] = 500
    topic = Topic(log, partitions=1)
    topic.play(0, 180, step=10)
    topic.play(20, 150, step=10)
    topic.play(180, 210, step=10)
    assert [each[-1]["summary"][:11] for each in opened(topic.records)] == ["api: status"] * 2


def test_a_problem_of_a_rollup_that_is_removed_closes():
    log = requests(1.5)
    log.keep(~log.between(2400, 9000, service="billing"))
    topic = Topic(log, partitions=1)
    topic.play(0, 50)
    plain = Detector(**BY_SERVICE | {"rollups": []}).settings
    topic.detectors[0] = Detector.from_bytes(topic.detectors[0].to_bytes(), plain)
    topic.play(50, 90)
    assert opened(topic.records)[0][-1]["outcome"] == "new_normal"


def test_a_partition_that_was_never_written_to_holds_nothing_back():
    topic = Topic(requests(1))
    for minute in range(0, 40, 5):
        topic.play(minute, minute + 5, numbers=[0, 1])
        topic.idle(5, numbers=[2])
    assert (topic.topic.status.warm_up, topic.topic.status.waiting_for) == (1, [])


@pytest.mark.parametrize(("seconds", "problems"), [(None, 1), (600, 0), (math.inf, 0)])
def test_a_hole_is_lost_traffic_unless_kafka_was_out_of_reach(seconds, problems):
    topic = Topic(requests(1.2))
    topic.play(0, 40)
    if seconds:
        topic.send(*(detector.interruption(seconds) for detector in topic.detectors))
    topic.play(50, 70)
    assert len(topic.said) == problems


def test_history_is_learned_and_its_faults_are_not_told():
    log = with_errors()
    log.keep(~log.between(4500, 5000, service="web"))
    topic = Topic(log)
    for number, detector in enumerate(topic.detectors):
        topic.send(*detector.learn(topic.events(number, 0, 70)))
    assert (topic.records, topic.topic.status.warm_up) == ([], 1)
    topic.play(70, 90)
    assert [said[:14] for said in topic.said] == ["web: no events"]


def test_a_backlog_of_late_events_is_no_surge():
    table = requests(1.5).table()
    again = pa.concat_tables([table[:18_000], table[9000:15_000], table[18_000:]])
    assert Pipeline(**BY_SERVICE).process(again).problems == []


def test_a_gap_of_years_is_one_problem_and_takes_few_steps():
    log = requests(1)
    log.age[log.age > 1800] += 1e8
    records = Pipeline(**BY_SERVICE).process(log.table()).problems
    assert [each[-1]["outcome"] for each in opened(records)] == ["new_normal"]


LOG = with_errors()
LOG.keep(~LOG.between(4000, 4300))
TABLE = LOG.table()


@settings(max_examples=5)
@given(st.sampled_from([1, 3]), st.lists(st.integers(0, len(TABLE)), min_size=3, max_size=12))
def test_any_batches_with_a_restore_between_give_the_same_problems(partitions, cuts):
    whole = Pipeline(partitions=partitions, **BY_SERVICE).process(TABLE).problems
    assert len(opened(whole)) == 2
    pipeline, records = Pipeline(partitions=partitions, **BY_SERVICE), []
    for start, stop in pairwise([0, *sorted(cuts), len(TABLE)]):
        records += pipeline.process(TABLE.slice(start, stop - start)).problems
        pipeline.topic = TopicDetector.from_bytes(pipeline.topic.to_bytes())
        pipeline.detectors = [Detector.from_bytes(each.to_bytes()) for each in pipeline.detectors]
    assert records == whole
    assert pipeline.topic.status.judged_until > START + 5000
