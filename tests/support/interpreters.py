"""The interpreters that tests trace, and what to do where something is missing."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import NoReturn

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
ENVS = Path(os.environ.get("LEAKTRACE_TEST_ENVS") or CHECKOUT / ".envs").absolute()


def missing(what: str) -> NoReturn:
    """Skips the test on a developer's machine. CI installs everything, so there it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def interpreter(name: str) -> str:
    """The Python of a test environment: a version such as `3.12`, `current` or `old-paddle`."""
    python = ENVS / name / "bin" / "python"
    if not python.exists():
        missing(f"{python}, which tests/run builds,")
    return str(python)


def tool(name: str) -> str:
    """The path of a program on PATH."""
    return shutil.which(name) or missing(f"the program {name}")
