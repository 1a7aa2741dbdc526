"""Neither batch boundaries nor a save and restore change anything."""

import functools
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_iforest import Detector
from tests.support.streams import shop

COUNT = 4000
EVENTS = shop(np.random.default_rng(5), COUNT)
TIMED = {"input": {"time": "at"}, "alerts": {"new_normal_after": "20m"}}
SETUPS = {
    "untimed": {"alerts": {"new_normal_after": 400}},
    "timed": TIMED,
    "entities": TIMED
    | {"entity": "store", "max_entities": 9, "windows": [{"count": True, "over": "1m"}]},
    "series": TIMED | {"series": True, "fields": ["size", "weight"]},
    "classic": {"forest": {"kind": "classic", "rebuild_every": 700}},
    "sciforest": TIMED | {"forest": {"kind": "sciforest", "trees": 10, "rebuild_every": "1h"}},
}


def outputs(results):
    scores = np.hstack([[r.offsets, r.score, r.rarity, r.threshold, r.flagged] for r in results])
    records = [[x for r in results for x in getattr(r, name)] for name in ("alerts", "incidents")]
    return scores.tobytes(), records


@functools.cache
def unbroken(setup):
    result = Detector(**SETUPS[setup]).process(EVENTS)
    assert result.alerts
    return outputs([result])


@pytest.mark.parametrize("setup", SETUPS)
@settings(max_examples=8)
@given(cuts=st.dictionaries(st.integers(0, COUNT), st.booleans(), min_size=1, max_size=12))
def test_any_batches_with_a_restore_anywhere_give_the_same_output(setup, cuts):
    detector, results = Detector(**SETUPS[setup]), []
    for start, stop in pairwise([0, *sorted(cuts), COUNT]):
        results.append(detector.process(EVENTS[start:stop]))
        if cuts.get(stop):
            detector = Detector.from_bytes(detector.to_bytes())
    assert outputs(results) == unbroken(setup)


@pytest.mark.parametrize("setup", ["timed", "entities", "series"])
def test_one_event_at_a_time_gives_the_same_output(setup):
    detector = Detector(**SETUPS[setup])
    assert outputs([detector.process(event) for event in EVENTS]) == unbroken(setup)


def test_a_muted_replay_leaves_the_same_state():
    loud, muted = Detector(**TIMED), Detector(**TIMED)
    assert loud.process(EVENTS[:2100]).alerts
    assert muted.process(EVENTS[:2100], muted=True).alerts == []
    assert outputs([muted.process(EVENTS[2100:])]) == outputs([loud.process(EVENTS[2100:])])


def test_the_seed_and_the_partition_change_the_trees():
    detectors = Detector(), Detector(seed=1), Detector(partition=1)
    assert len({detector.process(EVENTS[:1200]).score[-1] for detector in detectors}) == 3


def test_the_callers_array_may_be_reused(rng):
    rows, reused, buffer = rng.normal(size=(3000, 2)), Detector(), np.empty((100, 2))
    results = []
    for piece in np.split(rows, 30):
        buffer[:] = piece
        results.append(reused.process(buffer))
    assert outputs(results) == outputs([Detector().process(rows)])
