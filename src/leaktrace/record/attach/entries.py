"""Enters each Python of a running job, also those that it starts later, and leaves them again."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import partial

from leaktrace.record import proc
from leaktrace.record.attach.door import Doors
from leaktrace.record.attach.obstacles import NotPython, Obstacle, check_enterable, collector_of

SHORTEST_PAUSE, SHARE_OF_A_CORE = 0.1, 0.002  # of the search for new processes
PATIENCE = 5.0  # seconds, before the user is told that a process has not answered
LEAST_SILENCE = 1.0  # the same, when the trace ends sooner
LEAVING_SECONDS = 5.0  # enough for a last search for holders
SILENT = "its main thread has not come back to Python. It is entered if that does"
BUSY = "it has been under a compiler, a profiler or a debugger. It is entered when that ends"

Program = tuple[int, int, tuple[int, int]]  # a pid, when that process started, and its image, which an exec changes


class Entries:
    """`complain` gets a pid, and why that process is watched only from outside."""

    def __init__(self, root: int, variables: Mapping[str, str], complain: Callable[[int, str], None]) -> None:
        self._root, self._variables, self._complain = root, variables, complain
        self._doors = Doors()
        self._seen: set[Program] = set()
        self._tried: set[Program] = set()
        self._asked_at: dict[int, float] = {}
        self._next_search = 0.0
        self._seen = self._find_programs()

    def serve(self, seconds: float) -> None:
        now = time.monotonic()
        if now >= self._next_search:
            began = time.process_time()
            self._enter_newcomers()
            self._next_search = now + max(SHORTEST_PAUSE, (time.process_time() - began) / SHARE_OF_A_CORE)
        for pid in [pid for pid, asked in self._asked_at.items() if now - asked > PATIENCE]:
            self._give_notice(pid)
        self._doors.serve(min(seconds, max(self._next_search - now, 0)))

    def leave(self) -> None:
        """One that does not answer stops recording when the collector closes its ring."""
        for pid in list(self._asked_at):
            self._give_notice(pid)
        self._doors.close_all()
        deadline, told = time.monotonic() + LEAVING_SECONDS, set[int]()
        # One may fork before it has left.
        while entered := [pid for pid, _, _ in self._find_programs() if pid not in told and self._is_entered(pid)]:
            told.update(entered)
            for pid in entered:
                self._doors.open(pid, {}, lambda obstacle: None)
            while self._doors.waiting and time.monotonic() < deadline:
                self._doors.serve(SHORTEST_PAUSE)
                self._close_doors_of_the_gone()
            if time.monotonic() >= deadline:
                break
        self._doors.close_all()

    def _is_entered(self, pid: int) -> bool:
        return any(self._variables["LEAKTRACE_SOCKET"] in region.path for region in proc.regions(pid))

    def _find_programs(self) -> set[Program]:
        """Orphans too, if they were seen before."""
        known = {pid for pid, start, _ in self._seen if (stat := proc.read_stat(pid)) and stat.start == start}
        pids = known or {self._root}
        stats = {pid: proc.read_stat(pid) for pid in pids | proc.descendants(pids).keys()}
        return {(pid, stat.start, stat.image) for pid, stat in stats.items() if stat and not stat.zombie}

    def _enter_newcomers(self) -> None:
        """Those that last from one search to the next. A child of an entered process is born traced."""
        before, self._seen = self._seen, self._find_programs()
        self._tried &= self._seen
        self._close_doors_of_the_gone()
        for program in sorted((self._seen & before) - self._tried):
            self._tried.add(program)
            self._enter(program[0])

    def _enter(self, pid: int) -> None:
        regions = proc.regions(pid)
        if not regions or collector_of(regions):
            return
        try:
            check_enterable(pid)
        except Obstacle as obstacle:
            self._answered(pid, obstacle)
        else:
            self._asked_at[pid] = time.monotonic()
            self._doors.open(pid, self._variables, partial(self._answered, pid))

    def _answered(self, pid: int, obstacle: Obstacle | None) -> None:
        self._asked_at.pop(pid, None)
        # A shell or a tool beside the job's Pythons is no news.
        if obstacle and _is_running(pid) and not (isinstance(obstacle, NotPython) and len(self._seen) > 1):
            self._complain(pid, str(obstacle))

    def _give_notice(self, pid: int) -> None:
        if time.monotonic() - self._asked_at.pop(pid) > LEAST_SILENCE and pid in self._doors.waiting:
            self._complain(pid, BUSY if self._doors.waiting[pid].is_busy else SILENT)

    def _close_doors_of_the_gone(self) -> None:
        for pid in [pid for pid in self._doors.waiting if not _is_running(pid)]:
            self._doors.close(pid)


def _is_running(pid: int) -> bool:
    stat = proc.read_stat(pid)
    return stat is not None and not stat.zombie and not stat.exiting
