"""The `stream-iforest` command inside the test's process, which saves the seconds of a start."""

import contextlib
import io
import sys
from subprocess import CompletedProcess
from unittest import mock

from stream_iforest.cli import main


def run_in_process(*arguments):
    """As `subprocess.run` with captured text. Log lines go to pytest, and not to `stderr`."""
    argv, stdout, stderr = ["stream-iforest", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", argv),
        mock.patch("gc.freeze"),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as stop:
            return CompletedProcess(argv, stop.code, stdout.getvalue(), stderr.getvalue())
    raise AssertionError("click ends every command with an exit")
