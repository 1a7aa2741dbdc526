import asyncio
import contextlib
import html
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer, TopicPartition

from stream_iforest.demo.payments import HISTORY, RATE, Payments
from stream_iforest.demo.scoreboard import Scoreboard
from tests.support.pages import alert, as_messages
from tests.support.parts import COMMAND
from tests.support.topics import Topic, eventually


@contextlib.contextmanager
def demo(*options, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        [COMMAND, "demo", *options], env=os.environ | environment, **pipes
    ) as run:
        try:
            yield run
        finally:
            run.kill()


def offered_command(url, name, about):
    """The line that the dashboard offers for the problem with this text, if it has one yet."""
    with urllib.request.urlopen(url) as page:
        problems = html.unescape(page.read().decode()).split("<details")[1:]
    lines = (re.search(f"<code>(\\S+ {name} .*?)</code>", p) for p in problems if about in p)
    return next((line[1] for line in lines if line), None)


def read_until(process, pattern):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if found := re.search(pattern, line):
            return found[0]
    raise AssertionError("".join(lines))


@pytest.mark.slow
def test_it_catches_its_faults_and_serves_them_though_the_usual_port_is_taken():
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # taken already
            stack.enter_context(socket.create_server(("127.0.0.1", 8464)))
        with demo("--seconds=14") as process:
            url = read_until(process, r"http://\S+")
            assert ":8464" not in url
            read_until(process, "caught: a huge payment: amount is 64,000")
            with urllib.request.urlopen(url) as page:
                assert "amount is 64,000" in page.read().decode()
            *lines, last = process.stdout.readlines()
            assert process.wait() == 0
    for fault in ("a rise in errors: status is .error. in", "an outage of taxi-2: taxi-2: "):
        assert re.search(f"caught: {fault}", "".join(lines))
    assert re.fullmatch(
        r"Caught 8 of 8 planted faults. False alarms: \d in 14,800 payments.\n", last
    )


@pytest.mark.slow
def test_the_command_that_its_dashboard_offers_explains_a_payment():
    with demo(PATH="") as process:
        url = read_until(process, r"http://\S+")
        read_until(process, "caught: a huge payment")
        offered = eventually(lambda: offered_command(url, "explain", "amount is 64,000"))
        said = subprocess.check_output(
            ["/bin/sh", "-c", offered], env=os.environ | {"PATH": ""}, text=True
        )
    verdict, sentence, *_, basis = said.splitlines()
    assert verdict.startswith("Flagged: ")
    assert sentence.startswith("amount is 64,000; it is usually")
    assert basis.startswith("Exact: ")


@pytest.mark.slow
def test_a_first_start_says_that_it_compiles_and_ctrl_c_ends_it_even_then(tmp_path):
    with demo(NUMBA_CACHE_DIR=str(tmp_path)) as process:
        read_until(process, "compiling kernels. A first start")
        process.send_signal(signal.SIGINT)
        rest = process.stdout.read()
        assert process.wait() == 0
    assert rest == "Stopped.\nCaught 0 of 0 planted faults. False alarms: 0 in 0 payments.\n"


def test_the_payments_can_be_sent_to_another_broker():
    mock = Producer({"test.mock.num.brokers": 1})
    (broker,) = mock.list_topics("payments").brokers.values()
    address = f"{broker.host}:{broker.port}"
    reader = Topic(address, make=False).consumer()

    def sent():
        return sum(reader.get_watermark_offsets(TopicPartition("payments", n))[1] for n in range(4))

    with subprocess.Popen([sys.executable, "-m", "stream_iforest.demo", address]) as sender:
        try:
            assert eventually(lambda: sent() > HISTORY)
        finally:
            sender.kill()
            reader.close()


def test_misses_and_false_alarms_are_counted_as_such():
    nowhere = SimpleNamespace(produce=lambda *_: None, poll=lambda _: None, flush=lambda: None)
    payments, counters = Payments(nowhere), {}
    registry = SimpleNamespace(get_sample_value=lambda name, _: counters.get(name))
    board = Scoreboard(payments, SimpleNamespace(registry=registry), alert(1)["detector"])
    payments.send_history()
    asyncio.run(payments.send_live(1.25))
    assert [verdict.outcome for verdict in board.verdicts()] == ["waiting"] * 2

    counters.update(stream_iforest_events_total=payments.sent, stream_iforest_alerts_total=1)
    assert [verdict.outcome for verdict in board.verdicts()] == ["waiting"] * 2
    beside_the_fault = alert(1) | {"event": {"id": f"pay-{HISTORY + RATE + 1}"}}
    board.take(as_messages([beside_the_fault] * 2))
    assert [verdict.outcome for verdict in board.verdicts()] == ["waiting", "missed"]
    counters["stream_iforest_judged_timestamp_seconds"] = payments.time_of(HISTORY) + 60
    assert [verdict.outcome for verdict in board.verdicts()] == ["missed"] * 2
    assert board.total() == "Caught 0 of 2 planted faults. False alarms: 1 in 12,250 payments."
