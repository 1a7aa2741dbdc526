import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.broker.fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in getattr(item, "fixturenames", ()):
            item.add_marker("browser")


@pytest.fixture
def rng():
    return np.random.default_rng(int(os.environ.get("SEED", "0")))
