import math

import pytest

from benchmarks.table import Row, amount, markdown

PEERS = {"slow": 9.0, "fast": 4.0}


@pytest.mark.parametrize(
    ("ours", "target", "missed"),
    [
        (1.0, {"factor": 4}, False),
        (1.01, {"factor": 4}, True),
        (1.0, {"limit": 1}, False),
        (1.01, {"limit": 1}, True),
        (0.5, {"factor": 4, "limit": 0.4}, True),
        (math.nan, {"factor": 4}, True),
        (math.nan, {"limit": 1}, True),
        (100.0, {}, False),
    ],
)
def test_a_target_is_held_against_the_fastest_peer(ours, target, missed):
    assert Row("i", "f", 1, 8, ours, PEERS, **target).missed is missed


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (8.14e-8, "s", "81.4 ns"),
        (1.234e-4, "s", "123 µs"),
        (0.002, "s", "2 ms"),
        (1234.5, "MB", "1,234 MB"),
        (0.274, "%", "0.27%"),
    ],
)
def test_amounts(value, unit, text):
    assert amount(value, unit) == text


def test_widths_share_a_line_and_one_miss_marks_it():
    rows = [
        Row("A", "f", 10_000, 8, 1e-6, {"p": 5e-6, "q": 8e-6}, factor=4),
        Row("A", "f", 1, 8, 1e-3, {"p": 4e-3}, factor=4),
        Row("B", "g", "large", 30, 250, unit="MB"),
        Row("A", "h", "", 30, 9, unit="times", limit=12),
        Row("A", "f", 10_000, 300, 2e-6, {"p": 7e-6, "q": 6e-6}, factor=4),
    ]
    assert markdown(rows).splitlines() == [
        "| Interface | Feature | Batch | 8 fields | 30 fields | 300 fields | Peer | Target |",
        "| --- | --- | ---: | ---: | ---: | ---: | --- | --- |",
        "| A | f | 10,000 | 1 µs, 5x |  | **2 µs, 3x** | p / q | ≥ 4x: MISSED |",
        "|  |  | 1 | 1 ms, 4x |  |  | p | ≥ 4x: met |",
        "| A | h |  |  | 9 times |  |  | ≤ 12 times: met |",
        "| B | g | large |  | 250 MB |  |  |  |",
    ]
