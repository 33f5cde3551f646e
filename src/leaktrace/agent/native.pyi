"""The shim, loaded as an extension module (csrc/agent). None of it runs the job's code, but for the two calls."""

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

def call_next(function: Any, before: Any, after: Any, *arguments: Any, **keywords: Any) -> Any:
    """As `call`. For the steady iterator it skips `before`, and `after` too if a batch comes and no visit is due."""

def begin_steady(token: Any, iterator_id: int, trained: bool, backwards: int) -> None:
    """Unless it has `trained`, the iterator is steady only while the count of backward passes is this."""

def end_steady() -> tuple[Any, int, float] | None:
    """The token, how many batches `after` was not told of, and the time of the last. None if there were none."""

def method(function: Any) -> Any:
    """What binds to an instance as a plain function would, without running Python."""

def on_error(judge: Callable[[BaseException, TracebackType | None], bool]) -> None:
    """Sets who decides whether an exception from the agent's code is swallowed."""

def count_backward(arguments: Any, keywords: Any) -> None:
    """A `before` that counts backward passes."""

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

def walk(wide: bool, roots: Any, routes: list[Any], tensor_types: list[type]) -> list[Any]:
    """Finds the containers that have grown since the last walk, and some tensors.

    `roots` is a list of namespaces, each with a lasting object in `routes` that stands for it; or, for a wide walk, it
    is `sys.modules`, and `routes` has a list of modules' names for each package.

    The result is flat. For each find it has the size (0 for a tensor), a hash of the route, a count,
    and that many objects, from the find back to its root.
    """

def end_walk() -> None: ...
def weigh(
    holder: object, wanted: int, nested: bool, gc_header: int, tensor_types: list[type], results: tuple[list[Any], ...]
) -> int:
    """Looks through about `wanted` of the newest items, or of the items' items, and returns how many it did.

    Appends to five lists: blocks (as `find_block`), tensors, mapped addresses, descriptors, and the other types met.
    """

def find_block(address: int, blocks: list[int]) -> None:
    """If the live set has a block at `address`, appends its stack, resource, size and sampling interval (or 0)."""

def length(container: object) -> int: ...
def library_of(static_type: type) -> bytes: ...
def release(leaked: object) -> None:
    """Drops a reference that somebody else took by mistake."""
