"""Turns the reports of rollups and the notes of incidents into symptoms."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from stream_iforest.frame import Record
from stream_iforest.problems import severity, wording
from stream_iforest.problems.symptoms import Symptom, TraceRef
from stream_iforest.records import Finding
from stream_iforest.rollups import items, signals
from stream_iforest.settings import Settings
from stream_iforest.summaries import Note, Signal

_MEASURES: dict[int, Literal["count", "share", "median", "p95"]] = {
    signals.COUNT: "count",
    signals.SHARE: "share",
    signals.MEDIAN: "median",
    signals.P95: "p95",
}


def source_of(signal: int) -> str:
    return f"{signal:016x}"


def of_report(
    report: Record,
    rollup: int,
    every: float,
    names: Mapping[int, Any],
    within: dict[str, Any],
    settings: Settings,
) -> Symptom | None:
    """None if a rule excuses it."""
    measure = _MEASURES[int(report["kind"])]
    path = "count" if measure == "count" else names.get(int(report["field"]), "")
    direction: Literal["high", "low"] = "high" if report["side"] > 0 else "low"
    figures = value, low, high = report[["value", "low", "high"]].item()
    if any(rule.field == path and rule.excuses(direction, *figures) for rule in settings.rules):
        return None
    about = names.get(int(report["group"]), {})
    finding: Any = {"about": about, "field": path, "measure": measure}
    if measure == "share":
        finding["of"] = None if report["item"] == items.ABSENT else names.get(int(report["item"]))
    rounded = wording.rounded_share if measure == "share" else wording.rounded
    finding |= {"value": rounded(value), "expected": [rounded(low), rounded(high)]}
    finding["direction"] = direction
    if measure == "count":
        finding["every"] = every
    size = severity.size_of(value, low, high, is_share=measure == "share")
    return Symptom(
        source_of(int(report["key"])),
        finding,
        wording.describe(wording.shown(finding, settings.alerts.include), every),
        size,
        began=float(report["since"]),
        last=float(report["end"]),
        change=float(value - report["usual"]) / (every if measure == "count" else 1),
        usual=float(report["usual"]),
        rate=float(report["events"]) / every,
        within=within,
        is_new_text=bool(report["is_new"]) and isinstance(finding.get("of"), str),
        is_template=items.is_template(int(report["field"])),
        trace=TraceRef(source_of(int(report["key"]))),
        signal=Signal(rollup, every, int(report["key"]), int(report["total"])),
        peak=size,
    )


def of_note(note: Note) -> Iterator[Symptom]:
    traces = {each.field: TraceRef(each.key, each.is_momentary) for each in note.samples}
    for finding, sentence, size in zip(note.findings, note.sentences, note.sizes, strict=True):
        yield Symptom(
            f"{note.incident}:{finding['field']}",
            finding,
            sentence,
            size,
            began=note.time,
            last=note.time,
            quiet_at=note.time + note.patience,
            incident=note.incident,
            within=note.within,
            alerts=note.alerts,
            strength=note.strength,
            is_series=note.is_series,
            trace=traces.get(finding["field"], TraceRef()),
            peak=size,
        )


def is_about_values(finding: Finding) -> bool:
    """Whether it is about which text a field holds, and not about its absence or a number."""
    of = finding.get("of" if finding["measure"] == "share" else "value")
    return isinstance(of, str) and finding["direction"] != "missing"
