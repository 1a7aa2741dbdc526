"""In a browser: what limits a run's worth is on its page."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from stream_iforest.cli import group
from tests.support.pages import START

TIMED = "--set=input.time=t"


@pytest.fixture
def events(rng):
    amounts = rng.normal(100, 5, 5000).tolist()
    return [{"t": START + n, "amount": x, "items": n * 7 % 30} for n, x in enumerate(amounts)]


@pytest.fixture
def run(page, tmp_path, monkeypatch):
    """Runs a command on events, opens its page, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, events, *options):
        (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, events)))
        outputs = {
            "backtest": ["--out=."],
            "fit": ["--model=model"],
            "score": ["--model=model", "--out=out.csv", "--report=report.html"],
        }
        arguments = [command, "in.jsonl", *outputs[command], *options]
        done = CliRunner().invoke(group, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        if command != "fit":
            page.goto((tmp_path / "report.html").as_uri())
        return done.output

    return run


def changed(events, change, start=1500, stop=None):
    events[start:stop] = map(change, events[start:stop])
    return events


def renamed(event):
    return {"total" if key == "amount" else key: item for key, item in event.items()}


def rows(page, title):
    found = page.locator(f"section:has(h2:text-is('{title}')) tr").all_inner_texts()
    return [row.split("\t") for row in found]


@pytest.mark.parametrize(
    ("spoil", "warning"),
    [
        (lambda events: events[::-1], "sorted newest first"),
        (lambda events: events[:1003], "only 3 of 1,003 events came after the warm-up"),
        (
            lambda events: changed(events, lambda e: e | {"amount": f"EUR {e['amount']}"}),
            '"amount" holds text in place of numbers in 3,500 events in a row, from offset 1500',
        ),
        (
            lambda events: changed(events, lambda e: e | {"t": "soon"}, 1560),
            "input.time cannot be read in 3,440 events",
        ),
        (
            lambda events: changed(events, renamed, stop=1800),
            '"amount" has no usable value in 300 events in a row, from offset 1500.'
            ' They have "total" instead',
        ),
        (
            lambda events: changed(events, lambda e: e | {"t": e["t"] + 62 * 86_400}),
            "no events for 62 days, from 2027-01-01 00:24:59 to 2027-03-04 00:25:00 UTC",
        ),
    ],
    ids=["newest first", "3 scored", "text", "unreadable times", "renamed", "hole"],
)
def test_the_page_and_the_terminal_give_the_same_warning(run, page, events, spoil, warning):
    assert warning in run("backtest", spoil(events), TIMED)
    assert warning in " ".join(page.locator(".note").all_inner_texts())


def test_a_healthy_run_has_no_warning_and_shows_its_budgets_and_fields(run, page, events):
    late = changed(events, lambda event: event | {"tip": event["items"] / 3}, 2500)
    run("backtest", late, TIMED, "--set=alerts.false_alarms_per_day=2")
    assert page.locator(".note").count() == 0
    assert re.search(r"Events scored\s+4,000", page.inner_text(".tiles"))
    budgets = "alerts.false_alarm_share=0.001, alerts.false_alarms_per_day=2"
    assert ["Budgets", budgets] in rows(page, "The run")
    assert ["amount", "number", "a number"] in rows(page, "Fields")
    assert ["t", "left out", "the event time"] in rows(page, "Fields")


def test_a_warning_of_the_log_is_on_the_page_once(run, page, events):
    run("backtest", events, "--set=ignore=[itms]", "--partitions=2")
    [note] = page.locator(".note").all_inner_texts()
    assert note.startswith('Warning: ignore names "itms"')


def test_a_row_of_the_budget_table_can_be_followed(run, page, events, rng):
    labelled = [event | {"y": "fraud" if rng.random() < 0.01 else "legit"} for event in events]
    run("backtest", labelled, TIMED, "--label=y")
    names, _, row, *_ = rows(page, "What each budget catches")
    settings = [f"--set={name}={cell}" for name, cell in zip(names[:2], row, strict=False)]
    run("backtest", labelled, TIMED, "--label=y", *settings)
    followed = rows(page, "What each budget catches")[1]
    assert followed[:2] == row[:2] == ["0.01", "null"]
    assert int(followed[3]) == pytest.approx(int(row[3]), rel=0.3)
    assert int(row[3]) > 10


def test_the_page_of_score_names_a_renamed_column(run, page, events):
    run("fit", events)
    warning = (
        '"amount" has no usable value in 5,000 events in a row, from offset 0. They have "total"'
    )
    assert warning in run("score", map(renamed, events))
    notes = " ".join(page.locator(".note").all_inner_texts())
    assert warning in notes
    assert "have no value in the model's fields" in notes


def test_the_page_of_score_leads_to_the_flagged_rows(run, page, events):
    labelled = [e | {"y": "abcdef"[n % 6], "shop": f"s{n % 25}"} for n, e in enumerate(events)]
    run("fit", labelled, "--label=y", "--set=ignore=[shop]")
    labelled[77] |= {"amount": 9400, "y": "fraud", "shop": "tiny"}
    run("score", labelled, "--label=y", "--by=shop", "--cutoff=1000")
    offset, _, flagged, shown = rows(page, "The strangest rows")[1]
    assert (offset, flagged, json.loads(shown)) == ("77", "yes", labelled[77])
    assert "fraud" in page.locator("figcaption").last.inner_text()
    shops = rows(page, "Flagged rows by shop")[1:]
    assert ["tiny", "1"] in [row[:2] for row in shops]
    assert (np.diff([int(row[1]) for row in shops]) <= 0).all()
    rest = len(events) - sum(int(row[3]) for row in shops)
    assert f"Not shown: 6 values in {rest:,} rows" in page.inner_text("body")
