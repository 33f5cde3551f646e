"""The collector's probe: the kernel's view of each process and of the machine, at a bounded cost."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from leaktrace.record.kernel import memory, processes
from leaktrace.record.kernel.files import PROC
from leaktrace.record.kernel.machine import Machine
from leaktrace.record.kernel.memory import Counters, Shares
from leaktrace.record.kernel.pacing import Pacer

NEWS_BYTES = 1 << 20


class Estimate:
    """A process's shares: as last read, and since then moved by the change in its counters."""

    def __init__(self, counters: Counters, shares: Shares, sweep: int, forked: bool) -> None:
        self.counters, self.shares, self.sweep, self.forked = counters, shares, sweep, forked
        self.root = self  # the nearest ancestor that was not forked
        self.forks: set[Estimate] = set()  # those whose root this is

    def carry_forward(self, counters: Counters) -> None:
        before, shares = self.counters, self.shares
        growth = counters.anonymous - before.anonymous
        shared = shares.shared
        if counters.shared is not None and before.shared is not None:
            shared = _clamp(shared + counters.shared - before.shared, counters.shared)
        anonymous = _clamp(shares.anonymous + growth, counters.anonymous)
        self.counters = counters
        self.shares = Shares(anonymous, shared, max(0, shares.private + growth), shares.maps)

    def anonymous(self) -> int:
        """A root answers for every page of its own that no known fork does.

        So the sum holds when a fork has gone since the last sweep, or was too young to be in it.
        """
        if self.forked or any(fork.sweep != self.sweep for fork in self.forks):
            return self.shares.anonymous
        return max(self.shares.anonymous, self.counters.anonymous - sum(fork.borrowed() for fork in self.forks))

    def borrowed(self) -> int:
        """At most this much of its anonymous share is of pages that others map too."""
        return max(0, self.shares.anonymous - max(0, self.shares.private - self.shares.shared))

    def resources(self) -> dict[str, int]:
        counters, shares = self.counters, self.shares
        return {
            "anonymous": self.anonymous(),
            "shared": shares.shared,
            "anonymous-rss": counters.anonymous,
            "private": shares.private,
            "file-backed": max(0, counters.file - shares.shared) if counters.shared is None else counters.file,
            "locked": counters.locked,
            "swapped": counters.swapped,
            "maps": shares.maps,
        }


class KernelProbe:
    """`emit(kind, **fields)` writes a fact. `now` is in seconds, and the same for all calls of one tick."""

    def __init__(
        self,
        emit: Callable[..., object],
        proc: str = PROC,
        page_size: int | None = None,
        cost_clock: Callable[[], float] = time.thread_time,
    ) -> None:
        self._proc, self._cost_clock = proc, cost_clock
        self._page_size = page_size or os.sysconf("SC_PAGE_SIZE")
        self._read_shares = memory.shares_from_rollup if memory.has_split_rollup(proc) else memory.shares_from_smaps
        self._machine = Machine(emit, proc)
        self._pacer = Pacer()
        self._estimates: dict[int, Estimate] = {}

    def read_process(self, pid: int, now: float) -> dict[str, int] | None:
        """Its kernel's-view resources, or None if it has gone or is a zombie."""
        if self._pacer.advance(now):
            self._sweep()
        counters = memory.read_counters(pid, self._page_size, self._proc)
        if counters is None or self._has_left_its_fork(pid, counters):
            self.forget(pid)
        if counters is None:
            return None
        estimate = self._estimates.get(pid) or self._begin(pid, counters)
        estimate.carry_forward(counters)
        return estimate.resources()

    def read_machine(self, pid: int, now: float) -> dict[str, int]:
        """The use of `cgroup`, `host` and `dev-shm` as `pid` sees them, or last saw them. Emits facts."""
        return self._machine.read(pid, now)

    def machine_limit(self, name: str) -> int | None:
        return self._machine.limits.get(name)

    def shm_folder(self) -> str:
        """A path to the job's /dev/shm that outlasts its processes, good until the next `read_machine`."""
        return self._machine.shm_folder()

    def descriptor_limit(self, pid: int) -> int | None:
        return processes.descriptor_limit(pid, self._proc)

    def forget(self, pid: int) -> None:
        """For a process that has ended or called exec."""
        if gone := self._estimates.pop(pid, None):
            gone.root.forks.discard(gone)

    def _sweep(self) -> None:
        for pid, estimate in self._estimates.items():
            if self._pacer.is_due(estimate.sweep):
                self._read(pid, estimate)

    def _read(self, pid: int, estimate: Estimate) -> None:
        began = self._cost_clock()
        shares = self._read_shares(pid, self._proc)
        counters = memory.read_counters(pid, self._page_size, self._proc)
        if shares and counters:
            estimate.carry_forward(counters)
            if abs(shares.anonymous - estimate.shares.anonymous) >= NEWS_BYTES:
                self._pacer.note_news()
            estimate.shares = shares
        estimate.sweep = self._pacer.sweep
        self._pacer.spend(self._cost_clock() - began)

    def _begin(self, pid: int, counters: Counters) -> Estimate:
        stat = processes.read_stat(pid, self._proc)
        if stat and stat.forked:
            # Until the next sweep, the pages that it was born with are still counted in its root.
            parent = self._estimates.get(stat.ppid)
            estimate = Estimate(counters, Shares(0, 0, 0, parent.shares.maps if parent else 0), self._pacer.sweep, True)
            if parent:
                estimate.root = parent.root
                estimate.root.forks.add(estimate)
        else:
            shares = Shares(counters.anonymous, counters.shared or 0, counters.anonymous, 0)
            estimate = Estimate(counters, shares, self._pacer.sweep, False)
        self._estimates[pid] = estimate
        self._pacer.note_news()
        return estimate

    def _has_left_its_fork(self, pid: int, counters: Counters) -> bool:
        estimate = self._estimates.get(pid)
        if not estimate or not estimate.forked or counters.anonymous >= estimate.counters.anonymous // 2:
            return False
        stat = processes.read_stat(pid, self._proc)
        return stat is not None and not stat.forked


def _clamp(value: int, most: int) -> int:
    return max(0, min(value, most))
