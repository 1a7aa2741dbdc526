"""Runs the broker, the payments, the service and the dashboard in one process."""

import asyncio
import contextlib
import math
import shutil
import signal
import sys
import time
from pathlib import Path

from confluent_kafka import Producer
from rich.console import Console
from rich.live import Live

from stream_iforest.demo import screen
from stream_iforest.demo.payments import RATE, TOPIC, Payments
from stream_iforest.demo.scoreboard import BUCKET_SECONDS, Scoreboard
from stream_iforest.errors import ServiceError
from stream_iforest.kafka.readers.follow import follow
from stream_iforest.kafka.service import serve
from stream_iforest.kafka.wire.connection import connected
from stream_iforest.kafka.wire.topics import ensure_topics
from stream_iforest.observe.dashboard.server import serving
from stream_iforest.observe.metrics import Metrics
from stream_iforest.pages.problems import Invocation
from stream_iforest.settings.loading import from_mapping

LAST_ALERTS_SECONDS = 30


def _program() -> str:
    """`make demo` runs from an environment that the user's shell may not have on its PATH."""
    own = Path(sys.argv[0]).absolute()
    return own.name if shutil.which(own.name) == str(own) else str(own)


class Show:
    def __init__(self, console: Console) -> None:
        # librdkafka's mock broker lives for as long as the client that started it.
        # It keeps 5 MiB of a partition. Compressed batches let `explain` reach further back.
        compressed = {"compression.type": "zstd", "linger.ms": 400}
        producer = Producer({"test.mock.num.brokers": 1, "log_level": 3} | compressed)
        (broker,) = producer.list_topics(TOPIC).brokers.values()  # which also makes the topic
        address, every = f"{broker.host}:{broker.port}", f"{BUCKET_SECONDS}s"
        self._settings = from_mapping(
            {
                "kafka.bootstrap_servers": address,
                "input": {"topic": TOPIC, "start": "earliest", "time": "time"},
                "entity": "merchant",
                "rollups": [{"every": every}, {"by": "merchant", "every": every}],
            }
        )
        self._console, self._payments = console, Payments(producer)
        self._metrics = Metrics(self._settings)
        options = [f"--set=kafka.bootstrap_servers={address}", f"--set=input.topic={TOPIC}"]
        options += ["--set=input.time=time", "--set=entity=merchant"]
        name = self._settings.detector_name
        self._board = Scoreboard(
            self._payments, self._metrics, name, Invocation(options, _program())
        )
        self._live = Live(console=console, auto_refresh=False)
        self._url, self._stage = "", "Starting the detector."
        self._said: set[object] = set()

    async def run(self, address: str, seconds: float | None) -> None:
        """Ends after `seconds` of live payments, or at a signal."""
        async with connected(self._settings.kafka) as client:
            await ensure_topics(client, self._settings)
        async with contextlib.AsyncExitStack() as stack:
            try:
                self._url = await stack.enter_async_context(serving([self._board], TOPIC, address))
            except ServiceError:  # the usual port is taken
                any_port = serving([self._board], TOPIC, "127.0.0.1:0")
                self._url = await stack.enter_async_context(any_port)
            if self._console.is_terminal:
                stack.enter_context(self._live)
            else:
                self._console.out(f"Dashboard: {self._url}")
            await self._until_one_ends(seconds)
            self._stage = "Stopped."
            self._draw()
        self._console.out(self._board.total())

    async def _until_one_ends(self, seconds: float | None) -> None:
        stopped = asyncio.Event()
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
        jobs = [
            serve(self._settings, self._metrics),
            follow(self._settings, self._board),
            self._play(seconds),
            self._keep_drawing(),
            stopped.wait(),
        ]
        tasks = [asyncio.create_task(job) for job in jobs]
        ended, others = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in others:
            task.cancel()
        for task in ended:
            task.result()

    async def _play(self, seconds: float | None) -> None:
        while trouble := self._metrics.health.why_not_ready():
            self._stage = f"Waiting for the detector: {trouble}."
            if "compiling" in trouble:
                self._stage += " A first start can take half a minute; later ones take seconds."
            await asyncio.sleep(0.1)
        self._payments.send_history()
        self._stage = f"Sending {RATE} payments a second, with a fault now and then. Ctrl-C stops."
        await self._payments.send_live(math.inf if seconds is None else seconds)
        deadline = time.monotonic() + LAST_ALERTS_SECONDS
        while not self._board.has_every_verdict and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    async def _keep_drawing(self) -> None:
        while True:
            self._draw()
            await asyncio.sleep(0.2)

    def _draw(self) -> None:
        if self._console.is_terminal:
            picture = screen.picture(self._board, self._stage, self._url, self._console.height)
            self._live.update(picture, refresh=True)
            return
        for key, line in screen.lines(self._board, self._stage):
            if key not in self._said:
                self._said.add(key)
                self._console.out(line)
