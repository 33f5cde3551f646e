"""The shim, loaded as an extension module (csrc/agent)."""

from collections.abc import Callable
from types import FrameType, ModuleType, TracebackType
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

def active() -> int:
    """Whether this process is traced, and this is its main interpreter."""

def answer_door() -> None:
    """Has the main thread ask `leaktrace attach` what it wants, between two bytecodes."""

def note(json: str, snapshot: bool) -> None: ...
def label() -> int:
    """What new blocks get: the phase's label, or if that is 0 the pass's."""

def set_phase_label(label: int) -> None: ...
def set_pass_label(label: int) -> None: ...
def attributes(instance: object) -> dict[str, Any]:
    """The instance's own dictionary, whatever its class overrides; an empty one if it has none."""

def set_places(agent: str, standard_library: str) -> None:
    """How the file names of their code begin."""

def is_users(file: str) -> int:
    """Whether a file is neither the standard library's nor an installed package's."""

def guarded(function: _Function) -> _Function:
    """`function`, hidden from compilers and debuggers. After a fault of its own it gives a notice and returns None."""

def add_compiler(set_callback: Callable[[Any], Any]) -> None:
    """Takes the function that sets, for this thread, what a compiler does with frames, and returns the old setting."""

def watched(function: Any, before: Any, after: Any, binds: bool, gives_batches: bool) -> Any:
    """Calls `function` between `before(arguments, keywords)` and `after(token, result, error, traceback)`.

    Both are guarded. The token is what `before` returned; if it is None, `after` is not called. A `__next__` that
    `gives_batches` skips both for the steady iterator while batches come, and lets the agent take a turn after each.
    """

def unwatched(stand_in: Any) -> Any:
    """Its function. Anything else is returned as it is."""

def follow_script(follower: Callable[[FrameType, int], bool]) -> None:
    """Traces the top level of the script, while the guarded `follower` returns True. Events are PyTrace_* numbers."""

def begin_steady(token: Any, iterator_id: int, trained: bool, backwards: int, loop: tuple[int, int, int, int]) -> None:
    """Unless it has `trained`, the iterator is steady only while the count of backward passes is this.

    `loop` lets a turn end the pass. It has the id of the code that must still be running in this thread (or 0), the
    label to set then, the pass's number (or -1 to send no fact), and its batches so far.
    """

def end_steady() -> tuple[Any, int, float, int] | None:
    """If there is news: the token, the batches since, the time of the last, and whether a turn has ended the pass."""

def count_backward(arguments: Any, keywords: Any) -> int | None:
    """A `before` that counts backward passes as they begin. None for one that leaves no gradients in parameters."""

def backwards() -> int: ...
def count(sign: int, amount: int = 1) -> None:
    """Adds to the total of one of the signs of `loop.steps`, sends it if that is due, and may take a turn."""

def send_counts() -> None:
    """Sends the totals that have risen since they were last sent."""

def reset_counts() -> None: ...
def begin_turns() -> None:
    """At the start of a process, in its main thread."""

def stop_turns() -> None: ...
def at_boundary() -> None:
    """Figures taken at the same point of each epoch compare best, so a boundary brings the next turn forward."""

def add_tensors(adapter: object) -> None:
    """Takes a `holders.tensors.Tensors`."""

def find_exit_handlers(atexit: ModuleType, newest: object) -> None:
    """Finds the module's table by the handler that was registered last."""

def set_gc_header(size: int) -> None:
    """The bytes that the garbage collector keeps before an object."""

def search_last(traceback: TracebackType | None) -> None:
    """At the script's end, if something has grown. The variables of the traceback's frames are roots."""

def search_last_in_worker() -> None:
    """The same, but only in one that has lasted, and whose variables did not account for its growth."""

def search_left(namespaces: tuple[dict[str, object], ...]) -> None:
    """For the blocks that tests have left. The namespaces are roots, and the first, the runner's own, comes last."""

def search_now(far: bool) -> None:
    """For leaktrace's own tests: a search, whatever the budget, of all that has risen."""

def hurry() -> None:
    """From now on every task is due in every turn, and a turn is due whenever one can be had."""

def costs() -> list[tuple[str, int, float, float]]:
    """Of each task since the last call: its name, its runs, their processor time, and the longest by the wall clock."""
