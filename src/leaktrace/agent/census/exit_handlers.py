"""`atexit` keeps its handlers where no walk can see them, so the newest are remembered, weakly."""

from __future__ import annotations

import atexit
from _collections import deque
from _weakref import ref

from ..places import class_attribute, type_name
from ..watching import watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_newest: deque[list[ref[Any]]] = deque(maxlen=32)


def watch_registrations() -> None:
    watch(atexit, "register", _registering)


def count() -> int:
    return atexit._ncallbacks()


def newest() -> list[list[object]]:
    """For each recent handler, what it refers to that is still alive."""
    return [[weak() for weak in handler] for handler in list(_newest)]


def _registering(arguments: tuple[Any, ...], keywords: dict[str, object] | None) -> None:
    parts: list[Any] = [*arguments, *(keywords or {}).values()]
    if parts and type_name(parts[0]) in ("method", "builtin_function_or_method"):
        parts[0] = parts[0].__self__
    _newest.append([ref(part) for part in parts if class_attribute(type(part), "__weakrefoffset__")])
