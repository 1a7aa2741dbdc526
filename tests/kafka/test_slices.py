"""Slices are bounded, and together they are exactly the messages' events."""

import asyncio
import json
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.decode import Decoder
from stream_iforest.decode.columns import packed
from stream_iforest.kafka.state import slices
from stream_iforest.kafka.state.offsets import Commit, Condition
from stream_iforest.kafka.state.slices import Position, Slicer
from stream_iforest.records import Messages
from stream_iforest.settings.input import InputSettings

DECODER = Decoder(InputSettings())
items = st.builds(dict, x=st.integers(0, 99)) | st.just("no event")
values = st.lists(st.none() | items | st.lists(items, max_size=12), min_size=1, max_size=12)


def as_messages(values):
    buffer, spans = packed([json.dumps(value).encode() for value in values])
    keys = spans.copy()
    spans[[value is None for value in values]] = -1
    return Messages(buffer, spans, keys, 5 + 3 * np.arange(len(values)), np.zeros(len(values)))


def cut(messages, paths=("x",), split_at=None, work=lambda events: None):
    async def collect():
        found = []
        async for each in Slicer(DECODER).slices(messages, lambda: paths, split_at):
            work(each.events)
            found.append(each)
        return found

    return asyncio.run(collect())


def contents(events):
    rows = range(len(events))
    columns = events.offsets, events.indexes, events.cells(("x",)).values[:, 0]
    return list(zip(*columns, events.originals(rows), map(events.key, rows), strict=True))


@given(values, st.integers(1, 9), st.integers(0, 13))
def test_slices_hold_each_event_once_and_end_where_they_say(values, limit, part):
    messages = as_messages(values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slices, "MOST_CELLS", 2 * limit)
        found = cut(messages, ("x", "y"), split := Position(5, part))
    whole, start = DECODER.decode(messages), Position(5)
    assert [row for each in found for row in contents(each.events)] == contents(whole)
    assert [r for each in found for r in each.events.refusals] == list(whole.refusals)
    assert sum(each.events.skipped for each in found) == whole.skipped
    for events, end, *_ in found:
        places = [*zip(events.offsets, events.indexes, strict=True)]
        places += [refusal[:2] for refusal in events.refusals]
        assert len(places) <= limit
        assert all(start <= place < end for place in places)
        assert not start < split < end
        start = end
    assert start == Position(messages.offsets[-1] + 1)


def test_slices_are_bounded_in_events_and_bytes_and_keep_small_messages_whole():
    found = cut(as_messages([[1] * 200] * 500))
    assert max(len(each.events) for each in found) <= slices.MOST_EVENTS
    found = cut(as_messages([[1] * 30] * 500))
    assert {each.end.part for each in found} == {0}
    found = cut(as_messages([{"x": "y" * 100_000}] * 50))  # and a key as long
    assert max(len(each.events) for each in found) == slices.MOST_JSON_BYTES // 200_000


def test_slow_scoring_shortens_the_slices(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def work(events):
        clock[0] += len(events) / 2**10

    found = cut(as_messages([1] * 3000), work=work)
    assert max(len(each.events) for each in found[1:]) == int(slices.TARGET_SECONDS * 2**10)


@pytest.mark.parametrize(
    ("metadata", "part", "snapshots"),
    [
        ("snapshots:ab,cd", 0, ["ab", "cd"]),  # all that 0.1.0 wrote
        ("snapshots:ab;part:70", 70, ["ab"]),
        ("snapshots:", 0, []),
    ],
)
def test_a_commit_keeps_its_position_and_snapshots(metadata, part, snapshots):
    commit = Commit(9, metadata)
    assert (commit.position, commit.snapshots) == (Position(9, part), snapshots)
    assert Commit.of(commit.position, snapshots) == commit
    assert commit.condition == Condition(1.0, "")
    for condition in Condition(0.0), Condition(0.05, "no luck; check: it"), Condition(1.0, "no"):
        told = Commit.of(commit.position, snapshots, condition)
        assert (told.position, told.snapshots) == (commit.position, snapshots)
        assert told.condition == condition
    assert (Commit(9, "a tool's").position, Commit(9, "a tool's").snapshots) == (Position(9), [])
