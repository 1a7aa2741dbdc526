"""A second process that compiles kernels into the cache, since numba uses only one core.

Nothing waits for it or depends on it: what it has not saved in time is compiled as usual.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba.core.event import Listener, install_listener

Step = Callable[[], object]  # calls some kernels, and can be pickled

_COMMAND = sys.executable, "-P", "-c", f"from {__name__} import _work; _work()"
_ONE_AT_A_TIME = threading.Lock()  # or each of many detectors would start a process


@contextmanager
def second_core(steps: Sequence[Step]) -> Iterator[None]:
    """Once a kernel has to be compiled inside this block, run `steps` in another process."""
    with _ONE_AT_A_TIME, ExitStack() as stack:
        stack.enter_context(install_listener("numba:compile", _Starter(steps, stack)))
        yield


class _Starter(Listener):  # type: ignore[misc]
    def __init__(self, steps: Sequence[Step], stack: ExitStack) -> None:
        self._steps, self._stack = list(steps), stack

    def on_start(self, event: Any) -> None:
        from joblib import cpu_count  # it knows a container's limit

        steps, self._steps = self._steps, []
        if steps and cpu_count() > 1:
            with suppress(OSError):
                self._start(steps)

    def on_end(self, event: Any) -> None:
        pass

    def _start(self, steps: list[Step]) -> None:
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
        self._stack.callback(process.communicate)  # which closes its input
        assert process.stdin
        pickle.dump((gc.get_threshold(), steps), process.stdin)
        process.stdin.flush()


def _work() -> None:
    thresholds, steps = pickle.load(sys.stdin.buffer)
    gc.set_threshold(*thresholds)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    for step in steps:
        step()
    os._exit(0)


def _exit_with_parent() -> None:
    """The input ends when the parent is done, and also when it is killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
