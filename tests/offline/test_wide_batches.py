"""A batch of very many small events in a wide stream is read a piece at a time."""

import json

import pandas as pd
import pytest

from stream_iforest import Pipeline
from stream_iforest.decode.json.events import JsonEvents
from stream_iforest.decode.tables import TableEvents
from stream_iforest.decode.text_tables import TextEvents
from stream_iforest.offline.backtest.report import Report
from stream_iforest.offline.backtest.summary import Summary
from stream_iforest.offline.files import EventSource
from tests.support.decoding import decode


@pytest.mark.parametrize("partitions", [1, 2])
def test_no_part_of_a_backtest_reads_all_cells_at_once(rng, monkeypatch, partitions):
    pipeline = Pipeline(partitions=partitions, alerts={"false_alarm_share": 1e-9})
    names = [f"f{i}" for i in range(100)]
    rows = [dict(zip(names, row, strict=True)) for row in rng.normal(size=(2100, 100)).tolist()]
    for row in rows[::2]:
        row.update(dict.fromkeys(names[1:]))
    pipeline.process(rng.permutation(rows).tolist())
    events, sizes, read = decode([json.dumps([{"f0": 0.1}] * 12_000)]), [], JsonEvents.cells_in

    def counted(self, paths, part):
        sizes.append((cells := read(self, paths, part)).kinds.size)
        return cells

    monkeypatch.setattr(JsonEvents, "cells_in", counted)
    result = pipeline.process(events)
    Summary(Report("file"), pipeline).add(events, result)
    assert result.indexes.tolist() == list(range(12_000))
    assert 0 < max(sizes) < 1_100_000


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize(("form", "kind"), [("csv", TextEvents), ("parquet", TableEvents)])
def test_a_backtest_reads_a_batch_once(rng, monkeypatch, tmp_path, partitions, form, kind):
    frame, path = pd.DataFrame(rng.normal(size=(2100, 2)), columns=["a", "b"]), tmp_path / "in"
    getattr(frame, f"to_{form}")(path, index=False)
    pipeline, reads, read = Pipeline(partitions=partitions), [], kind._read
    pipeline.process(frame)
    monkeypatch.setattr(kind, "_read", lambda *given: reads.append(given[1:]) or read(*given))
    [decode_batch] = EventSource(str(path), pipeline.settings.input)
    events = decode_batch(pipeline.paths)
    Summary(Report("file"), pipeline).add(events, pipeline.process(events))
    assert reads == [(("a", "b"), range(2100))]
