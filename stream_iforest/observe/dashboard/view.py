"""What the dashboard shows of its boards, under the viewer's filters."""

import heapq
import re
import time
from collections.abc import Iterable, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from stream_iforest.observe.dashboard.board import Board, Names, ProblemEntry, name_of
from stream_iforest.pages import charts, duration
from stream_iforest.pages.problems import ProblemCard

ROWS = 20, 200, 2000  # how long each list may be, to choose from
SUGGESTIONS = 200
BARS, BAR_SECONDS = 120, (1, 2, 5, 15, 30, 60, 120, 300, 720)


class Filter:
    """A search box. A known name matches itself alone. Other text matches any name that has it as
    a part, but never as part of a number: `m-1` does not find `m-10`."""

    def __init__(self, text: str, known: set[str]) -> None:
        self.text, self.suggestions = text.strip(), heapq.nsmallest(SUGGESTIONS, known - {""})
        name, edge = name_of(text), r"(?!(?<=\d)\d)"
        part = re.compile(edge + re.escape(name) + edge, re.IGNORECASE)
        self._names = {name} if name in known else set(filter(part.search, known))

    def passes(self, names: Set[str]) -> bool:
        return not self.text or not self._names.isdisjoint(names)


class Listing(NamedTuple):
    shown: list[Any]
    total: int


class _Row(NamedTuple):
    board: Board
    entry: ProblemEntry
    names: Names

    @classmethod
    def of(cls, board: Board, entry: ProblemEntry) -> "_Row":
        findings = entry.record["findings"]
        own = Names(
            {name_of(finding["field"]) for finding in findings},
            {name_of(item) for finding in findings for item in finding["about"].values()},
        )
        others = (incident.names for incident in board.incidents_of(entry.record))
        return cls(board, entry, _union([own, *others]))

    def card(self) -> ProblemCard:
        incidents = self.board.incidents_of(self.entry.record)
        alerts = (alert for incident in incidents for alert in incident.top_alerts)
        card = ProblemCard.of(self.entry.record, alerts, self.board.invocation)
        card = card._replace(chart=self.entry.chart)
        return card if self.entry.is_open or card.outcome else card._replace(outcome="abandoned")


def view(
    boards: Sequence[Board], field: str = "", entity: str = "", problem: str = "", rows: str = ""
) -> dict[str, Any]:
    """The variables of the dashboard's templates. `problem` is the id of one to put first."""
    limit = next((each for each in ROWS if str(each) == rows), ROWS[0])
    problems = [_Row.of(board, entry) for board in boards for entry in board.problems.values()]
    incidents = [entry for board in boards for entry in board.incidents.values()]
    known = _union([*(row.names for row in problems), *(entry.names for entry in incidents)])
    fields, entities = Filter(field, known.fields), Filter(entity, known.entities)

    def passes(names: Names) -> bool:
        return fields.passes(names.fields) and entities.passes(names.entities)

    def listing(rows: list[_Row]) -> Listing:
        found = [row for row in rows if passes(row.names) and row.entry.record["id"] != problem]
        return Listing([row.card() for row in found[:limit]], len(found))

    problems = sorted(problems, key=lambda row: row.entry.published)[::-1]
    still_open = [row for row in problems if row.entry.is_open]
    still_open.sort(key=lambda row: row.entry.record["time"] or "", reverse=True)
    still_open.sort(key=lambda row: (row.entry.record["muted"], row.entry.record["severity"]))
    alerts = [each for board in boards for each in board.latest if passes(each[2])]
    alerts.sort(key=lambda each: each[0])
    chosen = {entry for entry in incidents if passes(entry.names)}
    counts = [
        (second, count)
        for board in boards
        for (second, entry), count in board.timeline_counts.items()
        if entry in chosen or not (fields.text or entities.text)
    ]
    mutes = [
        (board, mute, charts.moment(mute.end))
        for board in boards
        for mute in reversed(board.mutes)
        if mute.end > time.time()
    ]
    strangers = set().union(*(board.other_detectors for board in boards))
    return {
        "boards": boards,
        "strangers": sorted(strangers - {board.detector for board in boards}),
        "is_healthy": all(board.is_current and board.scores_all for board in boards),
        "mutes": Listing(mutes[:limit], len(mutes)),
        "scored_until": {
            b.detector: charts.moment(b.scored_until) if b.scored_until else "" for b in boards
        },
        "fields": fields,
        "entities": entities,
        "limit": limit,
        "limits": ROWS,
        "problem": problem,
        "chosen": next((r.card() for r in problems if r.entry.record["id"] == problem), None),
        "open_count": len(still_open),
        "open": listing(still_open),
        "closed": listing([row for row in problems if not row.entry.is_open]),
        "latest": Listing([card for _, card, _ in alerts[: -limit - 1 : -1]], len(alerts)),
        "timeline": timeline(counts),
    }


def timeline(counts: list[tuple[int, int]]) -> charts.Chart:
    """A bar chart of up to a day, from the number of alerts in each second."""
    now = time.time()
    ages = (now - second for second, _ in counts)
    oldest = max((age for age in ages if age <= BAR_SECONDS[-1] * (BARS - 1)), default=0)
    width = next(width for width in BAR_SECONDS if oldest <= width * (BARS - 1))
    edges = (now // width + 1 + np.arange(-BARS, 1)) * width
    seconds, alerts = np.array(counts).reshape(-1, 2).T
    heights, _ = np.histogram(seconds, edges, weights=alerts)
    across, up = charts.times(edges[0], edges[-1]), charts.logarithmic(max(heights.max(), 5))
    chart = charts.Chart(across, up, "time of publishing (UTC)")
    chart.bars(edges, heights, "alarm", f"alerts in {duration(width)}")
    return chart


def _union(many: Iterable[Names]) -> Names:
    union = Names(set(), set())
    for names in many:
        union.fields.update(names.fields)
        union.entities.update(names.entities)
    return union
