"""What every part of the collector writes into: the live totals, the facts, and the numbers that name things."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from leaktrace.record.collector.live_totals import LiveTotals
from leaktrace.record.collector.stacks.keys import Stacks
from leaktrace.record.collector.stacks.naming import Namer
from leaktrace.record.collector.stacks.stack_tree import StackTree
from leaktrace.trace.file.writer import TraceWriter
from leaktrace.trace.resources import resource_of

MOST_NOTICES = 1000
WAITING_BYTES = 12 << 20  # of new definitions that no row has used, after which the oldest are forgotten
POOLS = ("pinned", "device")
TICK = 5  # microseconds between moments that must keep their order


class TraceOutput:
    def __init__(self, writer: TraceWriter, started: int) -> None:
        self.writer = writer
        self._tree = StackTree()
        self.namer = Namer(self._tree)
        self.stacks = Stacks(self._tree, self.namer)
        self.live = LiveTotals(self.stacks.number, self.stacks.number_for_churn)
        self.live.time = self._started = started
        self._accounts: dict[tuple[str, str, str | None], int] = {}
        self._notices: set[tuple[str, str]] = set()
        self._latest = 0

    @property
    def seconds(self) -> float:
        """How far the rings have been read, from the job's start. A fact gets just the time of its snapshot."""
        return max(self._latest, self._microseconds(self.live.time)) / 1e6

    def seconds_at(self, clock: int) -> float:
        return self._microseconds(clock) / 1e6

    def _microseconds(self, clock: int) -> int:
        return (clock - self._started) // 1000

    def next_moment(self, clock: int | None = None) -> int:
        """Microseconds from the start to `clock`, or to now, and later than any that this has returned."""
        self._latest = max(self._latest + TICK, self._microseconds(clock or self.live.time))
        return self._latest

    def fact(self, kind: str, /, **fields: Any) -> None:
        self.writer.fact(kind, self.seconds, **fields)

    def notice(self, notice: str, message: str, **fields: Any) -> None:
        if (notice, message) not in self._notices and len(self._notices) < MOST_NOTICES:
            self._notices.add((notice, message))
            self.fact("notice", notice=notice, message=message, **fields)

    def account(self, resource: str, level: str = "live", device: str | None = None) -> int:
        key = (resource, level, device)
        if key not in self._accounts:
            self._accounts[key] = self.live.new_account(level == resource_of(resource).host_level, resource in POOLS)
            self.fact("account", account=self._accounts[key], resource=resource, device=device, level=level)
        return self._accounts[key]

    def make_room(self, other_stacks_in_use: Callable[[], set[int]]) -> None:
        """Forgets the oldest definitions if too many wait. The shims must then be told `stacks.edition`."""
        if self.stacks.weight + self.namer.weight > WAITING_BYTES:
            self.live.number_churn(self.stacks.stale())
            self.stacks.forget_older(self.live.stacks_in_use() | other_stacks_in_use())
            self._write_stacks()
            self.namer.forget_oldest()

    def flush(self) -> None:
        """Writes a chunk, with the stacks and frames that its rows are the first to use."""
        self._write_stacks()
        self.stacks.ask_for_missing()
        if self.stacks.shortened:
            self.notice(
                "shortened stacks",
                "The job has more distinct stacks than a trace keeps whole. Later ones are shortened, "
                "and keep the line of your own code.",
            )
        self.writer.flush()

    def _write_stacks(self) -> None:
        stacks, nodes = self._tree.take()
        self.writer.table("stacks", stacks)
        self.writer.table("nodes", nodes)
        if frames := self.namer.take():
            self.fact("frames", frames=frames)
        if self.namer.controls:
            self.fact("control", lines=self.namer.controls)
            self.namer.controls = []
