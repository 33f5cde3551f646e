from __future__ import annotations

import importlib.metadata
import shutil
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
RUNNER = ("pytest", "pytest-xdist", "pluggy", "iniconfig", "packaging", "pygments", "execnet")


@pytest.fixture(scope="session")
def runner_path(tmp_path_factory):
    """A folder for PYTHONPATH that has this pytest and xdist, which are pure Python, and no leaktrace."""
    folder = tmp_path_factory.mktemp("runner") / "site-packages"
    folder.mkdir()
    for distribution in map(importlib.metadata.distribution, RUNNER):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (folder / top).symlink_to(distribution.locate_file(top))
    return folder


@pytest.fixture(scope="session")
def suite_command(runner_path, torch_python, tmp_path_factory):
    """The command that runs a file of `programs`, or else some source, in a folder of its own; and its options."""

    def command(suite, *arguments, env=None):
        folder = tmp_path_factory.mktemp("suite")
        if suite.endswith(".py"):
            shutil.copy(PROGRAMS / suite, folder)
        else:
            (folder / "test_it.py").write_text(suite)
        name = suite if suite.endswith(".py") else "test_it.py"
        outer = dict.fromkeys(("PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_ADDOPTS"))
        options = {"cwd": folder, "env": {**outer, "PYTHONPATH": runner_path, "COLUMNS": 200, **(env or {})}}
        return [torch_python, "-m", "pytest", "-q", "--disable-warnings", name, *arguments], options

    return command


@pytest.fixture(scope="session")
def run_suite(run_traced, suite_command):
    """Runs it under `leaktrace --fail-on-leak`."""

    def run(suite, *arguments, **keywords):
        command, options = suite_command(suite, *arguments, **keywords)
        return run_traced(command, options=["--fail-on-leak"], summary=True, **options)

    return run
