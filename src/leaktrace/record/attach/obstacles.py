"""What can be told from /proc alone of whether a process may be watched, and entered."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from leaktrace.errors import LeaktraceError
from leaktrace.record import proc
from leaktrace.record.launcher.environment import SHIM_NAME, own_shims
from leaktrace.record.proc.files import field, read

RING = re.compile(r"/memfd:leaktrace:(\S+)")
YAMA = "/proc/sys/kernel/yama/ptrace_scope"
NEEDED_DESCRIPTORS = 4  # for a moment: the door, the collector's socket, the ring and a file
NAMESPACES = ("pid", "net", "mnt", "user")


class Obstacle(Exception):
    """Why a process cannot be entered, as the end of a sentence about it, and what would allow that."""


class NotPython(Obstacle):
    pass


def check_watchable(pid: int) -> None:
    stat, status = proc.read_stat(pid), read(f"/proc/{pid}/status")
    if stat is None:
        raise LeaktraceError(f"there is no process {pid}: it has ended, or is on another machine or in a container")
    if stat.zombie:
        raise LeaktraceError(f"process {pid} has ended")
    if (owner := field(status, b"Tgid:")) != pid:
        raise LeaktraceError(f"{pid} is a thread. Its process is {owner}")
    if pid == os.getpid():
        raise LeaktraceError(f"process {pid} is this leaktrace itself")
    if not proc.regions(pid):
        user = field(status, b"Uid:")
        whose = "cannot be read" if user == os.geteuid() else f"belongs to another user (uid {user})"
        raise LeaktraceError(f"process {pid} {whose}, so its memory is hidden. Attach as its owner, or as root")
    for member in (pid, *proc.descendants([pid])):
        if collector_of(proc.regions(member)):
            raise LeaktraceError(f"process {member} is already traced. `leaktrace live FILE` follows its trace")


def collector_of(regions: Iterable[proc.Region]) -> str | None:
    """The name of the socket of the collector that a process records for, if that still runs."""
    names = [found[1] for region in regions if (found := RING.match(region.path))]
    listening = read("/proc/net/unix") if names else b""
    return next((name for name in names if f"@{name}\n".encode() in listening), None)


def check_enterable(pid: int) -> None:
    status = read(f"/proc/{pid}/status")
    if (user := _effective_user(status)) not in (None, os.geteuid()):
        raise Obstacle(f"it belongs to another user. Attach as that user: sudo -u '#{user}' leaktrace attach ...")
    for kind in NAMESPACES:
        if _link(f"/proc/{pid}/ns/{kind}") != _link(f"/proc/self/ns/{kind}") and (kind != "mnt" or not _sees_us(pid)):
            raise Obstacle("it is in another container or namespace. Run leaktrace attach inside that")
    if tracer := field(status, b"TracerPid:"):
        raise Obstacle(f"a debugger or tracer (pid {tracer}) holds it. Attach when that has let go")
    if re.search(rb"^State:\s+T", status, re.M):
        raise Obstacle("it is stopped. Let it continue, and attach again")
    most = proc.process_limits(pid).get("fd")
    if most and len(proc.open_descriptors(pid) or ()) + NEEDED_DESCRIPTORS > most:
        raise Obstacle(f"it has no descriptors to spare. Give it some: prlimit --pid {pid} --nofile={2 * most}")
    if re.search(rb"^x86_Thread_features:.*shstk", status, re.M):
        raise Obstacle("it has a shadow stack. Start the job under leaktrace")


def shim_for(regions: Iterable[proc.Region]) -> str:
    """The path of the one that the process has, or else of the one to give it."""
    own = [os.path.realpath(path) for path in own_shims()]
    loaded = next((region.path for region in regions if f"/{SHIM_NAME}" in region.path), own[0])
    if loaded not in own:
        raise Obstacle(f"another install of leaktrace has been in it ({loaded}). Attach with that one")
    return loaded


def refusal() -> Obstacle:
    """For EPERM or EACCES."""
    scope = read(YAMA).strip()
    if scope in (b"1", b"2"):
        return Obstacle("the kernel allows no ptrace. As root: sysctl kernel.yama.ptrace_scope=0")
    if scope == b"3":
        return Obstacle("the kernel allows no ptrace until it is restarted. Start the job under leaktrace")
    return Obstacle("ptrace is not allowed. A container needs --cap-add SYS_PTRACE")


def _effective_user(status: bytes) -> int | None:
    found = re.search(rb"^Uid:\s+\d+\s+(\d+)", status, re.M)
    return int(found[1]) if found else None


def _link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def _sees_us(pid: int) -> bool:
    shim = os.path.realpath(own_shims()[0])
    theirs = f"/proc/{pid}/root{shim}"
    return os.path.exists(theirs) and os.path.samefile(shim, theirs)
