"""Compares what the hooks said with /proc, and adds the kernel's own figures."""

from __future__ import annotations

import errno
import signal
from collections import deque
from typing import Any

from leaktrace.record.collector.errors import Errors
from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.processes.descriptor_examples import Examples
from leaktrace.record.collector.processes.process import Process
from leaktrace.record.collector.processes.segment_sizes import SegmentSizes
from leaktrace.record.collector.processes.segments import AS_HEIR, Segments
from leaktrace.record.collector.processes.tree import Family
from leaktrace.record.collector.processes.unhooked import UnhookedSegments
from leaktrace.record.collector.processes.untouched import UntouchedPages
from leaktrace.record.proc import Stat
from leaktrace.trace.ranks import PROCESS_VARIABLES
from leaktrace.trace.resources import LEAST_BYTES, limit_of

POLLS_PER_EXAMPLE = 4
NEW_HIGH = 1.02  # times a process's highest resident memory so far
MOST_KILLS, DYING_SECONDS = 64, 5.0  # a large process takes seconds to give its memory back


def as_amounts(name: str, reading: int) -> tuple[int, int]:
    """One of the kernel's figures as bytes and a count."""
    return (0, reading) if limit_of(name).noun else (reading, 0)


class Polling:
    """`kernel` is the module `leaktrace.record.proc`, or a stand-in with its names. With `is_late`, the job was
    already running, and /proc must also tell what the hooks would have."""

    def __init__(
        self, output: TraceOutput, errors: Errors, family: Family, segments: Segments, kernel: Any, is_late: bool
    ) -> None:
        self._unhooked = UnhookedSegments(segments, kernel) if is_late else None
        self._errors = errors
        self._kills: deque[float] = deque(maxlen=MOST_KILLS)  # when each was counted
        self._output, self._family, self._segments, self._kernel = output, family, segments, kernel
        self._probe = kernel.KernelProbe(self._tell)
        self._examples = Examples(output)
        self._sizes = SegmentSizes(segments, family.living, kernel)
        self._untouched = UntouchedPages(output, kernel)
        self._strangers: set[int] = set()
        self.machine: dict[str, int] = {}

    def run(self, thorough: bool) -> None:
        """Reads memory and finds deaths. If `thorough`, also checks descriptors and children against the hooks."""
        now = self._output.seconds
        for process in list(self._family.by_pid.values()):
            with self._errors.contained("a reading of a process"):
                stat = self.look_at(process)
                if stat and self._read(process, stat, now) and thorough:
                    self._check_descriptors(process)
                    self._read_limits(process)
        self._write_moved()
        if thorough:
            with self._errors.contained("a search for processes"):
                self._find_untraced()
        with self._errors.contained("a reading of shared memory"):
            self._sizes.read_due(now)
        self.read_machine()

    def begin_late(self, pid: int) -> None:
        """Takes in a job as it stands. It takes two checks for a descriptor or a thread to be believed."""
        self._add_running(pid, 0)
        self._find_untraced(at_once=True)
        for process in self._family.living():
            self._read_twice(process)

    def catch_up_with(self, pid: int) -> None:
        """A process that was running has sent its ring. This is the last word of /proc on what it held before."""
        if pid not in self._family.by_pid:
            self._find_untraced(at_once=True)
        process = self._family.by_pid.get(pid)
        if process and not process.ring and (stat := self._kernel.read_stat(pid)):
            process.command = self._kernel.read_command(pid) or process.command
            process.tell(command=process.command, forked=stat.forked, environment=self._rank_variables(pid))
            self._read_twice(process)

    def _read_twice(self, process: Process) -> None:
        with self._errors.contained("a reading of a process"):
            for _ in range(2):
                if (stat := self.look_at(process)) and self._read(process, stat, self._output.seconds):
                    self._check_descriptors(process)

    def forget(self, process: Process) -> None:
        """For an exit or an exec. Those who shared its pages take over its part at once, before any snapshot."""
        self._probe.forget(process.pid)
        if "anonymous" in process.figures:
            self._write(process, {"anonymous": 0, "shared": 0})
        self._write_moved()

    def read_machine(self) -> None:
        # The newest process is the likeliest to be inside any cgroup or mount that the job has made for itself.
        newest = max(self._family.living(), key=lambda process: process.number, default=self._family.root)
        if newest:
            with self._errors.contained("a reading of the machine"):
                self.machine = self._probe.read_machine(newest.pid, self._output.seconds)

    def machine_limit(self, name: str) -> int | None:
        limit: int | None = self._probe.machine_limit(name)
        return limit

    def claims_a_kill(self) -> bool:
        """For a death of unknown status: whether the kernel has just killed for memory one more than was claimed."""
        return bool(self._kills) and self._output.seconds - self._kills.pop() <= DYING_SECONDS

    def _tell(self, kind: str, /, **fields: Any) -> None:
        if kind == "oom_kill":
            self._kills.extend([self._output.seconds] * min(fields["kills"], MOST_KILLS))
        self._output.fact(kind, **fields)

    def tell_left_behind(self) -> None:
        with self._errors.contained("the list of segments left behind"):
            self._sizes.read_named()
            self._segments.tell_left_behind()

    def failure_behind_bus_error(self, process: Process) -> dict[str, Any] | None:
        """A write to a page that /dev/shm cannot supply is no call, so no hook sees it fail. Nor does /dev/shm look
        full afterwards, since segments with no name die with the process: add those back, at their full sizes."""
        if process.status not in (None, -signal.SIGBUS):
            return None
        self._sizes.read_held(process, self._probe.shm_folder())
        if process.status is None:  # it was reaped before it could be read, and its parent has yet to tell
            return None
        limit = self.machine_limit("dev-shm")
        mappings = process.mappings.shared.by_start.values()
        mapped = {m.segment: m.stack for m in mappings if m.segment and m.segment.identity[0]}
        unfilled = [segment for segment in mapped if segment.allocated < segment.size]
        freed = sum(one.size for one in mapped if not one.name and self._segments.is_held_alone(one, process))
        if not limit or not unfilled or self.machine.get("dev-shm", 0) + freed < limit:
            return None
        segment = max(unfilled, key=lambda segment: (segment.size, segment.identity))
        return {
            "call": "a write to a segment",
            "resource": "shm",
            "errno": errno.ENOSPC,
            "requested": segment.size,
            "stack": self._output.stacks.number(mapped[segment] if process in segment.openers else AS_HEIR.stack),
        }

    def look_at(self, process: Process) -> Stat | None:
        """Its status if it is running. Otherwise tells the tree of processes."""
        stat: Stat | None = self._kernel.read_stat(process.pid)
        if stat is None or process.started_at not in (None, stat.start):
            self._family.has_ended(process, gone=True)
        elif stat.zombie:
            self._family.has_ended(process, stat.exit)
        else:
            process.started_at = stat.start
            return None if process.ended or stat.exiting else stat
        return None

    def _read(self, process: Process, stat: Stat, now: float) -> bool:
        self._check_program(process, stat)
        figures = self._probe.read_process(process.pid, now, process.ring.resident if process.ring else 0)
        if figures is None:
            return False
        process.mapped_shared = figures.pop("shared-rss", None)
        self._tell_missed_peak(process, figures.pop("highest-rss", 0), figures.pop("fallen-rss", 0))
        self._write(process, figures)
        self._read_mapped(process)
        self._untouched.read(process, now)
        process.threads.check(stat.threads, process.pid if process.shares_our_pids else None)
        if process.ring:
            process.ring.tell_handles(process.handles)
        return True

    def _tell_missed_peak(self, process: Process, highest: int, fallen: int) -> None:
        """Resident memory may rise and fall between two readings, and only the kernel's high-water mark shows it."""
        if highest > process.highest_resident * NEW_HIGH:
            process.highest_resident = highest
            if fallen > max(LEAST_BYTES, (NEW_HIGH - 1) * highest):
                self._output.fact("missed_peak", process=process.number, above=fallen)

    def _write(self, process: Process, figures: dict[str, int]) -> None:
        for resource, value in figures.items():
            if value != process.figures.get(resource):
                process.figures[resource] = value
                process.totals.set(self._output.account(resource), *as_amounts(resource, value))
        if not process.ended:
            process.charge_parent(process.figures.get("anonymous", 0))

    def _write_moved(self) -> None:
        for pid, shares in self._probe.take_moved().items():
            if process := self._family.by_pid.get(pid):
                self._write(process, shares)

    def _check_descriptors(self, process: Process) -> None:
        if descriptors := self._kernel.open_descriptors(process.pid):
            process.descriptors.check(descriptors)
        if process.polls % POLLS_PER_EXAMPLE == 1:
            self._examples.gather(process)
        process.polls += 1
        if self._unhooked and not process.ring:
            self._unhooked.read(process)

    def _read_limits(self, process: Process) -> None:
        """A job may set them on itself at any time, and a worker as it starts."""
        limits = self._kernel.process_limits(process.pid)
        for name, value in limits.items():
            if name not in process.limits or value != process.limits[name]:
                self._output.fact("limit", limit=name, value=value, process=process.number)
        if limits and limits != process.limits:
            process.limits = limits
            self._read_mapped(process)

    def _read_mapped(self, process: Process) -> None:
        if any(value for name, value in process.limits.items() if name != "fd"):
            sizes = self._kernel.mapped_sizes(process.pid)
            self._write(process, {name: size for name, size in sizes.items() if process.limits.get(name)})

    def _check_program(self, process: Process, stat: Stat) -> None:
        """An exec that no new ring has followed by the next poll has left the process untraced."""
        if process.image_changed:
            self._family.leave_program(process)
            process.command = self._kernel.read_command(process.pid) or process.command
            process.tell(command=process.command, forked=False, traced=False)
        elif process.ring:
            image = stat.image if any(stat.image) else None
            process.image_changed = process.image != image if process.image and image else self._left_unseen(process)
            process.image = image or process.image

    def _left_unseen(self, process: Process) -> bool:
        """For an exec with no image to compare: before the first poll, as in `env -i`, or under gVisor."""
        # Its maps are slow to read, so they come last.
        return self._kernel.read_command(process.pid) != process.command and self._kernel.lacks_ring(process.pid)

    def _find_untraced(self, at_once: bool = False) -> None:
        """Children that have sent no ring between two polls."""
        known = self._family.by_pid
        found = self._kernel.descendants([process.pid for process in self._family.living()])
        for pid, parent in found.items():
            if pid not in known and (at_once or pid in self._strangers):
                self._add_running(pid, parent)
        self._strangers = found.keys() - known.keys()

    def _add_running(self, pid: int, parent: int) -> None:
        stat = self._kernel.read_stat(pid)
        if stat or not self._family.root:
            told: dict[str, Any] = {"environment": self._rank_variables(pid)} if self._unhooked else {}
            command = self._kernel.read_command(pid)
            self._family.add(pid, parent, command, forked=bool(stat and stat.forked), traced=False, **told)

    def _rank_variables(self, pid: int) -> dict[str, str]:
        return {name: value for name, value in self._kernel.read_environment(pid).items() if name in PROCESS_VARIABLES}
