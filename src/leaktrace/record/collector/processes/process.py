"""One process of the job, and what it holds."""

from __future__ import annotations

from typing import Any, NamedTuple

from leaktrace.record.collector.live_totals import ProcessTotals
from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.processes.descriptors import Descriptors
from leaktrace.record.collector.processes.mappings import Mappings
from leaktrace.record.collector.processes.segments import Segments, Share
from leaktrace.record.collector.processes.threads import Threads
from leaktrace.record.collector.rings import Ring


class Origin(NamedTuple):
    stack: int = 0
    label: int = 0


class Process:
    def __init__(self, number: int, pid: int, parent: Process | None, output: TraceOutput, segments: Segments) -> None:
        self.number, self.pid, self.parent = number, pid, parent
        self._output, self._segments = output, segments
        self.totals = ProcessTotals(output.live, number)
        self.descriptors = Descriptors(self, output, segments)
        self.mappings = Mappings(self, output, segments)
        self.share = Share(self)
        self.threads = Threads(self.totals, output)
        self.ring: Ring | None = None
        self.origin = Origin()
        self.command: list[str] = []
        self.status: int | None = None
        self.said_exit = False
        self.runs_python: bool = bool(parent and parent.runs_python)  # it or an ancestor has shown Python frames
        self.ended = False
        self.started_at: int | None = None  # as /proc has it: tells this process from a later one with its pid
        self.image: tuple[int, int] | None = None
        self.image_changed = False
        self.polls = self.searches = self.highest_resident = 0
        self.figures: dict[str, int] = {}  # the kernel's, as last written
        self.mapped_shared: int | None = None  # resident bytes of shared memory, whoever else maps them
        self.limits: dict[str, int | None] = parent.limits if parent else {}  # its own; replaced, never changed
        self.children: dict[int, Origin] = {}  # by pid, those that count as its resource
        self._charged: tuple[Origin, int] | None = None

    @property
    def shares_our_pids(self) -> bool:
        """False in a pid namespace of its own, where the ids in its records mean something else."""
        return self.ring is None or self.ring.own_pid == self.pid

    @property
    def handles(self) -> int:
        shared = self.mappings.shared.by_start
        return len(self.descriptors.open_at) + len(self.threads.running) + len(self.children) + len(shared)

    def tell(self, **fields: Any) -> None:
        self._output.fact("process", process=self.number, **fields)

    def nearest_living(self) -> Process:
        process = self
        while process.ended and process.parent:
            process = process.parent
        return process

    def charge_parent(self, size: int | None) -> None:
        """Counts this process, with its memory, as a resource of its parent's; or, with None, no longer."""
        if not self.parent:
            return
        account, totals = self._output.account("process"), self.parent.totals
        if self._charged:
            origin, charged = self._charged
            totals.add(account, origin.label, origin.stack, -charged, -1)
        self._charged = None if size is None else (self.origin, size)
        self.parent.children.pop(self.pid, None)
        if size is not None:
            self.parent.children[self.pid] = self.origin
            totals.add(account, self.origin.label, self.origin.stack, size, 1)

    def let_go(self, inherits: bool = True) -> None:
        """Drops what an exec or an exit takes away. With `inherits`, what /proc then shows open is inherited."""
        self.descriptors.clear(inherits)
        self.mappings.clear()
        self._segments.release_all(self.share)
        self.threads.clear()
