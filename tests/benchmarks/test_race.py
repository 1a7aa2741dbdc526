import os
from statistics import mean

import pytest
from click.testing import CliRunner

from benchmarks import __main__ as command
from benchmarks.race import race, split, timed
from benchmarks.table import Row

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")


def test_contenders_take_turns_on_one_core():
    seen, before = [], os.sched_getaffinity(0)

    def contender(name, costs):
        return lambda: seen.append((name, len(os.sched_getaffinity(0)))) or costs.pop()

    assert race({"a": contender("a", [3, 1]), "b": contender("b", [2, 6])}, 2) == {"a": 1, "b": 2}
    assert seen == [("a", 1), ("b", 1), ("a", 1), ("b", 1)]
    assert os.sched_getaffinity(0) == before
    assert race({"a": contender("a", [3, 1])}, 2, mean) == {"a": 2}


def test_each_turn_gets_fresh_events():
    seen = []
    race({"a": timed(seen.append, split([1, 2, 3, 4, 5], 2), 2)}, 2)
    assert seen == [[1, 2], [3, 4]]


def limited(plan):
    """A part whose figure is the seed."""
    print("noise")
    return [Row("i", "f", 1, width, plan.seed, unit="MB", limit=5) for width in plan.widths]


def broken(plan):
    raise RuntimeError("no peer")


@pytest.mark.parametrize(
    ("words", "status", "line"),
    [
        ("detector --seed 5 --fields 30", 0, "| i | f | 1 |  | 5 MB |  |  | ≤ 5 MB: met |"),
        ("detector --seed 6 --fields 8", 1, "| i | f | 1 | **6 MB** |  |  |  | ≤ 5 MB: MISSED |"),
        ("files detector --seed 1", 3, "| i | f | 1 | 1 MB | 1 MB | 1 MB |  | ≤ 5 MB: met |"),
    ],
)
def test_the_status_tells_of_a_miss_or_a_failure(monkeypatch, words, status, line):
    monkeypatch.setitem(command.PARTS, "detector", f"{__name__}:limited")
    monkeypatch.setitem(command.PARTS, "files", f"{__name__}:broken")
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")  # put back after
    result = CliRunner(env=threads).invoke(command.main, words)
    assert (result.exit_code, result.stdout.splitlines()[2:]) == (status, [line])
