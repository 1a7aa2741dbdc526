"""The steps are the standard library's own functions, which any process can unpickle."""

import os
import time
from functools import partial
from pathlib import Path

import joblib
import pytest
from numba.core.caching import NullCache

from stream_iforest.kernel import kernel
from stream_iforest.kernel.second_core import second_core
from tests.support.parts import missing
from tests.support.topics import eventually


def compile_something():
    doubled = kernel(lambda x: 2 * x)
    doubled._cache = NullCache()
    assert doubled(2) == 4


def children():
    if not (tasks := list(Path(f"/proc/{os.getpid()}/task").glob("*/children"))):
        missing("Linux's /proc, to list processes")
    return {pid for path in tasks for pid in path.read_text().split()}


def test_steps_start_with_the_first_compilation_and_end_with_the_block(tmp_path, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    before = children()
    with second_core([(tmp_path / "ran").touch, partial(time.sleep, 10_000)]):
        assert children() == before
        compile_something()
        compile_something()
        assert len(children() - before) == 1
        eventually((tmp_path / "ran").exists, "the first step")
    assert children() == before


@pytest.mark.parametrize(("cores", "started"), [(1, 0), (2, 1)])
def test_compiling_goes_on_with_one_core_or_a_step_that_fails(monkeypatch, cores, started):
    monkeypatch.setattr(joblib, "cpu_count", lambda: cores)
    before = children()
    with second_core([partial(int, "no number")]):
        compile_something()
        assert len(children() - before) == started
