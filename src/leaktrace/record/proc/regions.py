"""What a process has mapped, line by line of its `maps`."""

from __future__ import annotations

import os
from typing import NamedTuple

from leaktrace.record.proc.files import PROC, read


class Region(NamedTuple):
    start: int
    end: int
    is_code: bool
    is_shared: bool
    offset: int  # in its file
    identity: tuple[int, int]  # device and inode
    path: str


def regions(pid: int, proc: str = PROC) -> list[Region]:
    """Those that have a file. None at all if the process has gone, or may not be read."""
    found = []
    for line in read(f"{proc}/{pid}/maps").splitlines():
        span, rights, offset, device, inode, *path = line.split(None, 5)
        if path and path[0].startswith(b"/"):
            start, end = (int(address, 16) for address in span.split(b"-"))
            identity = os.makedev(*(int(number, 16) for number in device.split(b":"))), int(inode)
            found.append(
                Region(start, end, b"x" in rights, b"s" in rights, int(offset, 16), identity, os.fsdecode(path[0]))
            )
    return found
