"""pytest's tests and fixtures. It is no plugin and touches no hook, so the job's list of plugins stays as it is."""

from __future__ import annotations

from sys import modules

from .. import events
from ..loop import progress, suite
from ..patching import always, watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OWN_FIXTURES = ("_pytest.", "xdist.")  # they lead to all that pytest has


class _Session:
    """The outermost one. A test may run pytest again, and all of that belongs to the test."""

    state = 0  # the id of its SetupState
    item: Any = None  # the latest test, which pytest keeps too
    is_ending = False  # the last test is being torn down
    is_open = False  # a test has begun since the tests last ended
    fixtures: dict[int, Any] = {}  # the definitions of those that last the session, which pytest keeps too


def patch(module: Any) -> None:
    """`module` is the package `pytest`, which has imported all of `_pytest`."""
    if "_pytest" not in str(getattr(vars(module).get("main"), "__module__", "")):
        return
    runner, fixtures = modules["_pytest.runner"], modules["_pytest.fixtures"]
    set_up = "setup" if "setup" in vars(runner.SetupState) else "prepare"  # before pytest 7
    watch(runner.SetupState, "__init__", _starting)
    watch(runner.SetupState, set_up, _setting_up)
    watch(runner.SetupState, "teardown_exact", _tearing_down, _torn_down)
    watch(runner, "call_and_report", always, _reported)
    watch(fixtures, "call_fixture_func", _making_fixture, _made_fixture)
    watch(fixtures.FixtureDef, "finish", _finishing_fixture)
    watch(modules["_pytest.config"].Config, "_ensure_unconfigure", _unconfiguring, _unconfigured)


def _starting(arguments: tuple[object, ...], keywords: object) -> None:
    if not suite.label():
        _Session.state = id(arguments[0])
        events.send("suite_start", {"runner": "pytest"})


def _setting_up(arguments: tuple[Any, ...], keywords: object) -> None:
    if id(arguments[0]) == _Session.state:
        _Session.is_open, _Session.item = True, arguments[1]
        suite.begin_test(str.__str__(arguments[1].nodeid))
        progress.apply_label()


def _tearing_down(arguments: tuple[object, ...], keywords: dict[str, object] | None) -> bool | None:
    if id(arguments[0]) != _Session.state:
        return None
    _Session.is_ending = (keywords or {}).get("nextitem", arguments[-1]) is None
    return True


def _torn_down(token: object, result: object, error: object, traceback: object) -> None:
    _end_if_last()
    _Session.is_ending = False
    suite.return_to(0)
    progress.apply_label()


def _reported(token: object, report: Any, error: object, traceback: object) -> None:
    """A test that fails, is expected to, or skips halfway has raised an exception."""
    if error is not None or report.outcome != "passed":
        suite.note_failure()


def _making_fixture(arguments: tuple[Any, ...], keywords: object) -> int | None:
    definition = getattr(arguments[1], "_fixturedef", None) if len(arguments) > 1 else None
    outer = suite.label()
    if definition is None or not outer or definition.scope == "function" or not _is_ours(arguments[1].config):
        return None
    if definition.scope == "session":
        _Session.fixtures[id(definition)] = definition
    suite.begin_fixture(definition.argname, definition.scope)
    progress.apply_label()
    return outer


def _made_fixture(outer: int, result: object, error: object, traceback: object) -> None:
    if error is not None:
        suite.note_failure()
    suite.return_to(outer)
    progress.apply_label()


def _finishing_fixture(arguments: tuple[object, ...], keywords: object) -> None:
    """The session's fixtures go last, and take with them what tests have added to them."""
    if id(arguments[0]) in _Session.fixtures:
        _end_if_last()


def _end_if_last() -> None:
    if _Session.is_ending and _Session.is_open:
        _Session.is_open = False
        item = _Session.item
        own = {"__name__": "_pytest", "item": item, "session": item.session, "config": item.config}
        own["plugins"] = item.config.pluginmanager
        suite.end_tests(own, list(filter(None, map(_namespace, _Session.fixtures.values()))))


def _namespace(definition: Any) -> dict[str, object] | None:
    """A fixture as a variable of the file that defines it."""
    cached, function = getattr(definition, "cached_result", None), definition.func
    if cached is None or str(getattr(function, "__module__", "")).startswith(_OWN_FIXTURES):
        return None
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    return {"__name__": "__main__", "__file__": file, definition.argname: cached[0]}


def _unconfiguring(arguments: tuple[object, ...], keywords: object) -> bool | None:
    return _is_ours(arguments[0]) or None


def _is_ours(config: object) -> bool:
    return _Session.item is not None and config is _Session.item.config


def _unconfigured(token: object, result: object, error: object, traceback: object) -> None:
    _Session.item, _Session.is_open = None, False
    _Session.fixtures.clear()
    suite.return_to(0)
    progress.apply_label()
    events.send("suite_end", {}, snapshot=True)
