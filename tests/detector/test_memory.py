import numpy as np
import pytest

from stream_iforest.alerts.calibration import Calibration
from stream_iforest.learning.memory import Memory


def test_the_chance_to_be_kept_halves_with_each_half_life(rng):
    memory = Memory.empty(3000)
    memory.rearrange([-1], keys=1)
    for rows in np.split(np.arange(400_000.0)[:, None], 100):
        memory.sample(
            memory.offered(rows, 50_000, rng), np.zeros(len(rows)), np.ones(len(rows), bool)
        )
    kept = memory.oldest_first()[:, 0]
    assert (np.diff(kept) > 0).all()
    assert np.bincount((kept // 50_000).astype(int))[-3:] / 3000 == pytest.approx(
        [1 / 8, 1 / 4, 1 / 2], abs=0.025
    )


def test_calibration_recovers_a_known_tail_and_extends_it(rng):
    calibration = Calibration()
    calibration.learn(rng.exponential(2 / np.log(10), 1_000_000).astype(np.float32), threshold=6)
    assert calibration.rarity(np.float32([2, 6, 9, 14])) == pytest.approx([1, 3, 4.5, 7], rel=0.12)


def test_far_more_rare_events_than_promised_are_not_plausible(rng):
    healthy = rng.exponential(1 / np.log(10), 100_000)
    assert Calibration().plausible(healthy, 3).mean() > 0.9998
    faulty = np.where(np.arange(100_000) % 100, healthy, 5.5)
    assert Calibration().plausible(faulty, 3)[::100].sum() <= 4
