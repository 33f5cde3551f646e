import functools
import sys
from pathlib import Path

import pytest
from support.searches import line_with

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def programs():
    return PROGRAMS


@pytest.fixture(scope="session")
def scene(run_traced):
    """The run of a scene of scenes.py, which tests share."""

    @functools.cache
    def run(name, *options):
        command = [sys.executable, PROGRAMS / "scenes.py", name]
        return run_traced(command, options=options, summary=True, env={"OMP_NUM_THREADS": "1"}, memory=2 << 30)

    return run


@pytest.fixture(scope="session")
def line():
    """The number of the line of scenes.py with this comment."""
    return lambda comment: line_with(PROGRAMS / "scenes.py", f"# {comment}")
