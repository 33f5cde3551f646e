"""Sees the job call a function or import a module, without being seen.

The job enters the agent's Python only through `watched` and `guarded`, which keep its faults to itself.
"""

from __future__ import annotations

import sys
from _frozen_importlib import _module_locks  # type: ignore[attr-defined]
from _thread import get_ident

from . import native
from .native import guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = ["always", "guarded", "put_in_place", "watch", "watched", "when_imported", "withdraw"]

_watches: list[tuple[Any, str, Any, Any]] = []  # an owner, a name, its function and the stand-in
_is_withdrawn = False


def watched(function: Any, before: Any, after: Any = None, gives_batches: bool = False) -> Any:
    """A stand-in for `function`: see `native.watched`."""
    binds = hasattr(type(function), "__get__") and type(function) is not _MethodType
    stand_in = native.watched(function, before, after, binds, gives_batches)
    type(stand_in).__reduce_ex__ = _reduce
    return stand_in


def watch(owner: Any, name: str, before: Any, after: Any = None, gives_batches: bool = False) -> None:
    """Watches a function of a module, or a method that a class defines."""
    function = vars(owner)[name]
    stand_in = watched(function, before, after, gives_batches)
    _watches.append((owner, name, function, stand_in))
    if not _is_withdrawn:
        _replace(owner, name, function, stand_in)


def withdraw() -> None:
    """Gives the job its own functions back, where it has not since put others there."""
    global _is_withdrawn
    _is_withdrawn = True
    for owner, name, function, stand_in in _watches[::-1]:
        _replace(owner, name, stand_in, function)


def put_in_place() -> None:
    global _is_withdrawn
    _is_withdrawn = False
    for owner, name, function, stand_in in _watches[:]:
        _replace(owner, name, function, stand_in)


def _replace(owner: Any, name: str, old: Any, new: Any) -> None:
    if vars(owner).get(name) is old:
        setattr(owner, name, new)
    # A module that only imported the function keeps having the same object as the one that defines it.
    home = _home_of(old)
    if home.get(name) is old:
        home[name] = new


def always(arguments: object, keywords: object) -> bool:
    """The `before` of a watch that needs only `after`."""
    return True


def _home_of(function: object) -> dict[str, Any]:
    return native.attributes(sys.modules.get(getattr(function, "__module__", "")))


def _reduce(stand_in: Any, protocol: object = None) -> Any:
    """Pickle saves a function by its name, and insists that the name leads to it."""
    return _name_of(stand_in) or (tuple.__getitem__, ((native.unwatched(stand_in),), 0))


@guarded
def _name_of(stand_in: Any) -> str | None:
    name: str = getattr(stand_in, "__qualname__", "")
    found: Any = None
    namespace = _home_of(stand_in)
    for part in name.split("."):
        found = namespace.get(part)
        namespace = native.attributes(found)
    return name if (found.__func__ if type(found) is staticmethod else found) is stand_in else None


class ImportWatcher:
    """First in `sys.meta_path`. It lets the usual finders and loader do the work."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[Any], None]]] = {}
        self._searching: set[tuple[str, int]] = set()
        self.find_spec = guarded(self._find_spec)

    def _find_spec(self, fullname: str, path: object = None, target: object = None) -> Any:
        search = fullname, get_ident()
        if fullname not in self.waiting or search in self._searching:
            return None
        self._searching.add(search)  # another watcher of imports may ask every finder in turn, as this does
        try:
            spec = self._ask_the_others(fullname, path, target)
        finally:
            self._searching.discard(search)
        loader = getattr(spec, "loader", None)
        if hasattr(loader, "exec_module") and not isinstance(loader, type):
            execute = loader.exec_module  # type: ignore[union-attr]
            if native.unwatched(execute) is execute:
                native.attributes(loader)["exec_module"] = watched(execute, self._executing, self._executed)
        return spec

    def _ask_the_others(self, name: str, path: Any, target: Any) -> Any:
        for finder in list(sys.meta_path):
            if hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    return spec
            elif sys.version_info < (3, 12) and finder.find_module(name, path) is not None:  # type: ignore[attr-defined]
                return None  # an old kind of finder claims it, and must get it
        return None

    def invalidate_caches(self) -> None:
        pass

    def _executing(self, arguments: Any, keywords: object) -> Any:
        spec = native.attributes(native.attributes(arguments[0]).get("__spec__"))
        if spec.get("name") not in self.waiting:
            return None  # a loader may serve many modules
        native.attributes(spec["loader"]).pop("exec_module", None)
        return spec["name"]

    def _executed(self, name: str, result: object, error: object, traceback: object) -> None:
        if error is None and name in sys.modules:
            for callback in self.waiting.pop(name, ()):
                guarded(callback)(sys.modules[name])


_watcher = ImportWatcher()
_MethodType = type(_watcher.invalidate_caches)


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    """Calls back with the module once the job has imported it."""
    if name in sys.modules:
        _when_whole(name, sys.modules[name], callback)
        return
    _watcher.waiting.setdefault(name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def _when_whole(name: str, module: Any, callback: Callable[[Any], None]) -> None:
    """An attach may come in the middle of an import, whose end then shows only in the release of its lock."""
    spec = native.attributes(native.attributes(module).get("__spec__"))
    known = _module_locks.get(name) if spec.get("_initializing") else None
    lock = known and known()
    if lock is None:
        guarded(callback)(module)
        return
    waiting = [callback]

    def released(*_: object) -> None:
        if not spec.get("_initializing") and name in sys.modules and waiting:
            waiting.pop()(sys.modules[name])

    lock.release = watched(lock.release, always, released)
