import pytest

from tests.support.instances import Instance


@pytest.fixture
def run(tmp_path):
    """Starts instances that score by the events' own time, and from the topic's beginning."""
    started = []

    def start(topic, *arguments, **settings):
        settings = {"input__time": "at", "input__start": "earliest"} | settings
        started.append(Instance(topic, tmp_path, *arguments, **settings))
        return started[-1]

    yield start
    for instance in started:
        instance.kill()
