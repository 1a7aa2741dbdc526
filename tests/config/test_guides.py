"""The README's page is real, and each guide's config finds its faults in the guide's words."""

import re
from pathlib import Path

import numpy as np
import pytest

from stream_iforest.notify import message
from stream_iforest.pipeline import Pipeline
from stream_iforest.settings.loading import load
from tests.support.streams import START, rows_of
from tests.support.telemetry import log_lines, otlp_span

ROOT = Path(__file__).parents[2]
GUIDES = ROOT / "docs/guides"
N, FAULT = 18_000, 16_500
TICK = np.arange(N)


def check(guide, place, events, folder, *starts):
    """Some summary matches each of `starts`, and the guide shows it but for its numbers."""
    text = (GUIDES / f"{guide}.md").read_text()
    (folder / "c.yaml").write_text(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[place])
    result = Pipeline(load(folder / "c.yaml")).process(events)
    summaries = [record["summary"] for record in (*result.problems, *result.alerts)]
    shown = _without_numbers(text)
    for start in starts:
        found = [each for each in summaries if re.match(start, each)]
        assert any(_without_numbers(each.partition(" (and ")[0]) in shown for each in found), (
            summaries
        )
    assert sum(problem["status"] == "open" for problem in result.problems) <= len(starts) + 5


def _without_numbers(text):
    return re.sub(r"\d[\d,.]*", "0", text)


@pytest.mark.parametrize(
    ("page", "settings"), [("README.md", {}), ("docs/on-call.md", {"rollups": [{"by": "service"}]})]
)
def test_the_page_that_is_shown_is_what_is_sent(page, settings):
    rng, tick = np.random.default_rng(0), np.arange(36_000)
    service = rng.choice(["search", "cart", "login"], len(tick))
    fails = rng.random(len(tick)) < np.where((service == "search") & (tick > 30_000), 0.06, 0.005)
    events = rows_of(
        time=START + tick / 20,
        service=service,
        status=np.where(fails, 500, 200),
        ms=rng.lognormal(3.6, 0.3, len(tick)),
    )
    pipeline = Pipeline(input={"topic": "requests", "time": "time"}, **settings)
    [problem] = pipeline.process(events).problems
    shown = (ROOT / page).read_text("utf-8").splitlines()
    sent = [message.title(problem), message.sentence(problem), *message.details(problem)]
    assert [line for line in sent if line not in shown] == []


def test_every_link_between_the_pages_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
                assert anchor in anchors, (page.name, path, anchor)


def test_access_logs(rng, tmp_path):
    service = rng.choice(["search", "cart"], N)
    fails = rng.random(N) < np.where((service == "search") & (TICK > FAULT), 0.15, 0.01)
    events = rows_of(
        time=START + TICK / 4,
        service=service,
        route=rng.choice(["/find", "/show"], N),
        pod=np.where(TICK < N // 2, "old", "new"),
        status=np.where(fails, 500, 200),
        ms=rng.lognormal(3.6, 0.3, N),
    )
    check("requests", 0, events, tmp_path, "search: status is 500")


def test_spans(rng, tmp_path):
    events = [
        otlp_span(
            "shop", ["GET /cart", "POST /pay"][n % 2], START + n, rng.lognormal(2 + n % 2 * 4, 0.2)
        )
        for n in range(3000)
    ]
    events.append(otlp_span("shop", "GET /cart", START + 3000, 400))
    check("requests", 1, events, tmp_path, "duration_ms is 400")


def test_line_protocol(rng, tmp_path):
    used = rng.normal([40, 70], 0.5, (600, 2))
    used[500, 0] = 70
    lines = [
        f"mem,host=web-{host} used_percent={value:.1f} {START + 10 * tick}"
        for (tick, host), value in np.ndenumerate(used)
    ]
    check("host-metrics", 0, lines, tmp_path, "mem used_percent is 70")


def test_prometheus(rng, tmp_path):
    steps = rng.normal(5000, 100, 600).astype(int)
    steps[500] = 45_000
    events = []
    for tick, total in enumerate(steps.cumsum().tolist()):
        point = {"timestamp": START + 15 * tick, "labels": {"instance": "web-1"}}
        events.append(point | {"name": "node_load1", "value": str(rng.normal(0.4, 0.01))})
        events.append(point | {"name": "node_sent_bytes_total", "value": str(total)})
    check("host-metrics", 1, events, tmp_path, "node_sent_bytes_total rose by 45,000")


def test_application_logs(rng, tmp_path):
    lines = log_lines(rng, N)
    lines[9000] = "Could not write segment 8812: no space left on device"
    for at in np.flatnonzero((rng.random(N) < 0.15) & (TICK > FAULT)).tolist():
        lines[at] = f"Connection {at} closed by peer"
    events = rows_of(
        time=START + TICK / 4, service=["store"] * N, level=["INFO"] * N, message=lines
    )
    starts = 'message is "Could not write', 'message is "Connection <.> closed'
    check("application-logs", 0, events, tmp_path, *starts)


def test_payments(rng, tmp_path):
    merchant, provider = rng.integers(0, 60, N), rng.choice(["acme", "zenith"], N)
    merchant[9000], merchant[12_000:12_060] = 0, 7
    declined = rng.random(N) < np.where((provider == "acme") & (TICK > FAULT), 0.2, 0.03)
    amount = 1.06**merchant * rng.lognormal(3, 0.15, N)
    amount[9000] = 410
    events = rows_of(
        paid_at=START + TICK / 4,
        merchant=[f"m{each}" for each in merchant],
        card=[f"c{each:x}" for each in rng.integers(0, 10**9, N)],
        provider=provider,
        result=np.where(declined, "declined", "approved"),
        amount=amount,
    )
    starts = "amount is 410", r"\d+ different values of card", 'acme: result is "declined"'
    check("payments", 0, events, tmp_path, *starts)
