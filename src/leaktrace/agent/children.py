"""Processes that `multiprocessing` starts: their roles, and their ends, which bypass `atexit`."""

from __future__ import annotations

import sys
from _functools import partial

from . import events, native, script_end
from .patching import watch, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Role = dict[str, object]

# By the module and name of a process's target: a function from the target's arguments, by name, to its role.
roles: dict[tuple[str, str], Callable[[dict[str, Any]], Role]] = {}
_FunctionType = type(watch)
_PACKAGES = "multiprocessing", "multiprocess"  # the second is a copy, with which the `datasets` library maps


def worker(arguments: dict[str, Any]) -> Role:
    return {"role": "worker", "worker": arguments.get("worker_id")}


def _in_pool(arguments: dict[str, Any]) -> Role:
    return {"role": "worker", "pool": True}


def watch_imports() -> None:
    for package in _PACKAGES:
        when_imported(f"{package}.process", _patch)
        roles[f"{package}.pool", "worker"] = _in_pool
    for module in ("concurrent.futures.process", "loky.process_executor", "joblib.externals.loky.process_executor"):
        roles[module, "_process_worker"] = _in_pool


def _patch(module: Any) -> None:
    watch(module.BaseProcess, "run", partial(_running, module), _finished)


def tell_present_role() -> None:
    """In a process that may have begun its target unwatched."""
    role = _present_role()
    if role:
        events.send("role", role)


def end_early() -> None:
    """`leaktrace attach` leaves. That ends the trace as the end of the script would."""
    if "worker" in _present_role():
        native.search_last_in_worker()
        script_end.skip()
    else:
        script_end.end(None, None, goes_on=True)


def _present_role() -> Role:
    modules = [native.attributes(sys.modules.get(f"{package}.process")) for package in _PACKAGES]
    return next(filter(None, [_role_of(module.get("_current_process")) for module in modules]), {})


def _role_of(instance: object) -> Role:
    process = native.attributes(instance)
    target: Any = process.get("_target")
    if type(target) is not _FunctionType or (target.__module__, target.__name__) not in roles:
        return {}
    return roles[target.__module__, target.__name__](dict(zip(target.__code__.co_varnames, process["_args"])))


def _running(module: Any, arguments: tuple[object, ...], keywords: object) -> Role | None:
    process = native.attributes(arguments[0])
    if process.get("_popen", True) is not None or vars(module).get("_current_process") is not arguments[0]:
        return None  # the job called run() itself
    role = _role_of(arguments[0])
    if role:
        events.send("role", role)
    return role


def _finished(role: Role, result: object, error: Any, traceback: Any) -> None:
    if type(error) is SystemExit:
        # The frameworks' launchers pass a rank's exception to the parent, then exit with status 1.
        error = error.__context__ if error.code else None
        traceback = None if error is None else error.__traceback__
    is_spared = error is None and role.get("role") != "main"
    if is_spared:
        native.search_last_in_worker()
    if error is None and "worker" in role:  # a loader's
        script_end.skip()
    else:
        script_end.end(error, traceback, searches=not is_spared)
