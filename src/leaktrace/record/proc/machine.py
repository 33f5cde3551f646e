"""The limits that a job runs under, the use that counts against each, and the kernel's out-of-memory kills."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Callable

from leaktrace.record.budget import Budget
from leaktrace.record.proc.cgroup import Cgroup, find_cgroup
from leaktrace.record.proc.files import field, read, read_number, total
from leaktrace.record.proc.processes import read_stat
from leaktrace.record.proc.rlimits import count_tasks, task_limit

LIMITS_INTERVAL = 1.0  # seconds
# Counting a user's tasks looks at every process of the machine.
COUNTING_BURST_SECONDS, COUNTING_SHARE_OF_A_CORE = 0.1, 0.001
STRICT_OVERCOMMIT = 2  # the only value of vm.overcommit_memory under which CommitLimit is enforced


class Machine:
    def __init__(self, emit: Callable[..., object], proc: str) -> None:
        self._emit, self._proc = emit, proc
        self.limits: dict[str, int | None] = {}
        self._limits_due = float("-inf")
        self._membership = b""
        self._cgroup: Cgroup | None = None
        self._pids: Cgroup | None = None
        self._counting_time = Budget(COUNTING_BURST_SECONDS, COUNTING_SHARE_OF_A_CORE)
        self._is_strict = False
        self._kills: int | None = None
        self._shm: int | None = None
        self._use: dict[str, int] = {}
        self._enter(read(f"{proc}/self/cgroup"))  # the job began where the collector did

    def read(self, pid: int, now: float) -> dict[str, int]:
        self._note_kills()
        self._follow(pid)
        if now >= self._limits_due:
            self._limits_due = now + LIMITS_INTERVAL
            self._set_limit("cgroup", self._cgroup.limit() if self._cgroup else None)
            self._set_limit("maps", read_number(f"{self._proc}/sys/vm/max_map_count"))
            self._set_limit("pids", self._pids.limit() if self._pids else None)
            self._is_strict = read_number(f"{self._proc}/sys/vm/overcommit_memory") == STRICT_OVERCOMMIT
            self._read_users_tasks(pid, now)
        for name, group in (("cgroup", self._cgroup), ("pids", self._pids if self.limits.get("pids") else None)):
            if group and (use := group.use()) is not None:
                self._use[name] = use
        self._read_host()
        self._read_shm(pid)
        return dict(self._use)

    def room(self) -> float:
        """How much more memory the job can take, as of now, before the kernel kills for it."""
        meminfo = read(f"{self._proc}/meminfo")
        rooms = [_available(meminfo) if meminfo else math.inf]
        if self._cgroup and (limit := self.limits.get("cgroup")) and (use := self._cgroup.use()) is not None:
            rooms.append(limit - use)
        return min(rooms)

    def shm_folder(self) -> str:
        return "/dev/shm" if self._shm is None else f"/proc/self/fd/{self._shm}"

    def _follow(self, pid: int) -> None:
        membership = read(f"{self._proc}/{pid}/cgroup")
        if membership and membership != self._membership:
            # Version 1 shows a process that is exiting as a member of the root.
            stat = read_stat(pid, self._proc)
            if stat and not stat.exiting:
                self._enter(membership)

    def _enter(self, membership: bytes) -> None:
        self._membership = membership
        mountinfo = read(f"{self._proc}/self/mountinfo")
        self._cgroup, self._pids = (find_cgroup(name, membership, mountinfo) for name in ("memory", "pids"))
        self._kills = self._count_kills()[1]
        self._limits_due = float("-inf")

    def _count_kills(self) -> tuple[str, int | None]:
        # The group's own count is the better evidence: the host's also rises for other people's jobs.
        kills = self._cgroup.kills() if self._cgroup else None
        if kills is not None:
            return "cgroup" if self.limits.get("cgroup") else "host", kills
        return "host", None if self._cgroup else field(read(f"{self._proc}/vmstat"), b"oom_kill")

    def _note_kills(self) -> None:
        source, kills = self._count_kills()
        if kills is not None and self._kills is not None and kills > self._kills:
            self._emit("oom_kill", source=source, kills=kills - self._kills)
        self._kills = kills

    def _read_host(self) -> None:
        meminfo = read(f"{self._proc}/meminfo")
        if size := field(meminfo, b"MemTotal:"):
            self._set_limit("host", size)
            self._use["host"] = max(0, size - _available(meminfo))
        self._set_limit("commit", field(meminfo, b"CommitLimit:") if self._is_strict else None)
        if self.limits.get("commit"):
            self._use["commit"] = total(meminfo, b"Committed_AS:")

    def _read_users_tasks(self, pid: int, now: float) -> None:
        if found := task_limit(pid, self._proc):
            user, limit = found
            self._set_limit("nproc", limit)
            if self._counting_time.left(now) > 0:
                began = time.thread_time()
                self._use["nproc"] = count_tasks(user, self._proc)
                self._counting_time.spend(time.thread_time() - began)

    def _read_shm(self, pid: int) -> None:
        # It stays open, since a mount of the job's own matters most just after the job has died of it.
        for path in [f"{self._proc}/{pid}/root/dev/shm", *(["/dev/shm"] if self._shm is None else [])]:
            with contextlib.suppress(OSError):
                before, self._shm = self._shm, os.open(path, os.O_PATH)
                if before is not None:
                    os.close(before)
                break
        if self._shm is not None:
            with contextlib.suppress(OSError):
                space = os.fstatvfs(self._shm)
                size = space.f_blocks * space.f_frsize
                # A tmpfs without a limit counts nothing. Linux gives its size as 0, and gVisor as 8 EiB.
                self._set_limit("dev-shm", size if 0 < size < 1 << 62 else None)
                if self.limits.get("dev-shm"):
                    self._use["dev-shm"] = (space.f_blocks - space.f_bfree) * space.f_frsize

    def _set_limit(self, name: str, value: int | None) -> None:
        if value != self.limits.get(name):
            self.limits[name] = value
            self._emit("limit", limit=name, value=value)


def _available(meminfo: bytes) -> int:
    available = field(meminfo, b"MemAvailable:")
    if available is None:
        return total(meminfo, b"MemFree:", b"Active(file):", b"Inactive(file):", b"SReclaimable:")
    return available
