"""The reservoir, the calibration and admission, each by itself."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest import Detector, snapshot
from stream_iforest.alerts.incidents import Incidents
from stream_iforest.frame import Column
from stream_iforest.learning.admission import Admission
from stream_iforest.learning.calibration import SERIES_LEEWAY, Calibration
from stream_iforest.learning.recurrence import Recurrence
from stream_iforest.learning.reservoir import LABEL, Reservoir, Rows
from tests.support.streams import shop


@given(st.integers(0, 2**32), st.lists(st.integers(0, 90), min_size=1, max_size=8))
def test_the_reservoir_keeps_the_highest_priorities(seed, sizes):
    labels, reservoir = np.zeros(sum(sizes), LABEL), Reservoir.empty(50)
    labels["priority"] = np.random.default_rng(seed).normal(size=sum(sizes))
    reservoir.rearrange([-1])
    for piece in np.split(labels, np.cumsum(sizes)[:-1]):
        reservoir.offer(Rows(piece["priority"][:, None], piece))
    assert sorted(reservoir.values[:, 0]) == sorted(labels["priority"])[-50:]


def test_the_chance_to_be_kept_halves_with_each_half_life(rng):
    admission = Admission.empty(3000)
    admission.align([Column("x")])
    for rows in np.split(np.arange(400_000.0)[:, None], 100):
        admission.reservoir.offer(admission.labelled(rows, int(rows[-1, 0]) + 1, 50_000, rng))
    kept = admission.reservoir.oldest_first()[:, 0]
    assert (np.diff(kept) > 0).all()
    shares = np.bincount((kept // 50_000).astype(int))[-3:] / 3000
    assert shares == pytest.approx([1 / 8, 1 / 4, 1 / 2], abs=0.035)


def test_calibration_recovers_a_known_tail_and_extends_it(rng):
    calibration = Calibration()
    calibration.learn(rng.exponential(2 / np.log(10), 1_000_000).astype(np.float32), threshold=6)
    assert calibration.rarity(np.float32([2, 6, 9, 14])) == pytest.approx([1, 3, 4.5, 7], rel=0.15)


def test_calibration_makes_little_of_a_series_that_never_surprises():
    calibration = Calibration(SERIES_LEEWAY)
    calibration.learn(np.full(100_000, -2, np.float32), threshold=3)
    assert calibration.rarity(np.float32([0, 3])) == pytest.approx([1, 4])


def test_alerts_and_incidents_change_nothing_that_is_learned(rng, monkeypatch):
    def learned():
        detector = Detector(
            input={"time": "at"}, entity="store", alerts={"new_normal_after": "20m"}
        )
        result = detector.process(events)
        body = snapshot.unseal(detector.to_bytes())
        del body["incidents"], body["notes"], body["sampler"]
        return len(result.alerts), result.rarity.tobytes(), snapshot.seal(body)

    events = shop(rng, 4000)
    alerts, *with_alerts = learned()
    monkeypatch.setattr(Detector, "_report", lambda *_: None)
    monkeypatch.setattr(Incidents, "close", lambda *_, **__: [])
    assert alerts > 300
    assert learned() == (0, *with_alerts)


@pytest.mark.parametrize(
    ("ordinals", "rarity", "held"),
    [
        ([50_000, 52_000, 54_000, 56_000], [7.5, 7.5, 7.5, 6], [2, 3]),
        ([50_000, 50_001, 50_002, 50_003], 7.5, []),  # one cluster
        ([50_000, 52_000, 54_000, 56_000], 6, [2, 3]),  # below the threshold
        ([50_000, 52_000, 54_000, 56_000], 4.9, []),
        ([2000, 4000, 6000, 8000], 7.5, []),  # they may always have been there
        ([10**8, 11 * 10**7, 12 * 10**7], 7.5, []),  # about as often as promised
        ([50_000, 52_000, 54_000, 10**7], [7.5, 7.5, 7.5, 6], [2]),
    ],
)
def test_which_rows_recur(ordinals, rarity, held):
    labels = np.zeros(len(ordinals), LABEL)
    labels["ordinal"], labels["rarity"] = ordinals, rarity
    assert Recurrence().follow(labels, threshold=7).tolist() == held
