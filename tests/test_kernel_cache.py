"""A small package of kernels is edited between runs, as an upgrade would edit ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.caching import NullCache

from stream_iforest.kernel import inlined, kernel, no_alloc

FILES = {
    "__init__.py": "",
    "values.py": """
from typing import NamedTuple
import numpy as np
STEP = 1
SCALE = 2
TABLE = np.full(2000, 3)
class Pair(NamedTuple):
    first: int
    second: int
""",
    "helpers.py": """
from numba import types
from numba.extending import intrinsic
from stream_iforest.kernel import no_alloc, inlined
@inlined
def inner(x): return x + 10
@no_alloc
def outer(x): return inner(x)
@inlined
def shifted(x, by=5): return x + by
@inlined
def untouched(x): return x * 7
def _operation(emit):
    typed = types.int64(types.int64), lambda context, builder, _, values: emit(builder, *values)
    return intrinsic(lambda context, x: typed)
@_operation
def machine(builder, x): return builder.add(x, x)
""",
    "kernels.py": """
from stream_iforest.kernel import kernel
from sample import values
from sample.helpers import machine, outer, shifted, untouched
from sample.values import STEP, TABLE
@kernel
def helper(x): return outer(x)
@kernel
def default(x): return shifted(x)
@kernel
def constant(x): return x + STEP
@kernel
def attribute(x): return x * values.SCALE
@kernel
def table(x): return TABLE[1000 + x]
@kernel
def intrinsic(x): return machine(x)
@kernel
def unrelated(x): return untouched(x)
@kernel
def field(pair): return pair.first
""",
}
MAIN = """
import json, sys
from sample import kernels, values
report = {}
for name in sys.argv[1:]:
    kernel = getattr(kernels, name)
    result = kernel(values.Pair(1, 2) if name == "field" else 3)
    report[name] = result, "loaded" if kernel.stats.cache_hits else "compiled"
print(json.dumps(report))
"""


@pytest.fixture
def package(tmp_path):
    (tmp_path / "sample").mkdir()
    for name, text in FILES.items():
        (tmp_path / "sample" / name).write_text(text)
    return tmp_path / "sample"


def run(package, *kernels, **variables):
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "HOME": str(package.parent / "home"),
        "XDG_CACHE_HOME": str(package.parent / "home/.cache"),
        "NUMBA_CACHE_DIR": "",
    }
    done = subprocess.run(
        [sys.executable, "-B", "-c", MAIN, *kernels],
        cwd=package.parent,
        env=environment | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_an_edit_recompiles_the_kernels_that_depend_on_it_and_no_other(package):
    before = {"helper": 13, "default": 8, "constant": 4, "attribute": 6, "table": 3}
    before |= {"intrinsic": 6, "field": 1, "unrelated": 21}
    assert run(package, *before)[0] == {name: [x, "compiled"] for name, x in before.items()}

    edit(package / "kernels.py", "@kernel\ndef helper", "# moves every line\n@kernel\ndef helper")
    assert run(package, *before)[0] == {name: [x, "loaded"] for name, x in before.items()}

    edit(package / "helpers.py", "x + 10", "x + 20")
    edit(package / "helpers.py", "by=5", "by=6")
    edit(package / "helpers.py", "builder.add", "builder.mul")
    edit(package / "values.py", "STEP = 1\nSCALE = 2", "STEP = 2\nSCALE = 4\n")
    edit(package / "values.py", "class Pair", "TABLE[1003] = 8\nclass Pair")
    edit(package / "values.py", "first: int\n    second: int", "second: int\n    first: int")
    after = {"helper": 23, "default": 9, "constant": 5, "attribute": 12, "table": 8}
    after |= {"intrinsic": 9, "field": 2}
    expected = {name: [x, "compiled"] for name, x in after.items()} | {"unrelated": [21, "loaded"]}
    assert run(package, *before)[0] == expected
    assert len(list(package.glob("__pycache__/*"))) == len(before)  # none is stale


@pytest.mark.slow
def test_the_users_cache_is_the_second_choice_and_a_damaged_file_is_replaced(package):
    (package / "__pycache__").touch()  # a file in its place stops root too
    run(package, "constant", "table")
    [stored] = (package.parent / "home").rglob("kernels.constant.*")
    stored.write_bytes(stored.read_bytes()[:-100])
    found, _ = run(package, "constant", "table")
    assert found == {"constant": [4, "compiled"], "table": [3, "loaded"]}


@pytest.mark.slow
def test_kernels_run_with_no_writable_cache_and_use_no_shared_folder(package, tmp_path):
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "shared").mkdir()
    found, log = run(package, "constant", "table", TMPDIR=str(tmp_path / "shared"))
    assert found == {"constant": [4, "compiled"], "table": [3, "compiled"]}
    assert log.count("set NUMBA_CACHE_DIR") == 1
    assert not list(tmp_path.rglob("*.nbc"))


def test_our_kernels_have_the_same_fingerprints_in_every_process():
    """Otherwise each start would compile them again."""
    script = """
import sys
import stream_iforest.detector, stream_iforest.kafka.service, stream_iforest.offline.backtest
from numba.extending import is_jitted
from stream_iforest.kernel.fingerprint import fingerprint
for name in sorted(name for name in sys.modules if name.startswith("stream_iforest")):
    for value in filter(is_jitted, vars(sys.modules[name]).values()):
        print(name, value.__name__, fingerprint(value, ()).hex())
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        ).splitlines()
        for seed in "12"
    )
    assert len(first) > 50
    assert first == second


def test_a_helper_counts_references_only_for_callers_that_do_whichever_was_compiled_first():
    @inlined
    def second(arrays):
        return arrays[1][0]

    def caller(arrays):
        return second(arrays)

    def lowered(decorator):
        compiled = decorator(caller)
        compiled._cache = NullCache()
        assert compiled((np.zeros(1), np.ones(1))) == 1
        [linked] = (
            each for each in compiled.overloads[compiled.signatures[0]].library._linking_libraries
            if "second" in each.name
        )  # fmt: skip
        return linked

    assert lowered(kernel) is lowered(kernel)
    assert lowered(no_alloc) is not lowered(kernel)


def test_loading_a_kernel_imports_none_of_the_numpy_functions_that_it_was_compiled_from(package):
    edit(package / "kernels.py", "TABLE[1000 + x]", "TABLE[:x].mean()")
    assert run(package, "table")[0] == {"table": [3, "compiled"]}
    found, imports = run(package, "table", PYTHONPROFILEIMPORTTIME="1")
    assert found == {"table": [3, "loaded"]}
    assert "numba.core" in imports
    assert "scipy.linalg" not in imports
