"""The job's process tree: who starts, from which stack, and how each ends."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from leaktrace.record.budget import Budget
from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.processes.mappings import Ranges
from leaktrace.record.collector.processes.process import Origin, Process
from leaktrace.record.collector.processes.segments import Segment, Segments, Share
from leaktrace.record.collector.rings import Ring
from leaktrace.record.collector.snapshots import Reason, Snapshots
from leaktrace.trace.file.container import TABLES

CHURN_BURST_ROWS, CHURN_ROWS_PER_SECOND = 200_000, 2
LONGEST_EXPECTATION = 30.0  # seconds for a child that was announced to start
LONGEST_MEMORY = 5.0  # seconds, of a process that is gone, whose status or orphans may still turn up


class Expected(NamedTuple):
    """A child that a parent has announced."""

    parent: Process
    origin: Origin
    time: float


class Fork(NamedTuple):
    """With what the parent held at that moment, which it may have let go by the time that the child starts."""

    expected: Expected
    descriptors: tuple[dict[int, tuple[int, int]], dict[int, Segment]]
    mappings: Ranges
    share: Share


class Family:
    """`retire` reads what is left in a ring. `on_death` is for a process that failed, while it still holds all, and
    `on_release` for one whose memory has gone, by exit or exec."""

    def __init__(
        self,
        output: TraceOutput,
        segments: Segments,
        snapshots: Snapshots,
        retire: Callable[[Ring], None],
        on_death: Callable[[Process], None],
        on_release: Callable[[Process], None],
    ) -> None:
        self._output, self._segments, self._snapshots = output, segments, snapshots
        self._retire, self._on_death, self._on_release = retire, on_death, on_release
        self.by_pid: dict[int, Process] = {}  # zombies too
        self.root: Process | None = None
        self.newcomers: list[Process] = []
        self._count = 0
        self._forks: dict[int, Fork] = {}
        self._children: dict[int, Expected] = {}
        self._ending: dict[Process, bool] = {}  # whether it is gone too
        self._recently_gone: dict[int, tuple[Process, float]] = {}
        self._churn = Budget(CHURN_BURST_ROWS, CHURN_ROWS_PER_SECOND)

    def living(self) -> list[Process]:
        return [process for process in self.by_pid.values() if not process.ended]

    # Starts.

    def add(
        self, pid: int, parent_pid: int, command: list[str], expected: Expected | None = None, **fields: object
    ) -> Process:
        expected = expected or self._children.get(pid)
        self._children.pop(pid, None)
        gone_parent = self._recently_gone.get(parent_pid, (self.root,))[0]
        parent = expected.parent if expected else self.by_pid.get(parent_pid, gone_parent)
        process = self.by_pid[pid] = Process(self._count, pid, parent, self._output, self._segments)
        self._count += 1
        self.root = self.root or process
        self.newcomers.append(process)
        process.origin = expected.origin if expected else Origin()
        process.command = command or (parent.command if parent else [])
        process.tell(
            parent=parent.number if parent else None,
            pid=pid,
            command=process.command,
            origin=self._output.stacks.number(process.origin.stack),
            **fields,
        )
        process.charge_parent(0)
        return process

    def start(self, ring: Ring, command: list[str], environment: dict[str, str]) -> None:
        """The first record of a ring: a new process, or a new program in a known one."""
        process, forked = self.by_pid.get(ring.pid), bool(ring.fork_marker)
        fork = self._forks.pop(ring.fork_marker, None)
        if process and (process.ended or (forked and process.ring)):
            self.settle(process, gone=True)  # its pid has been used again
            process = None
        if process and ring.is_late and not process.ring:
            process.tell(traced=True)
        elif process:
            self.leave_program(process)
            process.command = command or process.command
            process.tell(command=process.command, forked=forked, traced=True, environment=environment)
        else:
            expected = fork.expected if fork else None
            process = self.add(
                ring.pid, ring.parent_pid, command, expected, forked=forked, traced=True, environment=environment
            )
        process.ring = ring
        ring.bind(process, process.totals)
        if fork:
            process.descriptors.inherit(*fork.descriptors)
            process.mappings.shared = fork.mappings
            self._segments.inherit(fork.share, process)
        self._root_stacks(process)

    def leave_program(self, process: Process) -> None:
        if process.ring:
            self._retire(process.ring)
            process.totals.clear_blocks(process.ring.block_accounts)
        process.let_go()
        self._on_release(process)
        process.ring, process.image, process.image_changed, process.totals.frozen = None, None, False, False

    def fork(self, parent: Process, marker: int, origin: Origin) -> None:
        expected = Expected(parent, origin, self._output.seconds)
        held = parent.descriptors.for_child(), parent.mappings.shared.copy(), self._segments.fork(parent)
        self._forks[marker] = Fork(expected, *held)

    def child(self, parent: Process, pid: int, marker: int, origin: Origin) -> None:
        known = self.by_pid.get(pid)
        if not parent.shares_our_pids or (marker and marker not in self._forks):
            return
        if known is None or known.ended:
            fork = self._forks.get(marker)
            self._children[pid] = fork.expected if fork else Expected(parent, origin, self._output.seconds)
        elif not marker and not known.origin.stack:
            known.origin = origin
            known.tell(origin=self._output.stacks.number(origin.stack))
            known.charge_parent(0)
            self._root_stacks(known)

    def _root_stacks(self, process: Process) -> None:
        # What a shell was doing when it started a program explains nothing.
        if process.ring and not process.ring.fork_marker and process.parent and process.parent.runs_python:
            process.ring.root(*process.origin)

    # Ends. One that a record tells of has that record's time. One that only /proc tells of waits until the rings are
    # read up to the moment at which it was seen.

    def exits(self, process: Process, status: int) -> None:
        process.said_exit, process.status = True, status
        if process is self.root:
            self._snapshots.before_last_exit(Reason.EXIT)
        else:
            self._snapshots.at_event(Reason.EXIT)

    def has_ended(self, process: Process, status: int | None = None, gone: bool = False) -> None:
        if status is not None and status != process.status:
            process.status = status
            if process.ended:
                process.tell(exit=status)
        self._ending[process] = gone or self._ending.get(process, False)

    def reaped(self, parent: Process, pid: int, status: int) -> None:
        self._children.pop(pid, None)
        process = self.by_pid.get(pid) or self._recently_gone.get(pid, (None,))[0]
        if process and parent.shares_our_pids:
            self.has_ended(process, status, gone=True)
            self.settle_now(process)

    def settle_now(self, process: Process) -> None:
        if process in self._ending:
            self.settle(process, self._ending.pop(process))

    def take_endings(self) -> dict[Process, bool]:
        ending, self._ending = self._ending, {}
        return ending

    def settle(self, process: Process, gone: bool) -> None:
        if process.ring:
            self._retire(process.ring)
        if not process.ended:  # as it has if its exit was among those records
            self._close(process)
        # What /proc said of a zombie may be settled after the record of its reaping.
        gone = gone or self.by_pid.get(process.pid) is not process
        process.charge_parent(None if gone else 0)
        if gone and self.by_pid.get(process.pid) is process:
            del self.by_pid[process.pid]
            self._recently_gone.pop(process.pid, None)
            self._recently_gone[process.pid] = (process, self._output.seconds)

    def _close(self, process: Process) -> None:
        if process.status or not process.said_exit:
            self._on_death(process)
        snapshot = {}
        if process is self.root:
            snapshot["snapshot"] = self._snapshots.before_last_exit(Reason.DEATH)
        elif process.status or (process.ring and not process.said_exit):
            snapshot["snapshot"] = self._snapshots.at_failure(Reason.DEATH)
        process.ended, process.ring = True, None
        process.tell(end=self._output.next_moment() / 1e6, exit=process.status, **snapshot)
        if not self.write_churn(process, always=process is self.root) and process.parent:
            process.totals.pass_churn_to(process.parent.nearest_living().totals)
        process.let_go()
        process.totals.close()
        self._on_release(process)

    def write_churn(self, process: Process, always: bool = False) -> bool:
        if not always and self._churn.left(self._output.seconds) <= 0:
            return False
        rows = process.totals.take_churn(int(self._output.seconds * 1e6))
        self._churn.spend(len(rows) / len(TABLES["churn"]))
        self._output.writer.table("churn", rows)
        return True

    def forget_the_past(self) -> None:
        now = self._output.seconds
        oldest = now - LONGEST_EXPECTATION
        for marker in [marker for marker, fork in self._forks.items() if fork.expected.time <= oldest]:
            self._segments.release_all(self._forks.pop(marker).share)
        self._children = {pid: child for pid, child in self._children.items() if child.time > oldest}
        self._recently_gone = {pid: gone for pid, gone in self._recently_gone.items() if gone[1] > now - LONGEST_MEMORY}
