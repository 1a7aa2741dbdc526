"""The demo at a terminal: one live picture, or plain lines where the output is not one."""

import time
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from stream_iforest.demo.scoreboard import Scoreboard
from stream_iforest.pages import count
from stream_iforest.pages.problems import ProblemCard

_COLOURS = {"caught": "green", "missed": "bold red", "waiting": "yellow", "open": "red"}
_LINES_AROUND_TABLES = 12


def picture(board: Scoreboard, stage: str, url: str, height: int) -> RenderableType:
    rows = max(2, (height - _LINES_AROUND_TABLES) // 2)
    faults = _table("Planted fault", "What the detector said")
    for verdict in board.verdicts()[-rows:]:
        faults.add_row(_state(verdict.outcome), Text(verdict.fault), Text(verdict.why))
    problems = _table("Problem", "")
    for card in _problems(board)[-rows:]:
        problems.add_row(_state(card.outcome or "open"), Text(card.severity), Text(card.summary))
    latest = board.payments.latest.decode()
    return Group(
        Text.assemble(("stream-iforest demo", "bold"), "   Dashboard: ", (url, "underline cyan")),
        Text(stage, "yellow" if not board.payments.planted else "dim"),
        Text(_flow(board), "bold"),
        Text(latest, "dim", no_wrap=True, overflow="ellipsis"),
        *(part for table in (faults, problems) if table.rows for part in ("", table)),
        "",
    )


def lines(board: Scoreboard, stage: str) -> Iterator[tuple[object, str]]:
    """The same news, each piece with a key under which it is to be said only once."""
    yield stage, stage
    if board.scored:
        yield int(time.monotonic() / 5), _flow(board)
    for card in _problems(board):
        state = card.outcome or "open"
        yield (card.id, state, card.severity), f"problem ({state}), {card.severity}: {card.summary}"
    for place, verdict in enumerate(board.verdicts()):
        if verdict.outcome != "waiting":
            yield (
                (place, verdict),
                ": ".join(filter(None, (verdict.outcome, verdict.fault, verdict.why))),
            )


def _flow(board: Scoreboard) -> str:
    return (
        f"{board.payments.sent:,} payments sent, {board.scored:,} scored,"
        f" {board.alerts:,} flagged, {count(board.false_alarms, 'false alarm')}"
    )


def _problems(board: Scoreboard) -> list[ProblemCard]:
    return [ProblemCard.of(entry.record) for entry in board.problems.values()]


def _table(subject: str, remark: str) -> Table:
    columns = Column("", width=9), Column(subject, width=24), Column(remark, ratio=1, no_wrap=True)
    return Table(*columns, box=None, expand=True, pad_edge=False)


def _state(name: str) -> Text:
    return Text(name, _COLOURS.get(name, "dim"))
