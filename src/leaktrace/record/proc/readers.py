"""Reads the memory of the job's processes: what is cheap at every tick, and what is slow in scans."""

from __future__ import annotations

from collections.abc import Callable

from leaktrace.record.proc import memory, processes
from leaktrace.record.proc.estimates import Estimate, Estimates
from leaktrace.record.proc.memory import Counters, Shares
from leaktrace.record.proc.pacing import Pacer

CHANGE_BYTES = 1 << 20
# What a job can take while one process is scanned, at 2 GiB a second: the scan may wait 15 ms for a core, and takes
# about as long for each GiB.
LEAST_ROOM, ROOM_PER_BYTE = 32 << 20, 0.03


class ShareReader:
    def __init__(self, proc: str, page_size: int, cost_clock: Callable[[], float], room: Callable[[], float]) -> None:
        self._proc, self._page_size, self._cost_clock, self._room = proc, page_size, cost_clock, room
        self._read_shares = memory.shares_from_rollup if memory.has_split_rollup(proc) else memory.shares_from_smaps
        self._pacer = Pacer()
        self._estimates = Estimates()
        self._ring_bytes: dict[int, int] = {}

    def read(self, pid: int, now: float, ring_bytes: int) -> dict[str, int] | None:
        if self._pacer.advance(now):
            for estimate in self._estimates.by_pid.values():
                if self._pacer.is_due(estimate.scan):
                    if not self._has_room_to_scan(estimate.counters):
                        break
                    self._scan(estimate)
        self._ring_bytes[pid] = ring_bytes
        counters = self._counters(pid)
        if counters is None:
            return None
        if self._has_left_its_fork(pid, counters):
            self._estimates.remove(pid)
        estimate = self._estimates.by_pid.get(pid) or self._begin(pid, counters)
        estimate.carry_forward(counters)
        self._estimates.update(estimate)
        shares = estimate.shares
        return {
            **self._estimates.shares_of(estimate),
            **({} if counters.shared is None else {"shared-rss": counters.shared}),
            "anonymous-rss": counters.anonymous,
            "highest-rss": counters.highest,
            "fallen-rss": counters.fallen,
            "private": shares.private,
            "file-backed": max(0, counters.file - shares.shared) if counters.shared is None else counters.file,
            "locked": counters.locked,
            "swapped": counters.swapped,
            "maps": shares.maps,
        }

    def take_moved(self) -> dict[int, dict[str, int]]:
        return self._estimates.take_moved()

    def forget(self, pid: int) -> None:
        self._ring_bytes.pop(pid, None)
        self._estimates.remove(pid)

    def _counters(self, pid: int) -> Counters | None:
        counters = memory.read_counters(pid, self._page_size, self._proc)
        if counters is None or counters.shared is None:
            return counters
        return counters._replace(shared=max(0, counters.shared - self._ring_bytes.get(pid, 0)))

    def _has_room_to_scan(self, counters: Counters) -> bool:
        """A scan keeps the process's pages until it is over. Were the kernel to kill the process meanwhile, it would
        gain nothing by that, and kill another."""
        return self._room() >= LEAST_ROOM + ROOM_PER_BYTE * (counters.anonymous + (counters.shared or 0))

    def _scan(self, estimate: Estimate) -> None:
        began = self._cost_clock()
        shares, counters = self._read_shares(estimate.pid, self._proc), self._counters(estimate.pid)
        if shares and counters:
            estimate.carry_forward(counters)
            # The collector maps the ring too, so half of it is in the process's share.
            shares = shares._replace(shared=max(0, shares.shared - self._ring_bytes.get(estimate.pid, 0) // 2))
            expected, estimate.shares = estimate.shares, shares
            estimate.carry_forward(counters)
            shares = estimate.shares
            if max(abs(shares.anonymous - expected.anonymous), abs(shares.shared - expected.shared)) >= CHANGE_BYTES:
                self._pacer.note_change()
        elif estimate.forked:
            # It has just gone, and this scan gives the others its part of what they shared.
            estimate.shares = estimate.shares._replace(anonymous=estimate.shares.private_anonymous, shared=0)
        self._estimates.update(estimate)
        estimate.scan = self._pacer.scan
        self._pacer.spend(self._cost_clock() - began)

    def _begin(self, pid: int, counters: Counters) -> Estimate:
        stat = processes.read_stat(pid, self._proc)
        if stat and stat.forked:
            # Until the next scan, the pages that it was born with are still counted in its parent.
            parent = self._estimates.by_pid.get(stat.ppid)
            shares = Shares(maps=parent.shares.maps if parent else 0)
        else:
            parent, shares = None, Shares(counters.anonymous, 0, counters.anonymous, counters.anonymous)
        estimate = Estimate(pid, counters, shares, self._pacer.scan, bool(stat and stat.forked))
        self._estimates.add(estimate, parent)
        self._pacer.note_change()
        return estimate

    def _has_left_its_fork(self, pid: int, counters: Counters) -> bool:
        estimate = self._estimates.by_pid.get(pid)
        if not estimate or not estimate.forked or counters.anonymous >= estimate.counters.anonymous // 2:
            return False
        stat = processes.read_stat(pid, self._proc)
        return stat is not None and not stat.forked


class UnsharedReader:
    """For a kernel that has no counters by kind of page, and calls every page private. It leaves out what it cannot
    know, and a process has no figures before its first scan."""

    def __init__(self, proc: str, cost_clock: Callable[[], float]) -> None:
        self._proc, self._cost_clock = proc, cost_clock
        self._pacer = Pacer()
        self._last: dict[int, tuple[int, dict[str, int]]] = {}  # a scan, and its figures

    def read(self, pid: int, now: float, ring_bytes: int) -> dict[str, int] | None:
        self._pacer.advance(now)
        scan, figures = self._last.setdefault(pid, (self._pacer.scan, {}))
        if not self._pacer.is_due(scan):
            return figures
        began = self._cost_clock()
        fresh = memory.mapped_from_smaps(pid, self._proc)
        self._pacer.spend(self._cost_clock() - began)
        if fresh and abs(fresh["anonymous-rss"] - figures.get("anonymous-rss", 0)) >= CHANGE_BYTES:
            self._pacer.note_change()
        self._last[pid] = self._pacer.scan, fresh or figures
        return fresh

    def take_moved(self) -> dict[int, dict[str, int]]:
        return {}

    def forget(self, pid: int) -> None:
        self._last.pop(pid, None)
