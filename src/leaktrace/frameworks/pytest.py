"""pytest, its plugins, and the libraries that they run tests with."""

from __future__ import annotations

import re

_PACKAGES = re.compile(r"_?pytest(_\w+)?|pluggy|xdist|execnet|coverage|_?hypothesis\w*")
REPEATING = ("hypothesis",)  # those that call a test's function many times in one test


def runs_tests(package: str | None) -> bool:
    return bool(package and _PACKAGES.fullmatch(package))
