"""How far compiling has come, for the log and for `/readyz`."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

QUIET_SECONDS = 1  # a kernel or two are not worth a line
REPORT_SECONDS = 3


class Progress:
    """Only the thread that holds numba's compiler lock may change it."""

    def __init__(self) -> None:
        self.latest = ""  # of the reports
        self._done, self._seconds, self._reported = 0, 0.0, -math.inf

    @contextmanager
    def compiling(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._done += 1
        self._seconds += time.monotonic() - began
        if self._seconds >= max(QUIET_SECONDS, self._reported + REPORT_SECONDS):
            why = "" if self.latest else "; they are saved for later starts"
            self.latest, self._reported = (
                f"{self._done} done in {self._seconds:.0f} s",
                self._seconds,
            )
            # A program that has not set up logging shows only warnings.
            level = logging.INFO if log.hasHandlers() else logging.WARNING
            log.log(level, "compiling kernels: %s%s", self.latest, why)


PROGRESS = Progress()
