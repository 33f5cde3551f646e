"""One process's anonymous and shared mappings, through partial unmaps and moves."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.processes.segments import FileStatus, Hold, Segment, Segments

if TYPE_CHECKING:
    from leaktrace.record.collector.processes.process import Process

ADDRESSES = 1 << 60


class Mapping(NamedTuple):
    start: int
    end: int
    stack: int
    label: int
    segment: Segment | None  # None if it is private
    offset: int  # of `start` in the segment

    def from_address(self, address: int) -> Mapping:
        return self._replace(start=address, offset=self.offset + address - self.start)


class Ranges:
    """Mappings that do not overlap, in order of address."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self.by_start: dict[int, Mapping] = {}

    def copy(self) -> Ranges:
        copy = Ranges()
        copy._starts, copy.by_start = self._starts.copy(), self.by_start.copy()
        return copy

    def at(self, address: int) -> Mapping | None:
        index = bisect_right(self._starts, address) - 1
        if index >= 0 and address < (mapping := self.by_start[self._starts[index]]).end:
            return mapping
        return None

    def add(self, mapping: Mapping) -> None:
        insort(self._starts, mapping.start)
        self.by_start[mapping.start] = mapping

    def take(self, start: int, end: int) -> list[Mapping]:
        """Removes every mapping that overlaps a range, whole."""
        first, last = bisect_right(self._starts, start), bisect_left(self._starts, end)
        if first and self.by_start[self._starts[first - 1]].end > start:
            first -= 1
        if first >= last or start >= end:
            return []
        taken = [self.by_start.pop(at) for at in self._starts[first:last]]
        del self._starts[first:last]
        return taken


class Mappings:
    def __init__(self, process: Process, output: TraceOutput, segments: Segments) -> None:
        self._process, self._segments = process, segments
        self._account, self._shared_account = output.account("mmap"), output.account("shm")
        # A forked child inherits the shared ones. The private ones stay with its parent, as blocks do.
        self._private, self.shared = Ranges(), Ranges()

    def map(
        self, address: int, size: int, kind: str | None, stack: int, label: int, file: FileStatus, offset: int
    ) -> None:
        replaced = self._cut(address, size)
        process, segment = self._process, None
        if not 0 < size < ADDRESSES:
            kind = None
        if kind == "shared":
            segment, offset = self._segments.anonymous(size, process, stack), 0
        elif kind == "file":
            segment = self._segments.file(file, "", process, stack)
        mapping = Mapping(address, address + size, stack, label, segment, offset)
        if segment:
            self._add(mapping, Hold(stack, label))
            self._segments.recent[segment] = process, mapping
            process.totals.allocated(self._shared_account, segment.openers[process].stack, size)
        elif kind == "private":
            self._add(mapping)
            process.totals.allocated(self._account, stack, size)
        self._release(replaced)

    def unmap(self, address: int, size: int, private_only: bool = False) -> None:
        self._release(self._cut(address, size, private_only))

    def remap(self, old_address: int, old_size: int, address: int, size: int) -> None:
        mapping = self.shared.at(old_address) or self._private.at(old_address)
        removed = self._cut(old_address, old_size) + self._cut(address, size)
        if mapping and 0 < size < ADDRESSES:
            self._add(mapping.from_address(old_address)._replace(start=address, end=address + size))
        self._release(removed)

    def private(self) -> Iterable[Mapping]:
        return self._private.by_start.values()

    def clear(self) -> None:
        """The caller releases the segments."""
        self.unmap(0, 1 << 64, private_only=True)
        self.shared = Ranges()

    def _cut(self, start: int, size: int, private_only: bool = False) -> list[Mapping]:
        """Takes out the mappings that overlap a range and puts back their ends. Returns the shared ones, for the
        caller to release last, so that a segment is never without a holder in between."""
        end = start + size
        private, shared = self._private.take(start, end), [] if private_only else self.shared.take(start, end)
        for mapping in private:
            self._process.totals.add(self._account, mapping.label, mapping.stack, mapping.start - mapping.end, -1)
        for mapping in private + shared:
            if mapping.start < start:
                self._add(mapping._replace(end=start))
            if mapping.end > end:
                self._add(mapping.from_address(end))
        return shared

    def _add(self, mapping: Mapping, hold: Hold | None = None) -> None:
        if mapping.segment:
            self.shared.add(mapping)
            self._segments.hold(mapping.segment, self._process, hold)
        else:
            self._private.add(mapping)
            self._process.totals.add(self._account, mapping.label, mapping.stack, mapping.end - mapping.start, 1)

    def _release(self, shared: list[Mapping]) -> None:
        for mapping in shared:
            if mapping.segment:
                self._segments.release(mapping.segment, self._process)
