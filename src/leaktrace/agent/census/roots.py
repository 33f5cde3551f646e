"""Where a walk starts: the user's modules, and the variables of every running function."""

from __future__ import annotations

import sys
from _thread import get_ident
from itertools import islice

from .. import native
from ..places import AGENT, is_users
from . import modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType
    from typing import Any

MOST_THREADS = 32
MOST_FRAMES = 120


class Roots:
    def __init__(self) -> None:
        self.namespaces: list[dict[str, Any]] = []
        self.routes: list[object] = []
        self.functions: dict[int, CodeType] = {}  # by the id of a namespace of locals

    def add(self, namespace: dict[str, Any], route: object) -> None:
        self.namespaces.append(namespace)
        self.routes.append(route)


def find() -> Roots:
    roots = Roots()
    frames = list(_running_frames())
    users = [frame for frame in frames if is_users(frame.f_code.co_filename)]
    for name in modules.SCRIPTS:
        _add_module(roots, name)
    # A spawned process runs the script in a namespace that is no module's.
    for frame in users:
        if frame.f_globals.get("__name__") in modules.SCRIPTS:
            roots.add(frame.f_globals, frame.f_code.co_filename)
    for frame in users:
        _add_locals(roots, frame)
    for name in modules.users:
        _add_module(roots, name)
    for frame in frames:
        if frame not in users:
            _add_locals(roots, frame)
    for name in modules.growing:
        _add_module(roots, name)
    return roots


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
