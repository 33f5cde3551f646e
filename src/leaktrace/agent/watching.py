"""Sees the job call a function or import a module, without being seen."""

from __future__ import annotations

import sys
from _functools import partial

from . import facts, native
from .places import AGENT, raised_in_agent, type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any

_MethodType: Any = type(facts.Allowance().take)


class Watched(partial):
    """Stands in for a function, and answers for it in all else. See `native.call` for `before` and `after`."""

    def __new__(cls, function: Any, before: Any, after: Any = None, call: Any = native.call) -> Any:
        self = super().__new__(cls, call, function, before, after)
        native.attributes(self).update(
            __wrapped__=function, __module__=getattr(function, "__module__", None), __doc__=function.__doc__
        )
        return self

    def __get__(self, instance: object, owner: object = None) -> Any:
        binds = hasattr(type(self.__wrapped__), "__get__")
        return _MethodType(self, instance) if binds and instance is not None else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self.__wrapped__.__class__

    def __reduce_ex__(self, protocol: object) -> Any:
        return self.__qualname__

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def watch(owner: Any, name: str, before: Any, after: Any = None) -> None:
    """Watches a function of a module, or a method that a class defines."""
    setattr(owner, name, Watched(vars(owner)[name], before, after))


def watch_next(iterator_class: Any, before: Any, after: Any) -> None:
    """As `watch`, for the one method that is called often enough for its cost to show."""
    watched = Watched(vars(iterator_class)["__next__"], before, after, native.call_next)
    iterator_class.__next__ = native.method(watched)


def guarded(function: Callable[[], object]) -> Callable[..., object]:
    """`function`, taking and ignoring any arguments, with its faults kept from the job."""
    return partial(native.call, "".format, lambda arguments, keywords: function(), None)


def always(arguments: object, keywords: object) -> bool:
    """The `before` of a watch that needs only `after`."""
    return True


def is_own_fault(error: BaseException, traceback: TracebackType | None) -> bool:
    """Whether to swallow an exception. One that a signal handler raises while the agent runs is the job's."""
    if not isinstance(error, Exception) or type(error).__module__ != "builtins" or not raised_in_agent(traceback):
        return False
    where = "native code"
    while traceback is not None:
        where = f"{traceback.tb_frame.f_code.co_filename[len(AGENT) : -1]}:{traceback.tb_lineno}"
        traceback = traceback.tb_next
    if not isinstance(error, (RecursionError, MemoryError)):
        facts.notice("agent", f"Epochs or holders may be missing: the agent met {type_name(error)} in {where}.")
    return True


class ImportWatcher:
    """First in `sys.meta_path`. It lets the usual finders and loader do the work."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[Any], None]]] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name not in self.waiting or name in self._searching:
            return None
        self._searching.add(name)  # another watcher of imports may ask every finder in turn, as this does
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)  # type: ignore[arg-type]
        finally:
            self._searching.discard(name)
        loader = getattr(spec, "loader", None)
        if hasattr(loader, "exec_module") and not isinstance(loader, type):
            own = native.attributes(loader)
            if type(own.get("exec_module")) is not Watched:
                own["exec_module"] = Watched(loader.exec_module, self._executing, self._executed)  # type: ignore[union-attr]
        return spec

    def invalidate_caches(self) -> None:
        pass

    def _executing(self, arguments: Any, keywords: object) -> Any:
        spec = arguments[0].__spec__
        if spec.name not in self.waiting:
            return None  # a loader may serve many modules
        native.attributes(spec.loader).pop("exec_module", None)
        return spec.name

    def _executed(self, name: str, result: object, error: object, traceback: object) -> None:
        if error is None and name in sys.modules:
            for callback in self.waiting.pop(name, ()):
                callback(sys.modules[name])


_watcher = ImportWatcher()


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    """Calls back with the module once the job has imported it."""
    if name in sys.modules:
        callback(sys.modules[name])
        return
    _watcher.waiting.setdefault(name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
