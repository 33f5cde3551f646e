"""Tells the user's own code from the standard library and installed packages."""

from __future__ import annotations

from .native import is_users

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    Place = tuple[str, int, str]


def place_of(frame: FrameType) -> Place:
    return frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name


def user_places(frame: FrameType | None, most: int) -> tuple[Place, ...]:
    """The user's frames from `frame` outwards."""
    places: list[Place] = []
    while frame is not None and len(places) < most:
        if is_users(frame.f_code.co_filename):
            places.append(place_of(frame))
        frame = frame.f_back
    return tuple(places)


def type_name(instance: object) -> str:
    return str(class_attribute(type(instance), "__name__"))


def class_attribute(kind: type, name: str) -> Any:
    """One of the attributes that `type` defines, whatever a metaclass overrides."""
    return type.__dict__[name].__get__(kind)
