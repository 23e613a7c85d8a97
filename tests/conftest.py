import os

import pytest
from hypothesis import settings

import dif_anchor as da
from dif_anchor.progress import DELAY_VARIABLE
from dif_anchor.simulation import Design, generate
from tests.needs_r import require_r

# What a test finds on standard error must not depend on the speed of the machine.
os.environ[DELAY_VARIABLE] = "inf"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("r"):
        require_r()


@pytest.fixture
def frame():
    """Twelve items in four sets, as a user's table with a `group` column."""
    return generate(Design(set_sizes=(3, 3, 3, 3), persons=(900, 700)), seed=3).frame()


@pytest.fixture
def responses(frame):
    return da.read_responses(frame, group="group")


@pytest.fixture
def result(responses):
    return da.analyze(responses)


@pytest.fixture
def csv_file(frame, tmp_path):
    path = tmp_path / "data.csv"
    frame.to_csv(path, index=False)
    return path
