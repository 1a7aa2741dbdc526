"""The Dockerfile's kernels, built by its own command and variables, but without Docker."""

import ast
import os
import platform
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from stream_iforest.kernel.compiler import Kernel
from tests.support.parts import COMMAND

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
STAGE = "amd64" if platform.machine() == "x86_64" else "arm64"
PROCESSOR = dict(
    each.split("=") for each in re.findall(f"AS {STAGE}\nENV (.*)", DOCKERFILE)[0].split()
)

DECORATORS = {"kernel", "no_alloc", "inlined"}
ON_ANOTHER_MODEL = """
import llvmlite.binding as llvm, runpy
features = llvm.get_host_cpu_features()
features["aes"] = not features.get("aes")
llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: "another", lambda: features
runpy.run_module("tests.deploy.every_use", run_name="__main__")
"""


def kernels_that_python_calls():
    """As `module.name`, which is how the cache's files begin."""
    names = set()
    for path in (ROOT / "stream_iforest").rglob("*.py"):
        if path.stem == "__main__":
            continue
        functions = [f for f in ast.walk(ast.parse(path.read_text())) if type(f) is ast.FunctionDef]
        plain = [f for f in functions if not DECORATORS & set(map(ast.unparse, f.decorator_list))]
        called = {ast.unparse(n.func) for f in plain for n in ast.walk(f) if type(n) is ast.Call}
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for name in called:
            found = import_module(module)
            for part in name.split("."):
                found = getattr(found, part, None)
            if isinstance(found, Kernel):
                names.add(f"{Path(found.__code__.co_filename).stem}.{found.__name__}")
    return names


@pytest.mark.slow
def test_another_model_of_processor_compiles_nothing_for_any_format_or_setting(tmp_path):
    cache = tmp_path / "kernels"
    environment = os.environ | PROCESSOR | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(ROOT)}
    assert "\nRUN stream-iforest compile\n" in DOCKERFILE
    build = subprocess.run([COMMAND, "compile"], env=environment, capture_output=True, text=True)
    assert build.stdout == "All kernels are compiled.\n", build.stderr
    assert re.fullmatch(r"(compiling kernels: \d+ done in \d+ s.*\n)+", build.stderr)

    stored = list(cache.rglob("*.nbc"))
    assert set() < kernels_that_python_calls() <= {path.name.rsplit(".", 2)[0] for path in stored}
    for path in cache.rglob("*"):
        assert path.stat().st_mode & 0o004  # the image runs as another user
        path.chmod(path.stat().st_mode & 0o555)

    command = sys.executable, "-c", ON_ANOTHER_MODEL, tmp_path
    used = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert used.stdout.endswith("compiled: []\n"), used.stdout[-2000:] + used.stderr[-2000:]


def test_a_processor_below_the_images_level_gets_an_error_and_no_illegal_instruction(tmp_path):
    (tmp_path / "events.jsonl").write_text('{"ms": 1}\n')
    command = COMMAND, "backtest", tmp_path / "events.jsonl", "--out", tmp_path / "out"
    environment = os.environ | {"NUMBA_CPU_FEATURES": "+xop"}  # only AMD's Bulldozer had it
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "this processor lacks xop" in done.stderr
