"""Other tests meet a warm cache, which hides whatever depends on the order of compilation."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

README = Path(__file__).parents[1] / "README.md"


@pytest.mark.slow
def test_the_readmes_sample_runs_with_no_kernel_compiled_yet(tmp_path):
    [sample] = re.findall(r"```python\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", sample], env=environment, text=True)
    assert printed == "ms is 900; it is usually 150 to 248\n"
