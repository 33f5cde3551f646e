"""One trace, or several on one clock, in memory. This is private: `leaktrace.open` returns a front above it.

Processes, accounts, snapshots, stacks, nodes and frames are numbered from 0 without gaps, and row N of each one's
table describes number N. So `processes.role.to_numpy()[changes.process]` joins without a merge. Times are seconds from
the start of the earliest job. Treat every table as read-only, and widen the narrow integers before multiplying them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from leaktrace.trace import events
from leaktrace.trace.sums import Columns

Stretch = tuple[float, float]  # seconds

BLOCK_ROWS = 1 << 19  # at a time, so that a week needs no temporary as long as its changes
UNATTRIBUTED, INHERITED = 0, 1  # stacks
NO_FRAME = -1


@dataclass
class Job:
    """One trace file: a command run on one machine."""

    path: str
    host: str = ""
    command: list[str] = field(default_factory=list)
    cwd: str = ""
    started: float = 0.0  # Unix time
    sample_bytes: int = 1
    native: bool = True
    page_size: int = 4096
    version: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    age: float | None = None  # if it was attached to: the seconds that it had run by then
    start: float = 0.0
    end: float = 0.0  # the last moment that the file speaks of
    process: int | None = None  # the command itself
    complete: bool = False  # false while it runs, or if the trace was cut
    exit: int | None = None
    was_left: bool = False  # the trace has its end, and the job ran on
    lost_records: int = 0
    forgotten_processes: int = 0  # which a thinned recording leaves out
    forgotten_snapshots: int = 0
    holes: list[Stretch] = field(default_factory=list)  # between two snapshots, where damage took the others
    # By process: from one snapshot to another, its rows are too low by amounts that are constant and unknown.
    too_low: dict[int, list[Stretch]] = field(default_factory=dict)


@dataclass(eq=False)
class Recording:
    jobs: list[Job]

    # process, parent (Int64), job, host, pid, role, rank (Int64), command (one string), start, end (NaN while it runs),
    # exit (Int64), origin (a stack), forked, traced
    processes: pd.DataFrame

    # account, resource, device (None on the host), level. Jobs share an account where all three are equal.
    accounts: pd.DataFrame

    # snapshot, time, reason (a category of container.REASONS), job; in order of time, with the detail spliced in.
    # A snapshot is of one job: the other jobs' rows stand still.
    snapshots: pd.DataFrame

    # snapshot, process, stack (int32), account (int16), label (uint32), bytes (int64), count (int32 if it fits); in
    # order of snapshot. The rows up to a snapshot add up to what was live then.
    changes: pd.DataFrame

    # time, process, account, stack, bytes, count
    churn: pd.DataFrame

    # time, job, account, bytes, count; in order of time. Values, each of which holds until the job's next.
    totals: pd.DataFrame

    # frame, language, file, line (0 if unknown), function, library, source, kind (see frame_kinds.py), user (its
    # kind is `user`). Unknown text is None.
    frames: pd.DataFrame

    # node, parent, frame. Node 0 is the root, and a parent's number is below its children's.
    nodes: pd.DataFrame

    # stack, origin, node, and its site: site (a frame, or NO_FRAME), file, line (Int64), function, source, user.
    # Where neither a stack nor its origin has a frame of the user's, `user` is false and the site is the innermost
    # Python frame, or else the innermost native one that is not an allocator. And pooled: it is the work of a pool, and
    # does not belong to the line that started the pool (see pools.py).
    stacks: pd.DataFrame

    # By kind, in order of time, without those that became the tables above. Each has `job`. Processes (keys `process`,
    # `parent`, `creator`), stacks (`stack`, `origin`, `creator_stack`) and `snapshot` are in this recording's numbers.
    # What the reader found wrong with a file is here too, as facts of kind `notice`.
    facts: dict[str, list[Any]]  # `facts_of` gives each kind its type

    @property
    def duration(self) -> float:
        return max(job.end for job in self.jobs)

    @property
    def began_late(self) -> bool:
        return any(job.age is not None for job in self.jobs)

    @property
    def lost_records(self) -> int:
        return sum(job.lost_records for job in self.jobs)

    @overload
    def facts_of(self, kind: Literal["kernel"]) -> list[events.Kernel]: ...
    @overload
    def facts_of(self, kind: Literal["limit"]) -> list[events.Limit]: ...
    @overload
    def facts_of(self, kind: Literal["oom_kill"]) -> list[events.OomKill]: ...
    @overload
    def facts_of(self, kind: Literal["stop"]) -> list[events.Stop]: ...
    @overload
    def facts_of(self, kind: Literal["descriptor"]) -> list[events.Descriptor]: ...
    @overload
    def facts_of(self, kind: Literal["segment"]) -> list[events.Segment]: ...
    @overload
    def facts_of(self, kind: Literal["left_behind"]) -> list[events.LeftBehind]: ...
    @overload
    def facts_of(self, kind: Literal["gap"]) -> list[events.Gap]: ...
    @overload
    def facts_of(self, kind: Literal["notice"]) -> list[events.Notice]: ...
    @overload
    def facts_of(self, kind: Literal["end"]) -> list[events.End]: ...
    @overload
    def facts_of(self, kind: Literal["failure", "out_of_memory"]) -> list[events.Failure]: ...
    @overload
    def facts_of(self, kind: Literal["memory_recovered"]) -> list[events.MemoryRecovered]: ...
    @overload
    def facts_of(self, kind: Literal["label"]) -> list[events.Label]: ...
    @overload
    def facts_of(self, kind: Literal["pass_start"]) -> list[events.PassStart]: ...
    @overload
    def facts_of(self, kind: Literal["pass_trains"]) -> list[events.OfPass]: ...
    @overload
    def facts_of(self, kind: Literal["pass_end"]) -> list[events.PassEnd]: ...
    @overload
    def facts_of(self, kind: Literal["epoch"]) -> list[events.Epoch]: ...
    @overload
    def facts_of(self, kind: Literal["stage_start", "stage_end"]) -> list[events.StageEdge]: ...
    @overload
    def facts_of(self, kind: Literal["phase_start", "phase_end"]) -> list[events.PhaseEdge]: ...
    @overload
    def facts_of(self, kind: Literal["test", "fixture", "test_failed"]) -> list[events.Test]: ...
    @overload
    def facts_of(self, kind: Literal["suite_start", "tests_end", "suite_end"]) -> list[events.OfProcess]: ...
    @overload
    def facts_of(self, kind: Literal["control"]) -> list[events.Control]: ...
    @overload
    def facts_of(self, kind: Literal["count"]) -> list[events.Count]: ...
    @overload
    def facts_of(self, kind: Literal["role"]) -> list[events.Role]: ...
    @overload
    def facts_of(self, kind: Literal["script_end"]) -> list[events.ScriptEnd]: ...
    @overload
    def facts_of(self, kind: Literal["heap_stats"]) -> list[events.HeapStats]: ...
    @overload
    def facts_of(self, kind: Literal["holder"]) -> list[events.Holder]: ...
    @overload
    def facts_of(self, kind: Literal["search"]) -> list[events.Search]: ...
    @overload
    def facts_of(self, kind: Literal["framework"]) -> list[events.FrameworkImported]: ...
    @overload
    def facts_of(self, kind: Literal["untouched"]) -> list[events.Untouched]: ...
    @overload
    def facts_of(self, kind: Literal["missed_peak"]) -> list[events.MissedPeak]: ...
    @overload
    def facts_of(self, kind: str) -> Sequence[events.Fact]: ...
    def facts_of(self, kind: str) -> Sequence[Any]:
        return self.facts.get(kind, [])

    def accounts_of(self, resources: str | Sequence[str], level: str = "live") -> np.ndarray:
        """The numbers of the accounts of one or several resources, on every device."""
        names = [resources] if isinstance(resources, str) else resources
        return np.flatnonzero([resource in names and own == level for resource, own in self._kinds_of_accounts])

    @cached_property
    def _kinds_of_accounts(self) -> list[tuple[str, str]]:
        return list(zip(self.accounts.resource, self.accounts.level))

    def snapshot_at(self, time: float) -> int:
        """The last snapshot at or before `time`, or -1."""
        return int(np.searchsorted(self.snapshots.time.to_numpy(), time, side="right")) - 1

    def rows_until(self, snapshot: int) -> int:
        """How many leading rows of `changes` add up to `snapshot`."""
        column = self.changes.snapshot.to_numpy()
        return int(np.searchsorted(column, column.dtype.type(snapshot), side="right"))

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Columns]:
        """Some rows of `changes`, in at least one block."""
        columns = {name: self.changes[name].to_numpy()[start:stop] for name in self.changes.columns}
        for at in range(0, max(len(columns["snapshot"]), 1), BLOCK_ROWS):
            yield {name: column[at : at + BLOCK_ROWS] for name, column in columns.items()}

    def frames_of(self, stack: int, origins: bool = True) -> list[int]:
        """The frames of a stack, outermost first, after those of its origins unless `origins` is false."""
        origin_of, node_of = self.stacks.origin.to_numpy(), self.stacks.node.to_numpy()
        parent_of, frame_of = self.nodes.parent.to_numpy(), self.nodes.frame.to_numpy()
        frames = []
        while stack:
            node = node_of[stack]
            while node:
                frames.append(int(frame_of[node]))
                node = parent_of[node]
            stack = origin_of[stack] if origins else 0
        return frames[::-1]

    def limit(self, name: str, process: int | None = None, job: int = 0) -> int | None:
        """The last known value of a limit, in the job of `process` if one is given. `fd` needs a process."""
        facts = [fact for fact in self.facts_of("limit") if fact["limit"] == name]
        if process is not None:
            job = int(self.processes.job.iat[process])
        values = {fact.get("process"): fact["value"] for fact in facts if fact["job"] == job}
        while process is not None and process not in values:
            parent = self.processes.parent.iat[process]
            process = None if pd.isna(parent) else int(parent)
        return values.get(process)


def text_column(values: Iterable[str | None]) -> pd.Series:
    """Plain strings and None, whatever this version of pandas would infer."""
    return pd.Series([value or None for value in values], dtype=object)
