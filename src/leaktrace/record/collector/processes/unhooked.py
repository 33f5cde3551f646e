"""The shared memory of a process that no hook has watched, as /proc shows it."""

from __future__ import annotations

import os
from typing import Any

from leaktrace.record.collector.processes.process import Process
from leaktrace.record.collector.processes.segment_sizes import FOLDER
from leaktrace.record.collector.processes.segments import FileStatus, Segments
from leaktrace.record.collector.stacks.stack_tree import INHERITED, UNATTRIBUTED
from leaktrace.record.proc import Region

DELETED = " (deleted)"
# The kernel names a shared anonymous mapping after /dev/zero.
SEGMENTS = (f"{FOLDER}/", "/memfd:", "/dev/zero", "/SYSV")
RING = "/memfd:leaktrace"
FIRST_CHECKS = 2  # as for descriptors


class UnhookedSegments:
    def __init__(self, segments: Segments, kernel: Any) -> None:
        self._segments, self._kernel = segments, kernel

    def read(self, process: Process) -> None:
        """After its descriptors have been checked. What the first readings find is older than the trace."""
        for number in list(process.descriptors.open_at):
            self._read_descriptor(process, number)
        known = process.mappings.shared.by_start
        regions = self._kernel.regions(process.pid)
        found = {one.start: one for one in regions if one.is_shared and _is_segment(one.path)}
        for mapping in list(known.values()) if regions else ():
            now = found.get(mapping.start)
            if not (now and mapping.segment and (now.end, now.identity) == (mapping.end, mapping.segment.identity)):
                process.mappings.unmap(mapping.start, mapping.end - mapping.start)
        stack = UNATTRIBUTED if process.polls > FIRST_CHECKS else INHERITED
        for start in found.keys() - known.keys():
            self._add(process, found[start], stack)

    def _read_descriptor(self, process: Process, number: int) -> None:
        link = f"/proc/{process.pid}/fd/{number}"
        try:
            target = os.readlink(link)
            if target.startswith(SEGMENTS[:2]) and _is_segment(target):
                process.descriptors.describe(number, _status_of(link), _name_of(target))
            elif number in process.descriptors.shared:  # the number has been used again
                process.descriptors.open(number, -1, UNATTRIBUTED, 0)
        except OSError:
            return

    def _add(self, process: Process, region: Region, stack: int) -> None:
        size = region.end - region.start
        status: FileStatus = (region.identity, 0, region.offset + size, 0)
        if name := _name_of(region.path):
            try:
                status = _status_of(f"/proc/{process.pid}/root{region.path}")
            except OSError:
                return
            self._segments.file(status, name, process, stack)
        elif known := self._segments.with_identity(region.identity):
            status = (region.identity, known.allocated, max(known.size, status[2]), 0)
        process.mappings.map(region.start, size, "file", stack, 0, status, region.offset)


def _is_segment(path: str) -> bool:
    is_in_a_folder = path.startswith(FOLDER) and os.path.dirname(path) != FOLDER
    return path.startswith(SEGMENTS) and not path.startswith(RING) and not is_in_a_folder


def _name_of(path: str) -> str:
    return "" if path.endswith(DELETED) else os.path.basename(path)


def _status_of(path: str) -> FileStatus:
    found = os.stat(path)
    return (found.st_dev, found.st_ino), found.st_blocks * 512, found.st_size, found.st_nlink
