"""Requests to a few services, dealt to a topic's partitions in turn, faster than real time."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.topics import PATIENCE, eventually

RATE = 120  # a second of event time
SPEED = 10
# A pause of the test itself looks like silence only once it outlasts a bucket's wait of 5 s.
SETTINGS = {"rollups": [{"every": "5s"}], "alerts__false_alarms_per_day": 1}


class Requests:
    """`errors` is the share of status 500. Inside `with`, a thread keeps sending."""

    def __init__(self, topic, start=1_700_000_000):
        self.topic, self.now, self.errors = topic, start, 0.01
        self.producers = dict.fromkeys(topic.partitions(), topic.producer(**{"linger.ms": 1}))
        self._rng, self._stopped = random.Random(0), threading.Event()

    def send(self, seconds):
        rng = self._rng
        for _ in range(seconds):
            for row in range(RATE):
                event = {
                    "at": self.now + row / RATE,
                    "service": rng.choice(["cart", "login", "search"]),
                    "status": 500 if rng.random() < self.errors else 200,
                    "ms": round(rng.gauss(200, 10), 1),
                }
                number = row % len(self.producers)
                self.producers[number].produce(self.topic.name, json.dumps(event), partition=number)
            self.now += 1
        for producer in set(self.producers.values()):
            assert producer.flush(PATIENCE) == 0

    def wait(self, seconds):
        """Until that much more event time has been sent."""
        until = self.now + seconds
        eventually(lambda: self.now >= until or self._sender.done())

    def __enter__(self):
        self._stopped.clear()
        self._sender = ThreadPoolExecutor(1).submit(self._keep_sending)
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._sender.result()

    def _keep_sending(self):
        while not self._stopped.wait(1 / SPEED):
            self.send(1)


def problems(topic):
    """The last record of each problem, the oldest problem first."""
    return list({record["id"]: record for record in topic.sibling("problems").records()}.values())


def measures(topic):
    """Each problem's most telling finding, as it opened.

    A partition may flag a surge of errors before its bucket closes, which counts as their share.
    """
    opened = {r["id"]: r for r in topic.sibling("problems").records() if r["status"] == "open"}
    leads = (record["findings"][0] for record in opened.values())
    return [(f["field"], "share" if f["direction"] == "rare" else f["measure"]) for f in leads]


def judged_until(*instances):
    return max(instance.metric("judged_timestamp_seconds") for instance in instances)
