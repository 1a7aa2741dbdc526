"""What a backtest says of its run, in the same words at the terminal and on its page."""

from collections.abc import Iterator
from typing import Any

from stream_iforest.offline.backtest.labels import budget_value
from stream_iforest.offline.backtest.report import Report
from stream_iforest.offline.field_check import FieldCheck, field_table, fields_of
from stream_iforest.pages import Table, count, sentence
from stream_iforest.pages.cards import format_time
from stream_iforest.pipeline import Pipeline
from stream_iforest.records import Alert, Events, Reject, Result

NO_TIME = (
    "none, as input.time is not set. No rollups ran, and only alerts.false_alarm_share applied;"
    " live, the same events may meet a stricter threshold."
)
_PROBLEMS_SHOWN = 5


class Summary:
    """Passes each result of `pipeline` on to `report`, and notes what limits the run's worth."""

    def __init__(self, report: Report, pipeline: Pipeline) -> None:
        self.report, self._pipeline = report, pipeline
        self._fields = FieldCheck(fields_of(pipeline.detectors))
        self._skipped = 0
        self._first_reject: Reject | None = None
        self._top_alert: Alert | None = None
        self._hint = ""

    def add(self, events: Events, result: Result) -> None:
        if len(events) == 1 and not self.report.events:
            self._hint = _wrapper_hint(events.originals([0])[0])
        elif len(events):
            self._hint = ""
        self.report.add(result)
        self._fields.add(events, self._pipeline.paths, fields_of(self._pipeline.detectors))
        self._skipped += events.skipped
        self._first_reject = self._first_reject or next(iter(result.rejects), None)
        alerts = [self._top_alert, *result.alerts] if self._top_alert else result.alerts
        self._top_alert = max(alerts, key=lambda alert: alert["rarity"], default=None)

    def warnings(self) -> list[str]:
        """Why the outcome may mislead, as far as only the whole run shows it."""
        report, found = self.report, [*filter(None, [self._problem()])]
        if 0 < 2 * report.scored < report.events:
            scored = f"{report.scored:,} of {report.events:,} events"
            found.append(f"only {scored} came after the warm-up and were scored")
        if report.events and report.rejects:
            found.append(f"rejected, and not scored: {self._rejected()}")
        if 0 < report.times.timed < report.events:
            untimed = count(report.events - report.times.timed, "event")
            found.append(f"input.time cannot be read in {untimed}")
        return [*found, *report.times.warnings(), *self._fields.warnings()]

    def _problem(self) -> str | None:
        """Why nothing was or can be scored, or None."""
        if (problem := self._pipeline.status.problem) or self.report.scored:
            return problem
        if self.report.events:
            seen = count(self.report.events, "event")
            return f"nothing was scored: the input ended during warm-up, after {seen}{self._hint}"
        cause = "every record was rejected" if self.report.rejects else "the input holds no events"
        if self._skipped and self._pipeline.settings.input.where:
            cause = "no event matches input.where"
        return f"nothing was scored: {cause}"

    def tables(self) -> list[Table]:
        """The run's conditions and its fields, for the page."""
        run = Table("The run", [], [list(line) for line in self._conditions()])
        return [run, field_table(fields_of(self._pipeline.detectors))]

    def lines(self) -> Iterator[tuple[str, str]]:
        """The summary as `(heading, text)` lines."""
        report, problems = self.report, self.report.problems
        yield "Problems", f"{problems.count:,}, of which {problems.pages:,} would have paged"
        for problem in problems.shown[:_PROBLEMS_SHOWN]:
            time = f"{format_time(problem['time'])}  " if problem["time"] else ""
            text = sentence(problem["summary"], problem["findings"])
            yield f"  {'muted' if problem['muted'] else problem['severity']}", f"{time}{text}"
        if (rest := problems.count - _PROBLEMS_SHOWN) > 0:
            yield "", f"and {rest:,} more, in problems.jsonl"
        yield (
            "Flagged",
            f"{count(report.flagged, 'event')} in {count(report.incident_count, 'incident')}",
        )
        if alert := self._top_alert:
            text = sentence(alert["summary"], alert["reasons"])
            yield "Strangest", f"offset {alert['source']['offset']}: {text}"
        yield from self._conditions()

    def _conditions(self) -> Iterator[tuple[str, str]]:
        report, pipeline = self.report, self._pipeline
        yield "Events", f"{report.events:,}, of which {report.scored:,} were scored after warm-up"
        if report.rejects:
            yield "Rejected", self._rejected()
        if self._skipped:
            unmatched = "outside input.where, or " * bool(pipeline.settings.input.where)
            records = count(self._skipped, "record")
            yield "Skipped", f"{records} {unmatched}without an event, such as deletes"
        if report.unusable:
            yield "Unusable", f"{count(report.unusable, 'value')}, whose events were still scored"
        if timed := report.times.timed:
            untimed = report.events - timed
            rest = f"; {count(untimed, 'event')} without a readable time" if untimed else ""
            yield "Event time", f"{report.times.span}{rest}"
        elif report.events:
            yield "Event time", NO_TIME
        share = budget_value(pipeline.settings.alerts.false_alarm_share)
        daily = budget_value(pipeline.settings.alerts.false_alarms_per_day)
        unused = " (unused without event time)" * (not timed)
        budgets = f"alerts.false_alarm_share={share}, alerts.false_alarms_per_day={daily}"
        yield "Budgets", f"{budgets}{unused}"
        if len(pipeline.detectors) > 1:
            yield "Partitions", count(len(pipeline.detectors))

    def _rejected(self) -> str:
        assert self._first_reject
        offset, reason = self._first_reject["source"]["offset"], self._first_reject["reason"]
        total = count(self.report.rejects.total(), "record")
        return f"{total}, the first at offset {offset}: {reason}"


def _wrapper_hint(event: Any) -> str:
    """Advice for a file that is one object around a list of events; otherwise empty."""
    for name, value in event.items() if isinstance(event, dict) else ():
        if isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict):
            return (
                f'. The file is one object; if the items of "{name:.60}" are the events, write'
                " them as a bare array or one a line"
            )
    return ""
