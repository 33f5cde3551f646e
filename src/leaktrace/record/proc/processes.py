"""Who a process is, who its children are, and what it has open."""

from __future__ import annotations

import fcntl
import os
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from leaktrace.record.proc.files import PROC, list_numbers, read

PF_EXITING = 0x4
PF_FORKNOEXEC = 0x40
PIDFD_GET_INFO, PIDFD_INFO_EXIT = 0xC040FF0B, 8
PIDFD_INFO = struct.Struct("Q52xi")  # which fields are wanted or given, and the status


class Stat(NamedTuple):
    ppid: int
    state: str  # of the main thread, which is "Z" after a pthread_exit though the others run: see `zombie`
    start: int  # clock ticks since boot; with the pid, it names one process for good
    threads: int
    exit: int | None  # a zombie's status, negative for a signal, if the kernel tells it
    image: tuple[int, int]  # changes at exec; (0, 0) while it exits, or if the kernel does not tell
    forked: bool  # it has not called exec since its fork
    exiting: bool

    @property
    def zombie(self) -> bool:
        return self.state in "ZX" and self.threads <= 1


def read_stat(pid: int, proc: str = PROC) -> Stat | None:
    # The name in brackets may itself hold brackets and spaces. proc(5) numbers the field after it 3.
    fields = [b"", b"", b"", *read(f"{proc}/{pid}/stat").rpartition(b")")[2].split()]
    if len(fields) <= 52:
        return None
    flags, code, stack = int(fields[9]), int(fields[26]), int(fields[28])
    stat = Stat(
        ppid=int(fields[4]),
        state=fields[3].decode(),
        start=int(fields[22]),
        threads=int(fields[20]),
        exit=None,
        image=(code, stack) if stack else (0, 0),
        forked=bool(flags & PF_FORKNOEXEC),
        exiting=bool(flags & PF_EXITING),
    )
    # Linux marks every zombie as exiting. gVisor gives zeros for the flags, the addresses and the exit code.
    if not stat.zombie or not stat.exiting:
        return stat
    status = int(fields[52])
    return stat._replace(exit=-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def read_command(pid: int, proc: str = PROC) -> list[str]:
    """Its arguments; only its name if it is a zombie; nothing if it is gone."""
    text = read(f"{proc}/{pid}/cmdline").rstrip(b"\0") or read(f"{proc}/{pid}/comm").rstrip(b"\n")
    return [os.fsdecode(word) for word in text.split(b"\0")] if text else []


def read_environment(pid: int, proc: str = PROC) -> dict[str, str]:
    """As its program began."""
    return dict(os.fsdecode(entry).partition("=")[::2] for entry in read(f"{proc}/{pid}/environ").split(b"\0") if entry)


def status_through(pidfd: int) -> int | None:
    """How another's child ended, once that has reaped it. Linux tells from 6.15."""
    info = bytearray(PIDFD_INFO.pack(PIDFD_INFO_EXIT, 0))
    try:
        fcntl.ioctl(pidfd, PIDFD_GET_INFO, info)
    except OSError:
        return None
    told, status = PIDFD_INFO.unpack(info)
    return os.waitstatus_to_exitcode(status) if told & PIDFD_INFO_EXIT else None


def lacks_ring(pid: int, proc: str = PROC) -> bool:
    """False too if its mappings cannot be read."""
    maps = read(f"{proc}/{pid}/maps")
    return bool(maps) and b"memfd:leaktrace" not in maps


def children(pid: int, proc: str = PROC) -> list[int]:
    return _child_finder(proc)(pid)


def descendants(pids: Iterable[int], proc: str = PROC) -> dict[int, int]:
    """The parent of every process below `pids`, zombies too. Parents come before their children."""
    find = _child_finder(proc)
    parents: dict[int, int] = {}
    queue = list(pids)
    seen = set(queue)
    for parent in queue:
        for child in find(parent):
            parents[child] = parent
            if child not in seen:
                seen.add(child)
                queue.append(child)
    return parents


def open_descriptors(pid: int, proc: str = PROC) -> set[int] | None:
    numbers = list_numbers(f"{proc}/{pid}/fd")
    return None if numbers is None else set(numbers)


def _child_finder(proc: str) -> Callable[[int], list[int]]:
    def from_children_files(pid: int) -> list[int]:
        threads = list_numbers(f"{proc}/{pid}/task") or []
        return [int(child) for thread in threads for child in read(f"{proc}/{pid}/task/{thread}/children").split()]

    if os.path.exists(f"{proc}/thread-self/children"):
        return from_children_files
    # Built without CONFIG_PROC_CHILDREN, so ask every process for its parent, once.
    by_parent = defaultdict(list)
    for pid in list_numbers(proc) or []:
        if stat := read_stat(pid, proc):
            by_parent[stat.ppid].append(pid)
    return by_parent.__getitem__
