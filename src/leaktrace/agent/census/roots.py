"""Where a walk starts: the user's modules, and the variables of every running function."""

from __future__ import annotations

import sys
from _thread import get_ident
from itertools import islice

from .. import native
from ..places import AGENT, is_users

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType
    from typing import Any

MOST_MODULES = 200
MOST_LIBRARY_MODULES = 24
MOST_THREADS = 32
MOST_FRAMES = 120
_SCRIPTS = ("__main__", "__mp_main__")


class Roots:
    def __init__(self) -> None:
        self.namespaces: list[dict[str, Any]] = []
        self.routes: list[object] = []
        self.functions: dict[int, CodeType] = {}  # by the id of a namespace of locals

    def add(self, namespace: dict[str, Any], route: object) -> None:
        self.namespaces.append(namespace)
        self.routes.append(route)


# Names of modules, in dictionaries for their order. A library's is here once a wide walk has seen it grow.
_user_modules: dict[str, None] = dict.fromkeys(_SCRIPTS)
_library_modules: dict[str, None] = {}
_modules_seen = 0


def find() -> Roots:
    roots = Roots()
    frames = list(_running_frames())
    users = [frame for frame in frames if is_users(frame.f_code.co_filename)]
    _note_user_modules(users)
    for name in _SCRIPTS:
        _add_module(roots, name)
    # A spawned process runs the script in a namespace that is no module's.
    for frame in users:
        if frame.f_globals.get("__name__") in _SCRIPTS:
            roots.add(frame.f_globals, frame.f_code.co_filename)
    for frame in users:
        _add_locals(roots, frame)
    for name in _user_modules:
        _add_module(roots, name)
    for frame in frames:
        if frame not in users:
            _add_locals(roots, frame)
    for name in _library_modules:
        _add_module(roots, name)
    return roots


def is_user_module(name: object) -> bool:
    return type(name) is str and name in _user_modules


def note_growth_in(name: object) -> bool:
    """Makes a library's module a root, in place of the one that has been still the longest. False if it is none."""
    if type(name) is not str or name in _user_modules or name.startswith("_leaktrace_"):
        return False
    _library_modules.pop(name, None)
    _library_modules[name] = None
    if len(_library_modules) > MOST_LIBRARY_MODULES:
        del _library_modules[next(iter(_library_modules))]
    return True


def skip_inherited_modules() -> None:
    """In a forked process: touching the parent's modules would copy their pages."""
    global _modules_seen
    _modules_seen = len(sys.modules)


def _running_frames() -> Iterator[FrameType]:
    """Of each thread, the outermost first."""
    threads = sys._current_frames()
    del threads[get_ident()]  # this frame, which a variable of its own would keep alive with all its callers
    for innermost in (sys._getframe(1), *islice(threads.values(), MOST_THREADS)):
        frames = []
        frame: FrameType | None = innermost
        while frame is not None:
            if not frame.f_code.co_filename.startswith((AGENT, "<frozen importlib")):
                frames.append(frame)
            frame = frame.f_back
        yield from frames[: -MOST_FRAMES - 1 : -1]


def _add_locals(roots: Roots, frame: FrameType) -> None:
    variables = native.frame_locals(frame)
    if variables:
        roots.add(variables, frame.f_code)
        roots.functions[id(variables)] = frame.f_code


def _add_module(roots: Roots, name: str) -> None:
    if name in sys.modules:
        roots.add(native.attributes(sys.modules[name]), name)


def _note_user_modules(running: list[FrameType]) -> None:
    global _modules_seen
    names = [frame.f_globals.get("__name__") for frame in running]
    if len(sys.modules) != _modules_seen:
        # An import moves its module to the end when it finishes, so a few may have moved in front of the mark.
        for name, module in list(islice(sys.modules.items(), max(_modules_seen - 20, 0), None)):
            file = native.attributes(module).get("__file__")
            if type(file) is str and file.endswith(".py") and is_users(file):
                names.append(name)
        _modules_seen = len(sys.modules)
    for found in names:
        if type(found) is str and len(_user_modules) < MOST_MODULES:
            _user_modules[found] = None
