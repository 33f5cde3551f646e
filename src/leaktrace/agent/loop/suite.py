"""Follows a test runner. Each test has a label of its own, which tells what it allocated however long that lives."""

from __future__ import annotations

from posix import getpid  # out of reach of a test that mocks os.getpid

from .. import events, native

OF_TESTS = 1 << 31  # set in the labels of tests and fixtures, and in no other; as in csrc/agent/holders/growth.c
_SPREAD = 2654435761  # Knuth's multiplier. Processes with pids in a row then count from far apart.


class _Running:
    made = 0  # labels so far
    label = 0  # of the test, or of the fixture that it is setting up


def label() -> int:
    """0 outside any test."""
    return _Running.label


def begin_test(name: str) -> None:
    _Running.label = _announce("test", {"name": name})


def note_failure() -> None:
    if _Running.label:
        events.send("test_failed", {"label": _Running.label})


def begin_fixture(name: str, scope: str) -> None:
    """For one that outlives the test that first needs it."""
    _Running.label = _announce("fixture", {"name": name, "scope": scope})


def return_to(outer: int) -> None:
    _Running.label = outer


def end_tests(runner: dict[str, object], fixtures: list[dict[str, object]]) -> None:
    """While the session's fixtures are still there. Each has a namespace, and so have the runner's main objects."""
    native.search_left((runner, *fixtures))
    events.send("tests_end", {}, snapshot=True)


def _announce(kind: str, fields: dict[str, object]) -> int:
    _Running.made += 1
    new = OF_TESTS | (getpid() * _SPREAD + _Running.made) % OF_TESTS
    events.send(kind, {"label": new, **fields})
    return new
