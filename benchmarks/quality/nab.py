"""The Numenta Anomaly Benchmark's standard profile, with `series: true` and nothing else.

The folder holds those under data/ of github.com/numenta/NAB, and labels/combined_windows.json
beside them. As on NAB's scoreboard, one threshold is chosen afterwards for all series. NAB charges
for every alarm, so a row counts as one only if it is rarer than each of the 50 before it.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyarrow import csv

from benchmarks.quality import print_headings, print_row
from stream_iforest import Detector

REPEATS = 50
FALSE_ALARM = 0.11


class Scored(NamedTuple):
    group: str
    rarity: np.ndarray
    windows: list[tuple[int, int]]  # first and last row

    def alarms(self) -> Iterator[tuple[float, int, float]]:
        """The rarity of each row that may be an alarm, its window or -1, and what it is worth."""
        padded = np.concatenate([np.zeros(REPEATS), self.rarity[:-1]])
        before = np.lib.stride_tricks.sliding_window_view(padded, REPEATS).max(axis=1)
        probation = min(int(0.15 * len(self.rarity)), 750)
        for row in np.flatnonzero(self.rarity > before):
            if row < probation:
                continue
            begun = [window for window in self.windows if window[0] <= row]
            first, last = begun[-1] if begun else (0, 0)
            if begun and row <= last:
                worth = sigmoid((row - last - 1) / (last - first + 1)) / sigmoid(-1)
                yield self.rarity[row], first, worth
            else:
                cost = sigmoid((row - last) / (last - first)) if begun else -1
                yield self.rarity[row], -1, FALSE_ALARM * cost


def sigmoid(position: float) -> float:
    return -1 if position > 3 else 2 / (1 + np.exp(5 * position)) - 1


def profile(series: list[Scored], thresholds: np.ndarray) -> np.ndarray:
    """The score at each threshold: 0 for silence, and 100 for the best that is possible."""
    total = np.zeros(len(thresholds))
    for each in series:
        earned = {first: np.full(len(thresholds), -1.0) for first, _ in each.windows}
        for rarity, window, worth in each.alarms():
            if window < 0:
                total += worth * (rarity > thresholds)
            else:
                earned[window] = np.maximum(
                    earned[window], np.where(rarity > thresholds, worth, -1)
                )
        total += sum(earned.values()) + len(earned)
    return 50 * total / sum(len(each.windows) for each in series)


def scored(folder: Path) -> Iterator[Scored]:
    for name, windows in json.loads((folder / "combined_windows.json").read_text()).items():
        table = csv.read_csv(folder / name)
        rarity = Detector(series=True, input={"time": "timestamp"}).process(table).rarity
        times = table["timestamp"].to_numpy()
        rows = [[np.argmax(times == np.datetime64(edge)) for edge in edges] for edges in windows]
        yield Scored(name.partition("/")[0], np.nan_to_num(rarity), [(a, b) for a, b in rows])


def report(folder: Path) -> None:
    series, thresholds = list(scored(folder)), np.arange(200, 800) / 100
    scores = profile(series, thresholds)
    print(f"\nStandard profile: {scores.max():.1f}, at a rarity of {thresholds[scores.argmax()]}")
    print(f"At the default threshold of 3: {scores[thresholds == 3].item():.1f}")
    print_headings("Group", ["Windows", "At the threshold that is best for the other groups"])
    for group in sorted({each.group for each in series if each.windows}):
        own = [each for each in series if each.group == group]
        best = profile([each for each in series if each.group != group], thresholds).argmax()
        windows = sum(len(each.windows) for each in own)
        print_row(group, windows, f"{profile(own, thresholds)[best]:.1f}")
