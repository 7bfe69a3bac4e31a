import os
from pathlib import Path

import numba
import numpy as np
import pytest

import tswindex as tw


def pytest_addoption(parser):
    parser.addoption("--plain-numba", action="store_true", help="compile as on an untested version of numba")


def pytest_configure(config):
    if config.getoption("--plain-numba"):
        numba.__version__ = "99.0.0"
        from tswindex.base import jit

        assert jit.PLAIN
    else:
        from tswindex.base import second_compiler

        second_compiler._schedule.stop()  # tests count threads, and other workers have the other cores


@pytest.fixture(scope="session")
def data():
    """The folder of real data; tests that ask for it skip without it."""
    if not os.environ.get("TSWINDEX_DATA"):
        pytest.skip("TSWINDEX_DATA is not set")
    return Path(os.environ["TSWINDEX_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def model():
    """`Documents` with the default vectors; tests that ask for it skip without them."""
    try:
        return tw.Documents()
    except OSError as error:
        pytest.skip(f"no default vectors: {error}")
