"""Tells the user's own code from the standard library and installed packages."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import Any

    Place = tuple[str, int, str]

AGENT = f"<{os.path.dirname(__file__)}/"  # how the file names of its code begin
_TYPED_IN = ("<ipython-input-", "<python-input-", "<stdin", "<cell")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_users(file: str) -> bool:
    if file.startswith(("<", _STANDARD_LIBRARY)):
        return file.startswith(_TYPED_IN)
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
    return str(class_attribute(type(instance), "__name__"))


def class_attribute(kind: type, name: str) -> Any:
    """One of the attributes that `type` defines, whatever a metaclass overrides."""
    try:
        return type.__dict__[name].__get__(kind)
    except AttributeError:
        return None  # not every class has a module


def raised_in_agent(traceback: TracebackType | None) -> bool:
    """If not, a signal handler has interrupted the agent, and its exception is for the job."""
    while traceback is not None:
        if not traceback.tb_frame.f_code.co_filename.startswith(AGENT):
            return False
        traceback = traceback.tb_next
    return True
