"""The collector's probe: the kernel's view of each process and of the machine, at a bounded cost."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from leaktrace.record.proc import memory
from leaktrace.record.proc.files import PROC
from leaktrace.record.proc.machine import Machine
from leaktrace.record.proc.readers import ShareReader, UnsharedReader

SANDBOXED = (
    "This kernel, like gVisor's, does not say which pages processes share. The job's resident memory and copy-on-write "
    "are unknown, and segments count at their full sizes. Allocations are traced as usual."
)


class KernelProbe:
    """`emit(kind, **fields)` writes a fact. `now` is in seconds, and the same for all calls of one tick."""

    def __init__(
        self,
        emit: Callable[..., object],
        proc: str = PROC,
        page_size: int | None = None,
        cost_clock: Callable[[], float] = time.thread_time,
    ) -> None:
        self._machine = Machine(emit, proc)
        has_shares = memory.tells_pages_apart(proc)
        emit("kernel", shares=has_shares)
        self._reader: ShareReader | UnsharedReader
        if has_shares:
            self._reader = ShareReader(proc, page_size or os.sysconf("SC_PAGE_SIZE"), cost_clock, self._machine.room)
        else:
            self._reader = UnsharedReader(proc, cost_clock)
            emit("notice", notice="sandboxed kernel", message=SANDBOXED)

    def read_process(self, pid: int, now: float, ring_bytes: int = 0) -> dict[str, int] | None:
        """Those of its kernel's-view resources that can be known, less its ring. None if it has gone or is a zombie.

        Three figures, where they are given, are no resources. `shared-rss` is the shared memory that the process maps,
        undivided; `highest-rss` is the most that it has had resident, and `fallen-rss` how far it is below that.
        """
        return self._reader.read(pid, now, ring_bytes)

    def take_moved(self) -> dict[int, dict[str, int]]:
        """By pid, the shares that have moved since the last call. A reading or an end moves those of others too."""
        return self._reader.take_moved()

    def forget(self, pid: int) -> None:
        """For a process that has ended or called exec."""
        self._reader.forget(pid)

    def read_machine(self, pid: int, now: float) -> dict[str, int]:
        """The use of the limits that processes share, as `pid` sees them or last saw them. Emits facts."""
        return self._machine.read(pid, now)

    def machine_limit(self, name: str) -> int | None:
        return self._machine.limits.get(name)

    def shm_folder(self) -> str:
        """A path to the job's /dev/shm that outlasts its processes, good until the next `read_machine`."""
        return self._machine.shm_folder()
