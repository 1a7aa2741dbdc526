"""Send a file through the detector, and write what `run` would have published."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import msgspec

from stream_iforest.detector import Detector
from stream_iforest.errors import UserError
from stream_iforest.offline.backtest.labels import Labels
from stream_iforest.offline.backtest.report import Report
from stream_iforest.offline.backtest.scores_csv import HEADER, score_lines
from stream_iforest.offline.backtest.summary import Summary
from stream_iforest.offline.files import EventSource
from stream_iforest.pages import Table

REPORT = "report.html"
_STREAMED = ("scores.csv", "alerts.jsonl", "incidents.jsonl", "rejects.jsonl")


def backtest(
    source: EventSource,
    detector: Detector,
    out: Path,
    label: str | None,
    show: Callable[[str], None],
) -> tuple[Summary, list[Table]]:
    """Fill the folder `out`. Returns the summary, and with a label the tables that judge it."""
    if any(source.holds(out / name) for name in _STREAMED):
        raise UserError(f"the outputs in {out} are among the input; choose another --out")
    report, encode = Report(source.name), msgspec.json.Encoder().encode_lines
    summary, labels = Summary(report), Labels(label) if label else None
    batches = iter(source)  # a file that cannot be read leaves earlier outputs as they are
    with ExitStack() as stack:
        try:
            out.mkdir(parents=True, exist_ok=True)
            (out / REPORT).unlink(missing_ok=True)
            files = [stack.enter_context((out / name).open("wb")) for name in _STREAMED]
        except OSError as error:
            raise UserError(f"cannot write into {out}: {error.strerror}") from None
        scores, alerts, incidents, rejects = files
        scores.write(HEADER)
        for decode in batches:
            events = decode(detector.paths)
            result = detector.process(events)
            scores.write(score_lines(result))
            alerts.write(encode(result.alerts))
            incidents.write(encode(result.incidents))
            rejects.write(encode(result.rejects))
            summary.add(events, result)
            if labels:
                labels.add(events, result)
            show(f"{report.events:,} events, {report.flagged:,} flagged")
    tables = labels.tables(summary.events_per_day) if labels else []
    report.write(out / REPORT, detector.status, summary.notes(detector.status), tables)
    return summary, tables
