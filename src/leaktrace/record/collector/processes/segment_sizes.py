"""Reads how much of each segment is allocated: a write takes a page, and no hook sees it.

A new segment is read once, so that this work follows the job's calls. It is read at every poll while it grows, or is
among its stack's latest that are not full. All others are read in rounds. Both go as fast as their budgets allow.
"""

from __future__ import annotations

import mmap
import os
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, Optional
from weakref import WeakKeyDictionary

from leaktrace.record.budget import Budget
from leaktrace.record.collector.processes.mappings import Mapping
from leaktrace.record.collector.processes.process import Process
from leaktrace.record.collector.processes.segments import Segment, Segments
from leaktrace.record.proc import Pages

FOLDER = "/dev/shm"
RECENT_BURST_SECONDS, RECENT_SHARE_OF_A_CORE = 0.5, 0.001
ROUNDS_BURST_SECONDS, ROUNDS_SHARE_OF_A_CORE = 0.75, 0.002
SPENDING_SECONDS = 20.0  # over which rounds spread their burst
EARNED_BY_A_NEW_SEGMENT = 25e-6  # seconds: one more reading of a small one
WATCHED_PER_STACK = 16  # a few buffers that are filled late, and not the slots of a large cache
LONGEST_STALL = 0.1  # seconds, during which no ring is drained
LARGEST_READ_BY_PAGE = 4 << 30  # bytes. That takes about 10 ms, whether the pages are there or not.

Mapped = Optional[tuple[Process, Mapping]]


class SegmentSizes:
    def __init__(self, segments: Segments, living: Callable[[], list[Process]], kernel: Any) -> None:
        self._segments, self._living, self._kernel = segments, living, kernel
        self._for_recent = Budget(RECENT_BURST_SECONDS, RECENT_SHARE_OF_A_CORE)
        self._for_rounds = Budget(ROUNDS_BURST_SECONDS, ROUNDS_SHARE_OF_A_CORE)
        self._growing: dict[Segment, Mapped] = {}
        self._latest: dict[int, deque[tuple[Segment, Mapped]]] = defaultdict(lambda: deque(maxlen=WATCHED_PER_STACK))
        self._round: Iterator[None] | None = None
        self._round_began = self._round_cost = 0.0
        self._pages_at_last_round: WeakKeyDictionary[Process, int] = WeakKeyDictionary()
        self._views: dict[Process, Pages] = {}  # for one poll

    def read_due(self, now: float) -> None:
        try:
            self._for_recent.spend(-EARNED_BY_A_NEW_SEGMENT * len(self._segments.recent))
            growing = list(self._growing)
            _work_on(self._read_new())
            if (left := self._for_recent.left(now)) > 0:
                self._for_recent.spend(_work_on(self._read_again(growing), left))
            if self._round is None and self._is_round_due(now):
                self._round, self._round_began, self._round_cost = self._one_round(), now, 0.0
            # A round that has begun is finished at full speed. Spread out, it would show a step as steady growth.
            if self._round:
                spent = _work_on(self._round)
                self._for_rounds.spend(spent)
                self._round_cost += spent
        finally:
            while self._views:
                self._views.popitem()[1].close()

    def read_held(self, process: Process, jobs_folder: str) -> None:
        """Those of a process that has just died, and may have taken the way to its /dev/shm with it."""
        for segment in [segment for segment in process.share.references if segment.name or segment.descriptor]:
            self._stat(segment, jobs_folder)

    def read_named(self) -> None:
        for segment in list(self._segments.named.values()):
            self._stat(segment)

    def _is_round_due(self, now: float) -> bool:
        left = self._for_rounds.left(now)
        share = ROUNDS_SHARE_OF_A_CORE + left / SPENDING_SECONDS
        return left > 0 and (now - self._round_began) * share >= self._round_cost

    def _read_new(self) -> Iterator[None]:
        for segment in list(self._segments.recent):
            mapped = self._segments.recent.pop(segment, None)
            self._read(segment, mapped)
            if _may_grow(segment):
                # A first reading may come between the call and the first write.
                self._growing[segment] = mapped
                self._latest[segment.creator[1]].append((segment, mapped))
            yield

    def _read_again(self, growing: list[Segment]) -> Iterator[None]:
        for segment in growing:
            mapped, before = self._growing.pop(segment), segment.allocated
            self._read(segment, mapped)
            if segment.allocated > before and _may_grow(segment):
                self._growing[segment] = mapped
            yield
        for stack in list(self._latest):
            # It moves to the back, so that each has its turn when the budget is short.
            watched = self._latest.pop(stack)
            if unfilled := [one for one in watched if _may_grow(one[0])]:
                self._latest[stack].extend(unfilled)
            for segment, mapped in unfilled:
                self._read(segment, mapped)
                yield

    def _read(self, segment: Segment, mapped: Mapped) -> None:
        if not self._stat(segment) and mapped and segment.allocated < segment.size:
            self._count_pages(segment, mapped[0], [mapped[1]])
        self._segments.tell_creator(segment)

    def _one_round(self) -> Iterator[None]:
        try:
            yield from self._read_all()
        finally:
            self._round = None

    def _read_all(self) -> Iterator[None]:
        for segment in self._segments.files():
            self._stat(segment)
            self._segments.tell_creator(segment)
            yield
        for process in self._living():
            # A fork leaves the child's shared mappings without pages, so an heir that touches none has no news.
            if process.mapped_shared is not None and not process.share.opened:
                pages = process.mapped_shared // mmap.PAGESIZE
                if pages == self._pages_at_last_round.get(process, 0):
                    continue
                self._pages_at_last_round[process] = pages
            unfilled = defaultdict(list)
            for mapping in process.mappings.shared.by_start.values():
                if (one := mapping.segment) and one.allocated < one.size and not one.name and not one.descriptor:
                    unfilled[one].append(mapping)
            yield
            for segment, mappings in unfilled.items():
                self._count_pages(segment, process, mappings)
                yield

    def _count_pages(self, segment: Segment, process: Process, mappings: list[Mapping]) -> None:
        """A mapping shows only the pages that its own process has touched, so those of all processes are joined."""
        view = self._views.get(process) or self._views.setdefault(process, self._kernel.Pages(process.pid))
        current, seen, before = process.mappings.shared.by_start, 0, segment.pages
        for mapping in mappings:
            size = min(mapping.end - mapping.start, segment.size - mapping.offset)
            if size <= 0 or current.get(mapping.start) is not mapping:
                continue
            if view.can_tell_which and segment.size <= LARGEST_READ_BY_PAGE:
                segment.pages |= view.which(mapping.start, size) << mapping.offset // mmap.PAGESIZE
            else:
                seen += view.resident_bytes(mapping.start, size)
        if segment.pages != before:
            seen = bin(segment.pages).count("1") * mmap.PAGESIZE
        if seen > segment.allocated:
            self._segments.measure(segment, min(seen, segment.size))

    def _stat(self, segment: Segment, jobs_folder: str = FOLDER) -> bool:
        """Whether a descriptor or a name led to it."""
        found = None
        if segment.keeper and segment.descriptor:
            found = _stat_of(segment, "/proc/{}/fd/{}".format(*segment.descriptor))
            segment.descriptor = segment.descriptor if found else None
        if segment.keeper and segment.name and (folder := _folder_of(segment, jobs_folder)):
            if by_name := _stat_of(segment, f"{folder}/{segment.name}"):
                found = by_name
            else:
                self._segments.unlink(segment.name)
        if found:
            self._segments.measure(segment, found.st_blocks * 512)
        return found is not None


def _may_grow(segment: Segment) -> bool:
    """A file that was empty when it was opened has no known size."""
    return segment.keeper is not None and not 0 < segment.size <= segment.allocated


def _work_on(readings: Iterator[None], seconds: float = LONGEST_STALL) -> float:
    """Goes on for `seconds` at most, and returns the CPU seconds that it took."""
    began, deadline = time.thread_time(), time.monotonic() + min(seconds, LONGEST_STALL)
    for _ in readings:
        if time.monotonic() > deadline:
            break
    return time.thread_time() - began


def _folder_of(segment: Segment, jobs_folder: str) -> str | None:
    """The job may have mounted a /dev/shm of its own."""
    keeper = segment.keeper and segment.keeper.process
    for folder in (FOLDER, jobs_folder, *([f"/proc/{keeper.pid}/root{FOLDER}"] if keeper else [])):
        if (status := _stat(folder)) and status.st_dev == segment.identity[0]:
            return folder
    return None


def _stat_of(segment: Segment, path: str) -> os.stat_result | None:
    status = _stat(path)
    return status if status and (status.st_dev, status.st_ino) == segment.identity else None


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None
