"""Real outside parts that tests need: a missing one is named, and in CI it fails the run."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

COMMAND = str(Path(sys.executable).with_name("stream-iforest"))


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"left out: needs {what}")


def program(name):
    return shutil.which(name) or missing(f"`{name}` on the PATH")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
