"""Reads the body of a version 1 snapshot, from release 0.1.0, into version 1 of each section.

This file is frozen. It imports none of the detector's types, so that changing them cannot change
what it gives; `sections.MIGRATIONS` takes the sections on from here. The numbers by which it
indexes arrays are that release's layout.
"""

import math
import re
from typing import Any

import numpy as np

Old = dict[str, Any]
New = dict[str, Any]
Array = np.ndarray[Any, Any]

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SERIES_COLUMNS = "$level", "$jump", "$shift", "$drift", "$stuck"
_CODES_OF_0_AND_1 = 0x0, 0x3FF0000000000000
_OUTCOME = ["count", "last", "interval", "former", "total", "sightings", "clusters"]
_OUTCOME += ["surge", "surge_ordinal", "surge_progress"]


def read(body: Old) -> dict[str, New]:
    settings, state = body["settings"], _with_arrays(body["state"])
    forest, features = settings["forest"], state["features"]
    for key, default in ("trees", 100), ("sample_size", 256):
        forest[key] = None if forest[key] == default else forest[key]
    axis, model = _Axis(state, settings), state["model"]
    data = {
        "settings": settings,
        "position": {key: state[key] for key in ("partition", "partitions", "ordinal", "offered")},
        "clock": _clock(state["clock"]["state"], axis),
        "discovery": _discovery(state, settings),
        "transforms": _transforms(features, model is not None, axis),
        "categories": _categories(features, state["ordinal"]),
        "admission": _admission(state, axis),
        "budget": state["rate"] | {"threshold": state["threshold"]},
        "schedule": _schedule(state["schedule"], axis),
        "incidents": _incidents(state, axis),
        "summarizer": _no_buckets(),
        "notes": {"followed": {}},
        "sampler": {"ring": None, "watches": {}},
    }
    data["budget"]["since"] -= axis.start
    sections = {name: {"version": 1, "data": each} for name, each in data.items()}
    # Only a paper's forest is kept, and only if its columns are. Version 0 asks for a refit.
    kept = model is not None and model["type"] == "PaperForest" and not features["series"]
    events, maxima = state["calibration"]["counts"]
    return sections | {
        "models": {"version": int(kept), "data": _paper_model(state) if kept else None},
        "calibration": {
            "version": int(kept),
            "data": {"leeway": 2.5, "events": events, "maxima": maxima},
        },
    }


class _Axis:
    """Elapsed time and progress, which version 1 did not count."""

    def __init__(self, state: Old, settings: Old) -> None:
        latest, offset = state["clock"]["state"][:2].tolist()
        rate, after = state["rate"], settings["alerts"]["new_normal_after"]
        self.step = rate["seconds"] / rate["events"] if rate["events"] else 0.0
        self.ordinal, self.now = state["ordinal"], latest + offset
        self.start = self.now - self.step * self.ordinal
        self._events, self._seconds = after if isinstance(after, int) else 10_000, math.nan
        if isinstance(after, str) and not math.isnan(self.now):
            amount, unit = re.findall(r"([\d.]+) ?(\w+)", after)[0]
            self._seconds = float(amount) * _SECONDS[unit]

    def moment(self, ordinal: Any, now: Any = None) -> list[Any]:
        """Without its time, an event is taken to have come at the usual rate."""
        elapsed = (
            self.now - self.step * (self.ordinal - ordinal) if now is None else now
        ) - self.start
        timed = not math.isnan(self._seconds)
        return [
            ordinal,
            elapsed,
            np.nan_to_num(elapsed / self._seconds)[()] if timed else ordinal / self._events,
        ]


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_arrays(each) for key, each in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) == 3 and isinstance(value[0], str) and isinstance(value[2], bytes):
        return np.frombuffer(value[2], value[0]).reshape(value[1]).copy()
    return [_with_arrays(each) for each in value]


def _records(shape: Any, types: dict[str, str] | None = None, /, **columns: Any) -> Array:
    """An array with these named columns, of float64 where `types` says nothing else."""
    records = np.zeros(shape, [(name, (types or {}).get(name, "f8")) for name in columns])
    for name, column in columns.items():
        records[name] = column
    return records


def _named(array: Array, *names: str) -> Array:
    """The last axis of an array as named columns."""
    return np.ascontiguousarray(array).view([(name, array.dtype) for name in names])[..., 0]


def _clock(old: Array, axis: _Axis) -> New:
    _, elapsed, progress = axis.moment(axis.ordinal)
    state = np.array([[*old, 8 * axis.step, 0, axis.ordinal, np.nan_to_num(elapsed), progress]])
    state = np.append(state, [[old[0], np.nan]], axis=1)
    return {
        "state": _named(
            state,
            "latest",
            "offset",
            "step",
            "streak",
            "pace",
            "raised",
            "seen",
            "elapsed",
            "progress",
            "settled",
            "landing",
        )
    }


def _no_buckets() -> New:
    types = {"group": "u8", "item": "u8", "field": "u4", "rollup": "u4"}
    tallies = _records(0, types, end=0, group=0, item=0, weight=0, field=0, rollup=0)
    empty: New = {"tallies": tallies, "names": {}, "rollups": {}}
    return empty | {"clock": math.nan, "place": [-1, -1], "late": 0}


def _discovery(state: Old, settings: Old) -> New:
    survey, numeric = state["survey"], ("number", "counter")
    fields = {path: f | {"numeric": f["role"] in numeric} for path, f in survey["fields"].items()}
    sample = survey["sample"] and survey["sample"] | {"codes": {}, "overflowed": False}
    changed = {"series": settings["series"], "fields": fields, "sample": sample}
    return {**survey, **changed, "warnings": state["complaints"]}


def _table(old: Old) -> New:
    return old | {"counters": _named(old["counters"][None], "used", "hand", "evictions")}


def _transforms(features: Old, has_model: bool, axis: _Axis) -> New:
    measures, series = features["measures"], features["series"]
    groupings = {
        each["path"]: {"table": _table(each["table"]), "baselines": _baselines(each["baselines"])}
        for each in features["categories"]
    }
    counters = [
        {
            "column": each["column"],
            "certain": True,
            "previous": _named(each["previous"], "known", "value", "before_fall"),
        }
        for each in measures["counters"]
    ]
    return {
        "entity_paths": features["entity_paths"],
        "entities": _table(features["entities"]),
        "fields": features["fields"],
        "measures": measures["columns"],
        "windows": [_window(each) for each in measures["windows"]],
        "counters": counters,
        "series": _series(series, axis) if series and has_model else None,
        "baselines": _baselines(features["baselines"], len(measures["windows"])),
        "groupings": groupings,
        "group_paths": [],
        "metrics": [],
        "texts": {},
    }


def _window(old: Old) -> New:
    return old | {
        "pairs": old["pairs"] and _table(old["pairs"]),
        "entries": _named(old["entries"], "tick", "slot", "amount"),
        "ends": _named(old["ends"][None], "head", "tail", "dropped"),
        "totals": _named(old["totals"], "sum", "error", "born"),
    }


def _baselines(old: Old, windows: int = 0) -> New:
    origin, unit, _, _, floor, fixed = old["population"].T
    types = {"mean": "f4", "deviation": "f4", "since": "f4", "count": "u1", "away": "u1"}
    levels, counts = old["levels"], old["counts"]
    return {
        "population": _records(
            len(unit), {"column": "i8", "excuses": "?"},
            column=old["columns"], origin=origin, unit=unit, floor=floor, fixed=fixed,
            excuses=old["columns"] >= windows,
        ),
        "baselines": _records(
            counts.shape, types,
            mean=levels[..., 0], deviation=levels[..., 1], since=0, count=counts, away=0,
        ),
    }  # fmt: skip


def _series(old: Old, axis: _Axis) -> New:
    def joined(part: str, name: str, shape: tuple[int, ...], slots: int | None = None) -> Array:
        """Each group's flat (slots * width, ...) as one (slots, measures, ...)."""
        groups = [each[part][name].reshape(-1, each["width"], *shape) for each in old["groups"]]
        slots = max(map(len, groups), default=0) if slots is None else slots
        rest = [(0, 0)] * (1 + len(shape))
        padded = [np.pad(each, [(0, slots - len(each)), *rest]) for each in groups]
        return np.concatenate(padded, axis=1) if padded else np.zeros((0, 0, *shape))

    recent = np.moveaxis(joined("shape", "state", (19,)), 2, 0)
    days, slots = joined("season", "days", (29,)).astype(np.int64), recent.shape[1]
    few, season = len(days), np.moveaxis(joined("season", "state", (15,), slots), 2, 0)
    kept, _, _, _, _, mean, _ = np.moveaxis(joined("levels", "state", (7,), slots), 2, 0)
    # Of 512 levels, 256 are kept, evenly by rank.
    counts = np.minimum(kept, 256)
    ranks = np.arange(256) * (np.maximum(kept - 1, 0) / np.maximum(counts - 1, 1))[:few, :, None]
    levels = joined("levels", "values", (512,))
    levels = np.take_along_axis(levels, np.minimum(ranks.round(), 511).astype(int), axis=2)
    # Peaks are estimated from mean errors, and the range from the second level at each end.
    jump, seen, size = recent[10], np.maximum(recent[6], recent[14]), 10 * recent[10]
    highest = np.take_along_axis(
        levels, np.maximum(counts[:few, :, None] - 2, 0).astype(int), axis=2
    )
    size[:few] = np.where(counts[:few] > 3, highest[..., 0] / 2 - levels[..., 1] / 2, size[:few])
    seasonal = season[8] >= 16
    seasonal[:few] &= np.count_nonzero(days, axis=2) > 2
    sizes = (
        0 * jump,
        4 * jump,
        np.where(seasonal, 4 * season[9], size),
        0 * jump + 0.2,
        recent[15],
        size,
    )
    signals = _records(
        seen.shape, {"strays": "i4", "levels": "i2", "seasonal": "i2"},
        seen=seen, first=recent[0], second=recent[1], third=recent[2], time=recent[7],
        progress=axis.moment(axis.ordinal)[2], step=recent[8], quantum=0, noise=jump,
        mean=np.where(kept > 0, mean, recent[0]), level=recent[0], former=np.nan, changed=np.nan,
        bias=0, drift=0,
        away=0, away_since=0, run=recent[13], run_since=0, strays=0, levels=counts,
        seasonal=seasonal,
    )  # fmt: skip
    season = season[:, :few]
    seasons = _records(
        days.shape[:2], {"bin": "i8", "last_bin": "i8"},
        origin=season[0], bin=season[1], sum=season[2], count=season[4], low=np.nan, high=np.nan,
        middle=np.nan, step=0, last_bin=season[5], last_mean=season[6],
    )  # fmt: skip
    peaks = np.stack(sizes, axis=2)
    return {
        "zone": old["zone"],
        "signals": signals,
        "peaks": _records(peaks.shape, size=peaks, pending=0, seen=seen[..., None], wild=0),
        "seasons": seasons,
        "means": joined("season", "history", (29, 288)).astype(np.float32),
        "days": days,
        "levels": levels,
        "pooled": _records((1, seen.shape[1]), size=0, pending=0, seen=0, wild=0),
        "used": int(np.count_nonzero(seen.any(axis=1))),
    }


def _outcomes(field: Any, counts: Array, events: Any, ordinal: int) -> Array:
    columns: New = {"field": field} | dict.fromkeys(_OUTCOME, 0)
    columns |= {"count": counts, "last": ordinal - 1, "interval": events / np.maximum(counts, 1)}
    return _records(counts.shape, {"field": "i8"}, **columns)


def _categories(features: Old, ordinal: int) -> New:
    paths, presence = features["fields"], features["presence"]
    columns, events = features["measures"]["columns"], presence["events"]
    measured = {column["field"] for column in columns if column["over"] is None}
    flags = dict.fromkeys(("has_numbers", "counts_numbers", "counts_zeros", "counts_text"), "?")
    fields = _records(
        len(paths), flags,
        has_numbers=[path in measured for path in paths], counts_numbers=False, counts_zeros=False,
        counts_text=False, born=ordinal - events, values=0, firsts=0, takeovers=0,
        last_first=ordinal, sightings=0, clusters=0,
    )  # fmt: skip
    counts = np.zeros((len(paths), 5))  # missing, unusable, a number, zero, a new value
    counts[:, 0] = presence["absences"]["counts"]
    names, counted = {}, []
    for each in features["categories"]:
        index, used = paths.index(each["path"]), int(each["table"]["counters"][0])
        own, tally = fields[index], each["tally"]["counts"][:used]
        own["counts_text"], own["counts_numbers"] = True, not each["beside_numbers"]
        own["firsts"] = np.count_nonzero((tally > 0) & (tally < 1.5)) + each["displaced"]
        own["takeovers"], names[each["path"]] = len(each["leaders"]) // 2, each["usual"]
        counted.append((index, each["table"]["keys"][:used][tally > 0], tally[tally > 0]))
    switches = features["switches"]
    for column, uncommon, state in zip(
        switches["columns"], switches["uncommon"], switches["surges"]["state"], strict=False
    ):
        index, tally = (
            paths.index(columns[column]["field"]),
            np.array([state[6] - state[5], state[5]]),
        )
        codes = np.array(_CODES_OF_0_AND_1, np.uint64)[[1 - uncommon, uncommon]]
        fields[index]["counts_numbers"], names[paths[index]] = True, {int(codes[0]): 1 - uncommon}
        counted.append((index, codes[tally > 0], tally[tally > 0]))
    keys, values = [np.zeros(0, np.uint64)], [_outcomes(0, np.zeros(0), 0, 0)]
    for index, codes, tally in counted:
        fields["values"][index], counts[index, 4] = len(codes), 1 + fields["firsts"][index]
        keys.append(codes + _salt(index))
        values.append(_outcomes(index, tally, max(events[index], tally.sum()), ordinal))
    used = sum(map(len, keys))
    table = {
        "capacity": max(used, 2048, min(2048 * len(counted), 32_768)),
        "keys": np.concatenate(keys),
        "hits": np.ones(used, np.uint8),
        "counters": np.array([used, 0, 0]),
    }
    return {
        "paths": paths,
        "fields": fields,
        "outcomes": _outcomes(0, counts, events[:, None], ordinal),
        "table": _table(table),
        "values": np.concatenate(values),
        "names": names,
        "usual": {path: list(own.values()) for path, own in names.items()},
        "last_usable": ordinal,
    }


def _salt(index: int) -> np.uint64:
    key = (index + 1) * 0xBF58476D1CE4E5B9 % 2**64
    return np.uint64((key ^ key >> 29) * 0x94D049BB133111EB % 2**64)


def _admission(state: Old, axis: _Axis) -> New:
    features, memory = state["features"], state["memory"]
    measures = features["measures"]["columns"]
    keyed = [(" and ".join(features["entity_paths"]), features["baselines"])]
    keyed += [(each["path"], each["baselines"]) for each in features["categories"]]
    residuals = [measures[i] | {"context": name} for name, each in keyed for i in each["columns"]]
    signals = measures if features["series"] else []
    added = [measure | {"context": context} for measure in signals for context in _SERIES_COLUMNS]
    nameless = {"field": "", "measure": "value", "over": None, "context": None}
    columns = (measures + added + residuals or [nameless]) if state["model"] else []

    def values(rows: Array) -> Array:
        """Each signal had two residuals of other kinds, and its five are missing in old rows."""
        if not columns:
            return np.zeros((0, 0))
        missing = np.full((len(rows), len(added)), np.nan)
        before, after = len(measures), len(measures) + 2 * len(signals)
        return np.hstack([rows[:, :before], missing, rows[:, after:]])

    learned = state["ordinal"] - sum(len(rarity) for _, _, rarity, _ in state["lessons"])

    def reservoir(old: Old, rarity: Any) -> New:
        numbers = old["marks"][:, 0].astype(np.int64)
        ordinal, elapsed, progress = axis.moment(numbers - memory["count"] + learned - 1)
        labels = _records(
            len(numbers), {"ordinal": "i8", "surprise": "f4", "rarity": "f4"},
            priority=old["priorities"], ordinal=ordinal, elapsed=elapsed, progress=progress,
            surprise=rarity, rarity=rarity,
        )  # fmt: skip
        return {
            "size": old["size"],
            "values": values(old["rows"]),
            "labels": labels,
            "floor": old["floor"],
        }

    pending, first = [], learned
    for observed, surprise, rarity, _ in state["lessons"]:
        _, elapsed, progress = axis.moment(first + np.arange(len(rarity)))
        pending.append([values(observed["rows"]), surprise, rarity, elapsed, progress])
        first += len(rarity)
    return {
        "reservoir": reservoir(memory["reservoir"], 0),
        "held": reservoir(memory["held"], 20),
        "columns": columns,
        "pending": pending,
        "age": memory["age"],
        "relapses": [],
        "shifted": False,
        "disturbed": _plain(axis.moment(learned)),
        "recurrence": {
            "ordinal": 0,
            "rarity": 0.0,
            "clusters": 0,
            "first": 0,
            "since": 0.0,
            "is_on": False,
        },
    }


def _plain(moment: list[Any]) -> list[Any]:
    return [moment[0], float(moment[1]), float(moment[2])]


def _schedule(old: Old, axis: _Axis) -> New:
    return {
        "next_checkpoint": old["next_review"],
        "rebuilt": _plain(axis.moment(*old["rebuilt"])),
        "rebuilds": old["rebuilds"],
        "sampled": old["sampled"],
        "misfit": old["unusual"],
    }


def _incidents(state: Old, axis: _Axis) -> New:
    def incident(old: Old) -> New:
        kept = {key: old[key] for key in old.keys() - {"tag", "seen", "sudden"}}
        moments = {key: _plain(axis.moment(*old[key])) for key in ("opened", "last")}
        return kept | moments | {"learned": 0, "departure": None, "is_off": False}

    by_entity = state["incidents"]["open"]
    keyed = state["lessons"] if state["features"]["entity_paths"] else []
    return {
        "open": {entity: [incident(each) for each in own] for entity, own in by_entity.items()},
        "dropped": [incident(each) for each in state["dropped"]],
        "entities": [observed["keys"][0].copy() for observed, *_ in keyed],
    }


def _tails(old: Old) -> New:
    sides = "median", "body", "edge", "body_slope", "shoulder_slope", "rate", "shape"
    gaps = "signal", "start", "end", "start_rate", "end_rate", "rim"
    return {"sides": _named(old["sides"], *sides), "gaps": _named(old["holes"], *gaps)}


def _paper_model(state: Old) -> New:
    old = state["model"]
    scale, margins = old["profile"]["scale"], old["profile"]["margins"]
    unsigned = ~(state["memory"]["reservoir"]["rows"] < 0).any(axis=0)
    model = {
        "type": "PaperModel",
        "scale": scale | {"unsigned": unsigned},
        "scorers": [{"type": "Tails", "tails": _tails(margins), "usual": margins["usual"]}],
        "forest": old["forest"],
        "tail": _tails(old["isolation"]),
    }
    return {"current": model, "canary": state["canary"], "detour": None}
