"""The real command, on real Kafka, in a real browser."""

import contextlib
import os
import subprocess
import time
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from stream_iforest import Pipeline
from tests.support.instances import Instance
from tests.support.pages import (
    HOSTILE_FIELD,
    alert,
    assert_text_stayed_text,
    hostile_events,
)
from tests.support.parts import COMMAND
from tests.support.problems import finding, problem
from tests.support.topics import Topic, eventually

TOKEN = "a-token-of-some-length"
NAME = "stream-iforest.payments"


def command(bootstrap, topic, *options):
    settings = f"--set=kafka.bootstrap_servers={bootstrap}", f"--set=input.topic={topic}"
    return [COMMAND, "dashboard", *settings, f"--set=name={NAME}", "--listen=127.0.0.1:0", *options]


@contextlib.contextmanager
def dashboard(topic, token=""):
    environment = os.environ | {"STREAM_IFOREST_DASHBOARD_TOKEN": token}
    arguments = command(topic.bootstrap, topic.name)
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def topics(kafka):
    topic = Topic(kafka, make=False)
    return (
        topic,
        topic.sibling("alerts", make=True, partitions=2),
        topic.sibling("problems", make=True),
    )


def status(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as reply:
            return reply.status
    except urllib.error.HTTPError as reply:
        return reply.code


def test_a_real_problem_arrives_live_and_its_text_stays_text(page, topics, rng):
    topic, alerts, problems = topics
    pipeline = Pipeline(entity="who", input={"time": "t"}, name=NAME)
    result = pipeline.process(hostile_events(rng))
    with dashboard(topic) as url:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        alerts.send(result.alerts, partition=1)
        problems.send(result.problems)
        expect(page.locator("#open .alert code").first).to_be_attached()
        expect(page.locator("#open figure path.alarm").first).to_be_attached()
        page.get_by_label("Field").fill(HOSTILE_FIELD)
        assert_text_stayed_text(page)
        page.locator("#open a").first.click()
        expect(page.locator("#chosen .command").first).to_have_text(
            f"Accept it, and problems like it: stream-iforest accept {page.url.split('=')[1]}"
            f" --set=kafka.bootstrap_servers={topic.bootstrap} --set=input.topic={topic.name}"
            f" --set=name={NAME}"
        )
        assert_text_stayed_text(page)
        assert all(request.startswith(url) for request in requests)
    expect(page.locator("#frozen")).to_contain_text("does not answer")


def test_problems_filter_and_close_while_a_flood_goes_by(page, topics):
    topic, alerts, problems = topics
    problems.send([problem(1, severity="ticket"), problem(2, incidents=["0-0"])])
    with dashboard(topic) as url:
        page.goto(url)
        rows = page.locator("#open summary")
        expect(rows).to_contain_text(["shop-2", "shop-1"])
        rows.first.click()

        alerts.send((alert(number, 0) for number in range(40_000)), **{"linger.ms": 5000})
        expect(page.locator("#latest")).to_contain_text("payments:0:39999")
        expect(page.locator("#latest .cut")).to_contain_text("20 of 2,000")
        expect(page.locator("#notes")).to_contain_text("skipped about")
        expect(page.locator("#open details[open] .alert code")).to_have_count(3)
        assert page.locator("*").count() < 1000

        problems.send([problem(2, "closed")])
        expect(page.locator("#closed details[open] summary:focus")).to_contain_text("recovered")
        page.get_by_label("Entity").fill("shop-2 ")
        expect(page.locator("#open")).to_have_text("The filters hide 1 open problem.")
        page.get_by_label("Entity").fill("")
        page.get_by_label("Rows").select_option("200")
        expect(page.locator("#latest .alert")).to_have_count(200)


def test_a_restarted_dashboard_says_what_it_has_not_read_and_finds_whole_names(page, topics):
    topic, alerts, problems = topics
    alerts.send((alert(number, 0) for number in range(11_302)), partition=0)
    long = "x" * 90
    shops = "m-1", "m-10", "m-19", f"{long}a", f"{long}b"
    problems.send(problem(n, findings=[finding(shop=shop)]) for n, shop in enumerate(shops))
    blips = [problem(n, status) for n in range(10, 35) for status in ("open", "closed")]
    problems.send([problem(9), *blips, problem(9, "closed", second=9000)])
    with dashboard(topic) as url:
        page.goto(url)
        expect(page.locator("#timeline .cut")).to_contain_text("lacks about 6,302 older alerts")
        expect(page.locator("#closed .cut")).to_contain_text("20 of 26")
        expect(page.locator("#closed summary").first).to_contain_text("shop-9:")
        expect(page.locator("#latest")).to_contain_text("one healthy event in a million")
        for entity, found in ("m-1", "shop-0:"), (f"{long}b", "shop-4:"):
            page.goto(f"{url}?entity={entity}")
            expect(page.locator("#open summary")).to_have_count(1)
            expect(page.locator("#open summary")).to_contain_text(found)


def test_an_open_problems_chart_goes_on_between_its_records(page, kafka, tmp_path):
    topic, start = Topic(kafka), time.time() // 60 * 60 - 7200
    minutes = [[{"at": start + 60 * m + s, "ms": 100 + s} for s in range(60)] for m in range(70)]
    with dashboard(topic) as url, contextlib.ExitStack() as stack:
        service = Instance(topic, tmp_path, name=NAME, input__time="at", input__start="earliest")
        stack.callback(service.kill)
        topic.send([e for events in minutes[:40] for e in events], partition=0)
        topic.send([e for events in minutes[40:50] for e in events[::6]], partition=0)
        page.goto(url)
        chart = page.locator("#open figure", has_text="events per minute")

        def low_minutes():
            return chart.locator("path.alarm").get_attribute("d").count("M")

        assert eventually(lambda: low_minutes() >= 9)
        topic.send([e for events in minutes[50:] for e in events[::6]], partition=0)
        assert eventually(lambda: low_minutes() >= 29)
        records = [r for r in topic.sibling("problems").records() if r["status"] != "closed"]
        assert max(r["trace"]["points"][-1][0] for r in records) < start + 60 * 50


def test_a_page_that_is_held_says_so(page, topics):
    topic, _, problems = topics
    problems.send([problem(1)])
    with dashboard(topic) as url:
        page.goto(f"{url}?problem={problem(1)['id']}")
        page.locator(".command code").first.click()
        assert page.evaluate("getSelection().toString()").startswith("stream-iforest accept 0")
        problems.send([problem(1, "closed")])
        expect(page.locator("#status h2")).to_have_text("No open problem is known")
        expect(page.locator("#frozen")).to_contain_text("until the selection ends")
        page.evaluate("getSelection().removeAllRanges()")
        expect(page.locator("#chosen summary")).to_contain_text("recovered")
        expect(page.locator("#frozen")).to_be_hidden()
        page.get_by_label("Pause").check()
        expect(page.locator("#frozen")).to_contain_text("Paused")


def test_it_is_green_only_while_kafka_and_the_detector_work(page, own_cluster, tmp_path, rng):
    cluster = own_cluster()
    topic, status = Topic(cluster.bootstrap), page.locator("#status")
    with dashboard(topic) as url, contextlib.ExitStack() as stack:
        page.goto(url)
        expect(status).to_contain_text("does not exist yet")
        service = Instance(
            topic, tmp_path, name=NAME, kafka__session_timeout="3s", input__start="earliest"
        )
        stack.callback(service.kill)
        topic.send({"ms": ms} for ms in rng.normal(100, 5, 1100).tolist())
        expect(status.locator(".recovered")).to_have_text("No open problems")
        expect(status).to_contain_text("Events are scored up to 20")

        service.kill()
        expect(status).to_contain_text("no instance of the detector is running")
        expect(status.locator("h2")).to_have_text("No open problem is known")
        cluster.kill()
        expect(status).to_contain_text("cannot connect")
        cluster.start(0)
        topic.sibling("problems").send([problem(1)])
        expect(status.locator("h2")).to_have_text("1 open problem")


def test_it_is_not_green_while_events_go_unscored_and_it_lists_mutes(page, kafka, tmp_path, rng):
    topic, status = Topic(kafka, partitions=2), page.locator("#status")  # one stays empty
    events = [{"ms": ms} for ms in rng.normal(100, 5, 1100).tolist()]

    def expect_unscored(why):
        expect(status).to_contain_text(why)
        expect(status.locator("h2.recovered")).to_have_count(0)
        expect(status).not_to_contain_text("Events are scored")

    def mute(option):
        arguments = command(topic.bootstrap, topic.name)[2:-1]
        return subprocess.check_output([COMMAND, "mute", *option, *arguments], text=True).split()[0]

    with dashboard(topic) as url, contextlib.ExitStack() as stack:
        service = Instance(topic, tmp_path, name=NAME, input__start="earliest", series=False)
        stack.callback(service.kill)
        page.goto(url)
        topic.send(events[:50])
        expect_unscored("partition 0 yet. It first learns from up to 1,000 events of each")
        expect(status).to_contain_text("5% done")
        topic.send(events[50:])
        expect(status.locator(".recovered")).to_have_text("No open problems")
        expect(status).to_contain_text("Rollups are warming up")

        topic.send([b"\x00garbage"] * 20)
        expect_unscored("In partition 0, nothing can be scored: every message is rejected")
        topic.send(events[:5])
        expect(status).to_contain_text("Events are scored up to")
        topic.send([{}] * 3000)
        expect_unscored("had a value in any scored field")

        made = mute(["--for=1h", "--field=ms", "--about=shop=<b>"])
        expect(page.locator("#mutes")).to_contain_text(f"field ms of shop=<b> · {made}")
        mute([f"--cancel={made}"])
        expect(page.locator("#mutes")).to_be_hidden()


def test_a_token_guards_every_path_and_a_browser_can_give_it(browser, topics):
    with dashboard(topics[0], TOKEN) as url:
        for path in ("", "live", "refresh.js"):
            assert status(url + path) == 401
            assert status(url + path, Authorization=f"Bearer {TOKEN}x") == 401
            assert status(url + path, Authorization="Basic é") == 401
            assert status(url + path, Authorization=f"Bearer {TOKEN}") == 200
        page = browser.new_page(http_credentials={"username": "", "password": TOKEN})
        page.goto(url)
        topics[2].send([problem(1)])
        expect(page.locator("#status h2")).to_have_text("1 open problem")
        page.route("**/live*", lambda route: route.fulfill(status=401))
        expect(page.locator("#frozen")).to_contain_text("no longer takes this token")
        page.close()


def test_without_a_token_it_answers_only_to_its_loopback_names(topics):
    with dashboard(topics[0]) as url:
        assert status(url, Host="localhost:8464") == 200
        assert status(url, Host="rebound.example") == 403
