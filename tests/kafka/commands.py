import subprocess

from tests.support.instances import assignments
from tests.support.parts import COMMAND


def invoke(command, topic, *arguments, **settings):
    """Run a command to its end, on a topic whose events keep their time in `at`."""
    if topic:
        settings = {
            "kafka__bootstrap_servers": topic.bootstrap,
            "input__topic": topic.name,
        } | settings
    options = assignments({"input__time": "at"} | settings)
    done = subprocess.run([COMMAND, command, *arguments, *options], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done
