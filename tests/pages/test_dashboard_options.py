"""Apart from the browser's tests, whose event loop would be in the way of the command's own."""

import pytest

from tests.pages.test_dashboard import TOKEN, command
from tests.support.commands import run_in_process
from tests.support.parts import free_port


@pytest.mark.parametrize(
    ("option", "token", "code", "message"),
    [
        ("--listen=0.0.0.0:0", "", 2, "needs a token"),
        ("--listen=0.0.0.0:0", " \n", 2, "needs a token"),
        ("--listen=127.0.0.1:0", " \n", 2, "TOKEN is blank"),
        ("--token-file=empty", "", 2, "--token-file empty is blank"),
        ("--token-file=blank", TOKEN, 2, "--token-file blank is blank"),
        ("--listen=127.0.0.1:0", "short", 2, "at least 16 characters"),
        ("--listen=8464", "", 2, "HOST:PORT"),
    ],
)
def test_a_mistake_gets_one_line(option, token, code, message, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    (tmp_path / "blank").write_text(" \r\n", encoding="utf-8-sig")
    monkeypatch.setenv("STREAM_IFOREST_DASHBOARD_TOKEN", token)
    monkeypatch.chdir(tmp_path)
    done = run_in_process(*command(f"127.0.0.1:{free_port()}", "payments", option)[1:])
    (line,) = done.stderr.splitlines()
    assert message in line
    assert done.returncode == code
