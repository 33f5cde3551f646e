"""The agent's turns: between two batches, at a boundary, or between two bytecodes when the shim asks for one."""

from __future__ import annotations

import gc
from _thread import allocate_lock
from time import monotonic, process_time, thread_time

from . import facts, native
from .watching import guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CALM_SHARE = 0.125  # of the census's budget, while nothing is seen to grow
LEAST_BUSY = 0.25  # a process that mostly waits has this much of the budget
BRIEF_SECONDS = 0.0005  # of a census, or of any turn while something grows, count as they are even then
NEW_HIGH_BYTES = 1 << 20


class Task:
    """Work that recurs ever more rarely as the job ages, and takes at most `share` of its process's time."""

    def __init__(self, work: Callable[[], None], share: float, shortest: float, longest: float, rests: bool = True):
        self._work = work
        self._share = share
        self._shortest = shortest
        self._longest = longest
        self._rests = rests
        self.restart()

    def lend(self, seconds: float) -> None:
        """Adds, once, to the time that it may take."""
        self._paid_until -= seconds / self._share

    def restart(self) -> None:
        self._paid_until = self._last = monotonic()
        self._last_cpu = process_time()
        self._last_cost = self._usual_cost = 0.0

    def due(self, early: bool = False) -> float:
        interval = min(max((self._last - _job_start) / 60, self._shortest), self._longest)
        if early:
            interval /= 4
        if self._rests and monotonic() > _alert_until:
            interval = max(interval, self._last_cost / (self._share * CALM_SHARE))
        return max(self._last + interval, self._paid_until + self._usual_cost / self._share)

    def run(self) -> None:
        before = thread_time()
        try:
            self._work()
        finally:
            now, cpu = monotonic(), process_time()
            # The share is of the time that the process works, so each turn weighs more in one that often waits.
            busy = min(max((cpu - self._last_cpu) / max(now - self._last, 1e-6), LEAST_BUSY), 1.0)
            self._last, self._last_cpu = now, cpu
            cost = thread_time() - before
            brief = BRIEF_SECONDS if self._rests or now < _alert_until else 0.0
            cost += max(cost - brief, 0.0) * (1 / busy - 1)
            self._usual_cost, self._last_cost = min(cost, self._last_cost), cost
            # Time that was not used may be saved up, but not for ever.
            self._paid_until = max(self._paid_until, self._last - self._longest) + cost / self._share


def alert() -> None:
    """Something has grown: the census gets its whole budget for a while."""
    global _alert_until
    now = monotonic()
    _alert_until = now + max(3.0, (now - _job_start) / 20)


def _send_heap_stats() -> None:
    global _highest_use
    stats = native.heap_stats()
    if stats is None:
        return
    allocator, used, free, arenas = stats
    facts.send("heap_stats", {"allocator": allocator, "used": used, "free": free, "arenas": arenas})
    if used + arenas > _highest_use + NEW_HIGH_BYTES:
        _highest_use = used + arenas
        alert()


_job_start = monotonic()  # a forked worker inherits it, and so is no more talkative than its parent
_alert_until = 0.0
_highest_use = 0
_collector_paused = False
_turn = allocate_lock()
due = float("inf")
tasks = [Task(_send_heap_stats, share=0.001, shortest=0.1, longest=60.0, rests=False)]
chores: list[Callable[[], None]] = []  # too cheap to pace


def begin() -> None:
    """At the start of a process, in its main thread."""
    global _turn, _highest_use
    _turn, _highest_use = allocate_lock(), 0
    _resume_collector()  # another thread may have been visiting at the fork
    alert()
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
            _pause_collector()
            for chore in chores:
                chore()
            for task in tasks:
                if monotonic() >= task.due(early):
                    task.run()
        finally:
            _resume_collector()
            if due != float("inf"):
                _schedule()


_visit_early = guarded(lambda: visit(early=True))


def _pause_collector() -> None:
    """A collection would run the job's finalizers, for as long as it likes, in the agent's turn."""
    global _collector_paused
    _collector_paused = gc.isenabled()
    gc.disable()


def _resume_collector() -> None:
    global _collector_paused
    if _collector_paused:
        gc.enable()
    _collector_paused = False


def _schedule() -> None:
    global due
    due = min(task.due() for task in tasks)
    native.visit_after(max(due - monotonic(), 0.0))
