"""Marks the end of the script, before teardown frees what it kept."""

from __future__ import annotations

import sys

from . import events, native
from .loop import progress, tracking
from .places import type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType

_over = False
last_words: list[Callable[[], None]] = []


def reset() -> None:
    global _over
    _over = False


def at_exit(*_: object) -> None:
    error = vars(sys).get("last_value")
    end(error if issubclass(type(error), BaseException) else None, vars(sys).get("last_traceback"))


def skip() -> None:
    global _over
    _over = True
    native.stop_turns()
    native.send_counts()


def end(
    error: BaseException | None, traceback: TracebackType | None, searches: bool = True, goes_on: bool = False
) -> None:
    """`goes_on` if only the trace ends."""
    if _over:
        return
    native.at_boundary()
    if searches:
        native.search_last(traceback)
    skip()
    tracking.end_all()
    progress.send_latest()
    for last_word in last_words:
        last_word()
    fields: dict[str, object] = {"error": None if error is None else _describe(error, traceback)}
    events.send("script_end", {**fields, "goes_on": True} if goes_on else fields, snapshot=True)


def _describe(error: BaseException, traceback: TracebackType | None) -> dict[str, object]:
    fields: dict[str, object] = {"type": type_name(error), "errno": None, "file": None, "line": None, "function": None}
    # str(error) could run the job's code.
    words = [word for word in BaseException.args.__get__(error) if type(word) is str]  # type: ignore[attr-defined]
    fields["message"] = _shorten(words[0].strip()) if words else ""
    if issubclass(type(error), OSError):
        fields["errno"] = OSError.errno.__get__(error)  # type: ignore[union-attr]
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if native.is_users(code.co_filename):
            fields.update(file=code.co_filename, line=traceback.tb_lineno, function=code.co_name)
        traceback = traceback.tb_next
    return fields


def _shorten(message: str) -> str:
    """Frameworks put a traceback first and the cause last."""
    half = events.LONGEST_TEXT
    return message if len(message) <= 2 * half else f"{message[:half]} ... {message[-half:]}"
