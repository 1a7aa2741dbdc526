"""The problems of a backtest that its report and summary show, in bounded memory."""

from datetime import datetime

from stream_iforest.pages.cards import IncidentCard
from stream_iforest.pages.problems import MAX_EXAMPLES, ProblemCard, age
from stream_iforest.pages.traces import chart_of
from stream_iforest.records import Problem

MAX_PROBLEMS = 100


class ProblemList:
    def __init__(self) -> None:
        self.count = 0
        self.pages = 0  # that were not muted throughout
        self._paged: set[str] = set()  # among the open ones
        self._open: dict[str, Problem] = {}
        self._closed: list[Problem] = []

    def add(self, records: list[Problem]) -> None:
        for record in records:
            self.count += record["status"] == "open"
            self._open[record["id"]] = record
            if record["severity"] == "page" and not (
                record["muted"] or record["id"] in self._paged
            ):
                self.pages += 1
                self._paged.add(record["id"])
            if record["status"] == "closed":
                self._closed.append(self._open.pop(record["id"]))
                self._paged.discard(record["id"])
        self._closed = _largest(self._closed)

    def finish(self, still_open: list[Problem]) -> None:
        """Show the problems that outlast the file as they stand at its end."""
        self._open |= {record["id"]: record for record in still_open}

    @property
    def shown(self) -> list[Problem]:
        """The latest record of each: those that paged first, and then in the order of time."""
        records = _largest([*self._closed, *self._open.values()])
        return sorted(records, key=lambda each: (each["severity"] != "page", each["time"] or ""))

    @property
    def incident_ids(self) -> set[str]:
        """Some incidents of each problem, to take its examples from."""
        return {key for each in self.shown for key in each["incidents"][:MAX_EXAMPLES]}

    @property
    def page_times(self) -> list[float]:
        """When each of the shown pages began, in epoch seconds."""
        times = (each["time"] for each in self.shown if each["severity"] == "page")
        return [datetime.fromisoformat(time).timestamp() for time in times if time]

    def cards(self, incidents: list[IncidentCard]) -> list[ProblemCard]:
        alerts = {card.id: card.examples for card in incidents}
        cards = []
        for record in self.shown:
            examples = (alert for key in record["incidents"] for alert in alerts.get(key, ()))
            cards.append(ProblemCard.of(record, examples)._replace(chart=chart_of(record)))
        return cards


def _largest(records: list[Problem]) -> list[Problem]:
    """Those that paged, and then those that lasted longest."""

    def size(record: Problem) -> tuple[bool, float, int]:
        return record["severity"] == "page", age(record), len(record["incidents"])

    return sorted(records, key=size, reverse=True)[:MAX_PROBLEMS]
