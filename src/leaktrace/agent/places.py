"""Tells the user's own code from the standard library and installed packages."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    Place = tuple[str, int, str]

AGENT = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_type_name = type.__dict__["__name__"].__get__


def is_users(file: str) -> bool:
    if file.startswith(("<frozen ", _STANDARD_LIBRARY, AGENT)):
        return False
    return "/site-packages/" not in file and "/dist-packages/" not in file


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
    """The name of the instance's class, whatever a metaclass overrides."""
    return str(_type_name(type(instance)))
