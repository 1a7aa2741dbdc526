"""Send a file through the detector, and write what `run` would have published."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from stream_iforest.atomic import AtomicFiles
from stream_iforest.errors import UserError
from stream_iforest.offline.backtest.labels import Labels
from stream_iforest.offline.backtest.report import Report
from stream_iforest.offline.backtest.scores_csv import HEADER, score_lines
from stream_iforest.offline.backtest.summary import Summary
from stream_iforest.offline.files import EventSource
from stream_iforest.pages import Table
from stream_iforest.pipeline import Pipeline

REPORT = "report.html"
_STREAMED = ("scores.csv", "alerts.jsonl", "incidents.jsonl", "problems.jsonl", "rejects.jsonl")


def backtest(
    source: EventSource,
    pipeline: Pipeline,
    out: Path,
    files: AtomicFiles,
    label: str | None,
    show: Callable[[str], None],
    logged: Sequence[str],
) -> tuple[Summary, list[Table]]:
    """Write the outputs for the folder `out` through `files`.

    `logged` holds the warnings of the log by the end. Returns the summary and, with a label, the
    tables of detection quality.
    """
    if any(source.holds(out / name) for name in (*_STREAMED, REPORT)):
        raise UserError(f"the outputs in {out} are among the input; choose another --out")
    report, encode = Report(source.name), msgspec.json.Encoder().encode_lines
    summary, labels = (
        Summary(report, pipeline),
        Labels(label, pipeline.settings.alerts) if label else None,
    )
    batches = iter(source)  # an unreadable file fails here, before the folder is made
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot write into {out}: {error.strerror}") from None
    scores, alerts, incidents, problems, rejects = (files.open(out / name) for name in _STREAMED)
    scores.write(HEADER)
    for decode in batches:
        events = decode(pipeline.paths)
        result = pipeline.process(events)
        scores.write(score_lines(result))
        alerts.write(encode(result.alerts))
        incidents.write(encode(result.incidents))
        problems.write(encode(result.problems))
        rejects.write(encode(result.rejects))
        summary.add(events, result)
        if labels:
            labels.add(events, result)
        show(f"{report.events:,} events, {report.flagged:,} flagged")
    report.problems.finish(pipeline.topic.open_problems)
    tables = labels.tables(report.times.per_day) if labels else []
    page = report.html(pipeline.status, [*summary.warnings(), *logged], tables, summary.tables())
    files.write(out / REPORT, page.encode())
    return summary, tables
