"""One process's memory: the counters, which are cheap, and its share of its pages, for which the kernel walks them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from leaktrace.record.proc.files import PROC, field, read, total

MAPPING = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) (\S{4}) \S+ \S+ \d+ *(.*)\n((?:[A-Z].*\n)*)", re.MULTILINE)
COUNTER = re.compile(rb"\n(Vm(?:RSS|HWM|Lck|Swap)|Rss\w+):\s+(\d+) kB")
SHARED_MEMORY = (b"/dev/shm/", b"/run/shm/", b"/memfd:", b"/SYSV", b"/dev/zero", b"[anon_shmem:")


class Counters(NamedTuple):
    """Resident bytes that the process maps, whoever else maps them too."""

    anonymous: int
    shared: int | None  # before Linux 4.5 it is counted in `file`
    file: int
    locked: int
    swapped: int
    highest: int = 0  # of all kinds together, since it started
    fallen: int = 0  # from that


class Shares(NamedTuple):
    """Each page divided among the processes that map it."""

    anonymous: int = 0
    shared: int = 0
    private: int = 0
    private_anonymous: int = 0  # at least this much
    maps: int = 0
    undivided: int | None = None  # the anonymous pages that the same walk met


def read_counters(pid: int, page_size: int, proc: str = PROC) -> Counters | None:
    """None if the process is gone or has released its memory."""
    status = read(f"{proc}/{pid}/status")
    sizes = {name: int(size) << 10 for name, size in COUNTER.findall(status)}
    if b"VmRSS" not in sizes:
        return None
    highest = sizes.get(b"VmHWM", 0)
    rest = sizes.get(b"VmLck", 0), sizes.get(b"VmSwap", 0), highest, max(highest - sizes[b"VmRSS"], 0)
    if b"RssAnon" in sizes:
        return Counters(sizes[b"RssAnon"], sizes.get(b"RssShmem", 0), sizes.get(b"RssFile", 0), *rest)
    pages = read(f"{proc}/{pid}/statm").split()
    if len(pages) < 3:
        return None
    resident, file = int(pages[1]) * page_size, int(pages[2]) * page_size
    return Counters(resident - file, None, file, *rest)


def tells_pages_apart(proc: str = PROC) -> bool:
    """Every process maps files. gVisor counts none, and its smaps gives each process the whole of every page."""
    return read(f"{proc}/self/statm").split()[2:3] != [b"0"]


def has_split_rollup(proc: str = PROC) -> bool:
    """smaps_rollup came in Linux 4.14, and its split by kind of page in 5.3."""
    return b"Pss_Anon:" in read(f"{proc}/self/smaps_rollup")


def shares_from_rollup(pid: int, proc: str = PROC) -> Shares | None:
    rollup = read(f"{proc}/{pid}/smaps_rollup")
    maps = read(f"{proc}/{pid}/maps").count(b"\n")
    if not rollup or not maps:
        return None
    shared, private = total(rollup, b"Pss_Shmem:"), total(rollup, b"Private_Dirty:")
    private_anonymous = max(0, private + total(rollup, b"Private_Clean:") - shared - total(rollup, b"Pss_File:"))
    return Shares(total(rollup, b"Pss_Anon:"), shared, private, private_anonymous, maps, field(rollup, b"Anonymous:"))


def shares_from_smaps(pid: int, proc: str = PROC) -> Shares | None:
    anonymous = shared = private = private_anonymous = maps = undivided = 0
    for _, _, permissions, name, fields in smaps(pid, proc):
        maps += 1
        resident = field(fields, b"Rss:")
        if not resident:
            continue
        share, own = total(fields, b"Pss:"), total(fields, b"Anonymous:")
        dirty = total(fields, b"Private_Dirty:")
        private, private_anonymous = private + dirty, private_anonymous + min(dirty, own)
        # A private mapping of a file holds both kinds of page, and only their joint share is given.
        anonymous += share * own // resident
        undivided += own
        if _is_shared_memory(permissions, name):
            shared += share
    return Shares(anonymous, shared, private, private_anonymous, maps, undivided) if maps else None


def mapped_from_smaps(pid: int, proc: str = PROC) -> dict[str, int] | None:
    """The resources that need no knowledge of who else maps a page."""
    anonymous = file = locked = maps = 0
    for _, _, permissions, name, fields in smaps(pid, proc):
        maps += 1
        if resident := field(fields, b"Rss:"):
            own = total(fields, b"Anonymous:")
            anonymous += own
            file += 0 if _is_shared_memory(permissions, name) else resident - own
            locked += total(fields, b"Locked:")
    return {"anonymous-rss": anonymous, "file-backed": file, "locked": locked, "maps": maps} if maps else None


def _is_shared_memory(permissions: bytes, name: bytes) -> bool:
    return permissions.endswith(b"s") and name.startswith(SHARED_MEMORY)


def smaps(pid: int, proc: str) -> Iterator[tuple[bytes, ...]]:
    """The start, end, permissions, name and fields of each mapping."""
    return (match.groups() for match in MAPPING.finditer(read(f"{proc}/{pid}/smaps")))
