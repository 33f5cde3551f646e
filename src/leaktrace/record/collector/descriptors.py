"""One process's descriptors, as the hooks report them and /proc corrects them."""

from __future__ import annotations

import os
from collections import Counter
from typing import TYPE_CHECKING

from leaktrace.record.collector.journal import Journal
from leaktrace.record.collector.segments import FileStatus, Hold, Segment, Segments
from leaktrace.record.collector.stack_tree import INHERITED, UNATTRIBUTED

if TYPE_CHECKING:
    from leaktrace.record.collector.process import Process

EXAMPLES_PER_STACK = 5
MOST_EXAMPLES = 5000


class Descriptors:
    def __init__(self, process: Process, journal: Journal, segments: Segments) -> None:
        self._process, self._segments = process, segments
        self._add, self._account = process.book.add, journal.account("fd")
        self.open_at: dict[int, tuple[int, int]] = {}  # label and stack
        self.shared: dict[int, Segment] = {}
        self._doubted: set[int] = set()
        self._checks = 0

    def open(self, number: int, original: int, stack: int, label: int) -> None:
        segment = self.shared.get(original)
        if number in self.open_at:
            self._close(number)
        self._doubted.discard(number)
        self.open_at[number] = (label, stack)
        self._add(self._account, label, stack, 0, 1)
        if segment:
            self._share(number, segment, Hold(stack, label, False))

    def close(self, first: int, last: int) -> None:
        self._doubted.discard(first)
        if first != last:
            for number in [number for number in self.open_at if first <= number <= last]:
                self._close(number)
        elif first in self.open_at:
            self._close(first)

    def _close(self, number: int) -> None:
        self._add(self._account, *self.open_at.pop(number), 0, -1)
        if number in self.shared:
            self._segments.release(self.shared.pop(number), self._process)

    def describe(self, number: int, status: FileStatus, name: str) -> None:
        if number not in self.open_at:
            self.open(number, -1, UNATTRIBUTED, 0)
        label, stack = self.open_at[number]
        segment = self._segments.file(status, name, self._process, stack)
        if segment and segment is not (stale := self.shared.get(number)):
            self._share(number, segment, Hold(stack, label, False))
            if stale:
                self._segments.release(stale, self._process)

    def _share(self, number: int, segment: Segment, hold: Hold) -> None:
        self.shared[number] = segment
        if not hold.inherited:
            segment.descriptor = (self._process.pid, number)
        self._segments.hold(segment, self._process, hold)

    def inherit(self, numbers: list[int], shared: dict[int, Segment]) -> None:
        self.open_at = dict.fromkeys(numbers, (0, INHERITED))
        self._add(self._account, 0, INHERITED, 0, len(numbers))
        for number, segment in shared.items():
            self._share(number, segment, Hold(INHERITED, 0, True))

    def clear(self, inherits: bool = True) -> None:
        for number in list(self.open_at):
            self._close(number)
        self._doubted.clear()
        if inherits:
            self._checks = 0

    def check(self, real: set[int]) -> None:
        """Records trail the kernel by a moment, so /proc is believed when it disagrees twice with no record between."""
        self._checks += 1
        differing = real ^ self.open_at.keys()
        settled = differing & self._doubted
        self._doubted = differing - settled
        for number in settled:
            if number in real:
                self.open(number, -1, INHERITED if self._checks <= 2 else UNATTRIBUTED, 0)
            else:
                self._close(number)


class Examples:
    """Writes what a few of each stack's descriptors refer to."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._counts: Counter[int] = Counter()
        self._told: set[tuple[int, str]] = set()

    def gather(self, process: Process) -> None:
        if len(self._told) >= MOST_EXAMPLES:
            return
        looked: Counter[int] = Counter()
        for number, (_, stack) in reversed(process.descriptors.open_at.items()):
            if stack != INHERITED and self._counts[stack] + looked[stack] < EXAMPLES_PER_STACK:
                looked[stack] += not self._tell(process, number, stack)

    def _tell(self, process: Process, number: int, stack: int) -> bool:
        try:
            target = os.readlink(f"/proc/{process.pid}/fd/{number}")
        except OSError:
            return False
        if (stack, target) in self._told:
            return False
        self._told.add((stack, target))
        self._counts[stack] += 1
        self._journal.fact(
            "descriptor",
            process=process.number,
            stack=self._journal.stacks.number(stack),
            number=number,
            type=kind_of(target),
            target=target,
        )
        return True


def kind_of(target: str) -> str:
    if target.startswith(("/dev/shm/", "/memfd:")):
        return "shm"
    if target.startswith("/"):
        return "device" if target.startswith("/dev/") else "file"
    kind, _, detail = target.partition(":")
    return detail.strip("[]") if kind == "anon_inode" else kind
