"""The shim, loaded as an extension module (csrc/agent). None of it runs the job's code, but for `call`."""

from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

def active() -> int:
    """Whether this process is traced."""

def note(json: str, snapshot: bool) -> None: ...
def label() -> int: ...
def set_label(label: int) -> None: ...
def call(function: Any, before: Any, after: Any, *arguments: Any, **keywords: Any) -> Any:
    """Calls `function` between `before(arguments, keywords)` and `after(token, result, error, traceback)`.

    The token is what `before` returned; if it is None, `after` is not called.
    """

def on_error(judge: Callable[[BaseException, TracebackType | None], bool]) -> None:
    """Sets who decides whether an exception from the agent's code is swallowed."""

def count_backward(arguments: Any, keywords: Any) -> None:
    """A `before` with no Python frame, which torch.compile would try to compile."""

def backwards() -> int: ...
def visit_with(visitor: Callable[[], None]) -> None:
    """Sets the visitor, and takes the calling thread as the main one."""

def visit_after(seconds: float) -> None:
    """Sets when the next visit is due: never, if `seconds` is negative."""

def heap_stats() -> tuple[str, int, int, int] | None:
    """The allocator's name, its used and free bytes, and the bytes of Python's arenas."""

def frame_locals(frame: FrameType) -> dict[str, Any]: ...
def attributes(instance: object) -> dict[str, Any]:
    """The instance's own dictionary, whatever its class overrides; an empty one if it has none."""
