"""The agent's turns: between two batches, at a boundary, or between two bytecodes when the shim asks for one."""

from __future__ import annotations

from _thread import allocate_lock
from time import monotonic, thread_time

from . import facts, native
from .watching import guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Task:
    """Work that recurs ever more rarely as the job ages, and takes at most `share` of its process's time."""

    def __init__(self, work: Callable[[], None], share: float, shortest: float, longest: float) -> None:
        self._work = work
        self._share = share
        self._shortest = shortest
        self._longest = longest
        self.restart()

    def restart(self) -> None:
        self._paid_until = self._last = monotonic()
        self._cost = 0.0

    def due(self, early: bool = False) -> float:
        interval = min(max((self._last - _job_start) / 60, self._shortest), self._longest)
        affordable = self._paid_until + self._cost / self._share
        return max(self._last + (interval / 4 if early else interval), affordable)

    def run(self) -> None:
        before = thread_time()
        try:
            self._work()
        finally:
            self._last = monotonic()
            self._cost = thread_time() - before
            # Time that was not used may be saved up, but not for ever.
            self._paid_until = max(self._paid_until, self._last - self._longest) + self._cost / self._share


def _send_heap_stats() -> None:
    stats = native.heap_stats()
    if stats is not None:
        facts.send("heap_stats", dict(zip(("allocator", "used", "free", "arenas"), stats)))


_job_start = monotonic()  # a forked worker inherits it, and so is no more talkative than its parent
_turn = allocate_lock()
due = float("inf")
tasks = [Task(_send_heap_stats, share=0.001, shortest=0.1, longest=60.0)]
chores: list[Callable[[], None]] = []  # too cheap to pace


def begin() -> None:
    """At the start of a process, in its main thread."""
    global _turn
    _turn = allocate_lock()
    for task in tasks:
        task.restart()
    native.visit_with(visit)
    _schedule()


def stop() -> None:
    global due
    due = float("inf")
    native.visit_after(-1)


def at_boundary() -> None:
    """Figures taken at the same point of each epoch compare best, so a boundary brings the next visit forward."""
    _visit_early()


def visit(early: bool = False) -> None:
    if due == float("inf") or _turn.locked():
        return
    with _turn:
        try:
            for chore in chores:
                chore()
            for task in tasks:
                if monotonic() >= task.due(early):
                    task.run()
        finally:
            if due != float("inf"):
                _schedule()


_visit_early = guarded(lambda: visit(early=True))


def _schedule() -> None:
    global due
    due = min(task.due() for task in tasks)
    native.visit_after(max(due - monotonic(), 0.0))
