"""Reads how much of each large block and private mapping has never been written, and so takes no memory."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from leaktrace.record.budget import Budget
from leaktrace.record.collector.live_totals import LARGE_BLOCK
from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.processes.process import Process

BURST_SECONDS, SHARE_OF_A_CORE = 0.5, 0.0005
LONGEST_STALL = 0.02  # seconds, during which no ring is drained
BURST_FACTS, FACTS_PER_SECOND = 2000, 1 / 120
NEWS_BYTES = 2 << 20
MOST_STACKS = 32  # in one fact


class Block(NamedTuple):
    address: int
    size: int
    stack: int
    resource: str


@dataclass
class _Known:
    untouched: dict[Block, int | None] = field(default_factory=dict)  # None until it has lasted for a poll
    resident: int = 0  # when its blocks were last asked for again
    told: Counter[tuple[int, str]] | None = None


class UntouchedPages:
    def __init__(self, output: TraceOutput, kernel: Any) -> None:
        self._output, self._kernel = output, kernel
        self._time, self._facts = Budget(BURST_SECONDS, SHARE_OF_A_CORE), Budget(BURST_FACTS, FACTS_PER_SECOND)
        self._known: WeakKeyDictionary[Process, _Known] = WeakKeyDictionary()

    def read(self, process: Process, now: float) -> None:
        """Call it after the process's resident memory has been read."""
        if self._time.left(now) <= 0 or self._facts.left(now) < 1:
            return
        began = time.thread_time()
        known = self._known.setdefault(process, _Known())
        before, resident = known.untouched, process.figures.get("anonymous-rss", 0)
        known.untouched = {block: before.get(block) for block in _large_blocks(process)}
        # A block that is all written stays so, and the others change only with the process's resident memory.
        moved = abs(resident - known.resident) >= NEWS_BYTES
        due = [one for one, size in known.untouched.items() if one in before and (size is None or (size and moved))]
        if due and self._measure(process, known, due, began + LONGEST_STALL) and moved:
            known.resident = resident
        self._tell(process, known)
        self._time.spend(time.thread_time() - began)

    def _measure(self, process: Process, known: _Known, blocks: list[Block], deadline: float) -> bool:
        """Returns whether there was time for all. The largest come first."""
        with closing(self._kernel.Pages(process.pid)) as pages:
            for block in sorted(blocks, key=lambda one: -one.size) if pages.can_tell_which else ():
                if time.thread_time() > deadline:
                    return False
                missing = pages.absent_bytes(block.address, block.size)
                if missing is None:
                    return False
                known.untouched[block] = missing if missing >= NEWS_BYTES else 0
        return True

    def _tell(self, process: Process, known: _Known) -> None:
        sums: Counter[tuple[int, str]] = Counter()
        for block, size in known.untouched.items():
            if size is not None:
                sums[block.stack, block.resource] += size
        told = known.told or Counter()
        # The first one also says that a mapping is all written, which the reader would not assume.
        is_first = known.told is None and any(resource == "mmap" for _, resource in sums)
        if not is_first and all(abs(sums[key] - told[key]) < NEWS_BYTES for key in {*sums, *told}):
            return
        known.told = sums
        blocks = [
            {"stack": self._output.stacks.number(stack), "resource": resource, "bytes": size}
            for (stack, resource), size in sums.most_common(MOST_STACKS)
            if size
        ]
        self._output.fact("untouched", process=process.number, blocks=blocks)
        self._facts.spend(1)


def _large_blocks(process: Process) -> list[Block]:
    blocks = [Block(address, size, stack, "heap") for address, (size, stack) in process.totals.large_blocks.items()]
    mapped = (Block(one.start, one.end - one.start, one.stack, "mmap") for one in process.mappings.private())
    return blocks + [one for one in mapped if one.size >= LARGE_BLOCK]
