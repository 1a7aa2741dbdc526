"""A problem as the pages show it, with the commands that answer it. Its size is bounded."""

import heapq
import json
import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Self

from stream_iforest.masking import MASK
from stream_iforest.pages import duration, name, printable, sentence, value
from stream_iforest.pages.cards import AlertCard, format_time
from stream_iforest.pages.charts import Chart
from stream_iforest.pages.findings import FindingCard, format_group
from stream_iforest.records import Problem

MAX_FINDINGS, MAX_EXAMPLES = 20, 3
LONGEST_COMMAND = 1000


class Invocation(NamedTuple):
    """How to run a command so that it reaches the running detector."""

    options: Sequence[str] = ()
    program: str = "stream-iforest"


class Command(NamedTuple):
    purpose: str
    line: str  # quoted for a POSIX shell


class ProblemCard(NamedTuple):
    id: str
    detector: str
    severity: str
    muted: bool
    outcome: str | None  # None while it is open
    time: str
    known_at: str
    lasted: str  # from its beginning until it was closed
    summary: str
    findings: list[FindingCard]
    affected: list[str]  # the groups that its findings name
    unnamed: int  # how many more groups are affected
    has_incidents: bool
    examples: list[AlertCard]
    commands: list[Command]
    chart: Chart | None = None

    @classmethod
    def of(
        cls, record: Problem, alerts: Iterable[AlertCard] = (), invocation: Invocation | None = None
    ) -> Self:
        """The card of a problem's latest record, with the strangest of its incidents' `alerts`.

        Without an `invocation`, as in a backtest, it has no commands.
        """
        findings = [FindingCard.of(finding) for finding in record["findings"][:MAX_FINDINGS]]
        affected = list(dict.fromkeys(card.about for card in findings if card.about))
        examples = _examples(record, alerts)
        return cls(
            value(record["id"]),
            value(record["detector"], 250),
            record["severity"],
            record["muted"],
            record.get("outcome", "recovered") if record["status"] == "closed" else None,
            format_time(record["time"]),
            format_time(record["known_at"]),
            duration(age(record)) if record["status"] == "closed" and age(record) > 0 else "",
            sentence(record["summary"], record["findings"]),
            findings,
            affected,
            max(0, record["groups"] - len(affected)) if affected else 0,
            bool(record["incidents"]),
            examples,
            _commands(record, examples, invocation) if invocation else [],
        )


def age(record: Problem) -> float:
    """The seconds from a problem's beginning to this record; 0 without readable times."""
    try:
        start, end = (datetime.fromisoformat(t or "") for t in (record["time"], record["known_at"]))
        return (end - start).total_seconds()
    except (ValueError, TypeError):
        return 0.0


def _examples(record: Problem, alerts: Iterable[AlertCard]) -> list[AlertCard]:
    """Those about the leading finding's field first. An incident may outlast its problem."""
    leading = [name(finding["field"]) for finding in record["findings"][:1]]
    end = format_time(record["known_at"]) if record["status"] == "closed" else ""

    def worth(alert: AlertCard) -> tuple[bool, bool, bool, float]:
        is_within = not end or format_time(record["time"]) <= alert.time <= end
        is_about = any(reason.field in leading for reason in alert.reasons)
        return is_within, is_about, bool(alert.remark), alert.rarity

    return heapq.nlargest(MAX_EXAMPLES, alerts, key=worth)


def _commands(record: Problem, examples: list[AlertCard], invocation: Invocation) -> list[Command]:
    """The mute is the narrowest that covers every finding. A line that cannot be shown whole,
    exactly as it would run, is left out."""
    groups = [finding["about"] for finding in record["findings"]] or [{}]
    about = {
        key: item
        for key, item in groups[0].items()
        if item is not None  # withheld by `alerts.include`
        and MASK not in str(item)
        and all((key, item) in group.items() for group in groups)
    }
    fields = {finding["field"] for finding in record["findings"]}
    field = fields.pop() if len(fields) == 1 else None
    scope = " of ".join(filter(None, [field and value(field), format_group(about)]))
    mute = ["mute", "--for=1h", *([f"--field={field}"] if field else [])]
    mute += [f"--about={k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in about.items()]
    purposes = {
        "Accept it, and problems like it": ["accept", record["id"]],
        f"Mute {scope or 'every problem'} for an hour": mute,
    }
    for source in (example.source for example in examples[:1]):
        place = f"{source['topic']}:{source['partition']}:{source['offset']}"
        purposes["Explain its strangest event"] = ["explain", place, f"--index={source['index']}"]
    lines = (
        Command(purpose, shlex.join([invocation.program, *words, *invocation.options]))
        for purpose, words in purposes.items()
    )
    return [each for each in lines if printable(each.line, LONGEST_COMMAND) == each.line]
