"""`--epoch-at MODULE:FUNCTION`: an epoch begins at each call of the function."""

from __future__ import annotations

import os
import sys

from . import facts, progress, script_end
from .watching import Watched, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_SCRIPTS = ("__main__", "__mp_main__")


class Target:
    def __init__(self, text: str) -> None:
        self._text = text
        self._module, _, function = text.partition(":")
        self._names = function.split(".")
        self._found = False
        self._following = False

    def wait(self) -> None:
        if self._module not in _SCRIPTS:
            when_imported(self._module, lambda module: self._patch(vars(module)))
        # A script has no moment between its definitions and its work, so its lines are followed up to the definition.
        if sys.gettrace() is None:
            sys.settrace(self._on_call)
        script_end.last_words.append(self._report)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_name != "<module>" or frame.f_globals.get("__name__") not in _SCRIPTS:
            return None
        if self._following or (frame.f_code.co_filename == "<string>" and "--multiprocessing-fork" in sys.argv):
            return None  # code that the script executes, or the stub that a spawned process runs before the script
        if self._names[0] in frame.f_code.co_names and self._module in _names_of_script(frame):
            self._following = True
            return self._on_line
        sys.settrace(None)
        return None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if self._names[0] not in frame.f_globals and event != "return":
            return self._on_line
        self._patch(frame.f_globals)
        frame.f_trace = None
        if sys.gettrace() == self._on_call:
            sys.settrace(None)
        return None

    def _patch(self, namespace: dict[str, Any]) -> None:
        first, *rest = self._names
        owner, value = None, namespace.get(first)
        for name in rest:
            owner, value = value, _defined(value, name)
        descriptor: Any = type(value) if type(value) in (staticmethod, classmethod) else None
        function = value.__func__ if descriptor else value  # type: ignore[union-attr]
        if not callable(function) or isinstance(function, type):
            return
        watched = Watched(function, lambda arguments, keywords: progress.begin_epoch("function"))
        if owner is None:
            namespace[first] = watched
        else:
            try:
                setattr(owner, rest[-1], descriptor(watched) if descriptor else watched)
            except (TypeError, AttributeError):
                return  # a class that is written in C
        self._found = True

    def _report(self) -> None:
        if not self._found:
            facts.notice("epoch-at", f"--epoch-at {self._text} marked no epochs: the job defined no such function.")


def watch_target(text: str | None) -> None:
    if text:
        Target(text).wait()


def _names_of_script(frame: FrameType) -> tuple[object, ...]:
    stem = os.path.splitext(os.path.basename(frame.f_code.co_filename))[0]
    return "__main__", stem, getattr(frame.f_globals.get("__spec__"), "name", None)


def _defined(owner: object, name: str) -> Any:
    """An attribute of a class or a module, as it was written."""
    scopes = owner.__mro__ if isinstance(owner, type) else (owner,)
    return next((vars(scope)[name] for scope in scopes if name in getattr(scope, "__dict__", ())), None)
