"""The collector's work, step by step, apart from its sockets and its waiting."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from typing import Any

from leaktrace.record import proc
from leaktrace.record.budget import Budget
from leaktrace.record.collector.dispatch import Dispatcher
from leaktrace.record.collector.errors import Errors
from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.polling import Polling
from leaktrace.record.collector.processes.process import Process
from leaktrace.record.collector.processes.segments import Segments
from leaktrace.record.collector.processes.tree import Family
from leaktrace.record.collector.rings import Ring, Rings
from leaktrace.record.collector.snapshots import Reason, Snapshots, interval_after, snapshot_interval
from leaktrace.record.collector.totals import TotalsWriter
from leaktrace.trace.file.writer import TraceWriter

FLUSH_SECONDS = 2.0
POLL_BURST_SECONDS, POLL_SHARE_OF_A_CORE = 2.0, 0.008  # includes those of proc/pacing.py and segment_sizes.py
LONGEST_POLL_PAUSE, LONGEST_CHECK_PAUSE = 2.0, 10.0  # seconds; a check is a thorough poll
FIRST_CHURN_SECONDS, LONGEST_CHURN_PAUSE = 10.0, 3600.0


class Collector:
    """`job` holds the keys of the `job` fact and `clock`, the time at which the job was started."""

    def __init__(
        self,
        writer: TraceWriter,
        job: dict[str, Any],
        clock: Callable[[], int] = time.monotonic_ns,
        kernel: Any = proc,
    ) -> None:
        self._clock, self._command = clock, job["command"]
        self.is_late = "age" in job  # it was attached to
        self._output = output = TraceOutput(writer, job["clock"])
        output.fact("job", **{key: value for key, value in job.items() if key != "clock"})
        self._segments = Segments(output)
        self._snapshots = Snapshots(output)
        self._errors = errors = Errors(output)
        self.family = Family(output, self._segments, self._snapshots, self._retire, self._on_death, self._on_release)
        self._polling = Polling(output, errors, self.family, self._segments, kernel, self.is_late)
        dispatcher = Dispatcher(output, errors, self.family, self._segments, self._snapshots, self._polling, job["cwd"])
        self._rings: Rings = Rings(output.live, dispatcher, job["sample_bytes"])
        self._poll_time = Budget(POLL_BURST_SECONDS, POLL_SHARE_OF_A_CORE)
        self._totals = TotalsWriter(output, self._polling)
        self._next_poll = self._next_check = self._next_snapshot = self._next_flush = 0.0
        self._next_churn = FIRST_CHURN_SECONDS
        self.write_error: OSError | None = None

    def begin(self, pid: int) -> None:
        """Names process 0. It comes before any ring."""
        if self.is_late:
            self._polling.begin_late(pid)
        else:
            self.family.add(pid, 0, self._command, forked=False, traced=False)

    def attach(self, pid: int, memfd: int) -> None:
        try:
            self._rings.add(Ring(memfd, pid))
        except (OSError, ValueError) as error:
            self._output.notice("untraced", f"A process could not be traced: it sent {error}.")

    def look_at(self, process: Process) -> None:
        """For a process that may have ended."""
        self._polling.look_at(process)

    def notice(self, kind: str, message: str) -> None:
        self._output.notice(kind, message)

    def asked_to_stop(self, number: int, clock: int) -> None:
        """The launcher got this signal, and so did the command."""
        self._output.fact("stop", signal=number, happened=self._output.seconds_at(clock))

    def step(self, accept: Callable[[], None] = lambda: None) -> float:
        """Reads the rings and does what is due. Returns how full the fullest ring was, from 0 to 1.

        `accept` attaches the rings that are waiting. It runs after the clock is read, so that every record from
        before then can be put in order.
        """
        fullness = self._read(accept)
        self._output.make_room(self._segments.stacks_in_use)
        self._rings.announce(self._output.stacks.edition)
        seconds = self._output.seconds
        if seconds >= self._next_poll:
            self._run_poll(seconds)
        if seconds >= self._next_snapshot:
            self._snapshots.at_interval()
            self._totals.write_if_due()
            self._next_snapshot = seconds + min(snapshot_interval(seconds), FLUSH_SECONDS)
        self._snapshots.within_tests()
        if seconds >= self._next_churn:
            for process in self.family.living():
                self.family.write_churn(process)
            self._next_churn = seconds + min(seconds, LONGEST_CHURN_PAUSE)
        if seconds >= self._next_flush:
            self._tidy()
            self._flush()
            self._next_flush = seconds + min(max(seconds, 0.25), FLUSH_SECONDS)
        return fullness

    def finish(self, status: int | None, accept: Callable[[], None] = lambda: None) -> None:
        """The command has ended. Processes that it leaves running get no end."""
        for process in self.family.living():
            if process is not self.family.root:
                self._polling.look_at(process)
        if self.family.root:
            self.family.has_ended(self.family.root, status, gone=True)
        self._end(accept, failed=status != 0, exit=status)

    def leave(self, accept: Callable[[], None]) -> None:
        """The trace ends, and the job runs on."""
        self._end(accept, failed=False, exit=None, left=True)

    def _end(self, accept: Callable[[], None], failed: bool, **ending: object) -> None:
        self._read(accept)
        for ring in self._rings if self.is_late else ():
            ring.close()
        self._polling.read_machine()
        for process in self.family.living():
            self.family.write_churn(process, always=True)
        if "left" not in ending:
            self._polling.tell_left_behind()
        self._errors.tell_counts()
        self._snapshots.at_end(failed)
        self._totals.write()
        self._output.fact("end", **ending, lost_records=self._rings.lost)
        self._flush()

    def _read(self, accept: Callable[[], None]) -> float:
        ending = self.family.take_endings()
        until = self._clock()
        accept()
        fullness: float = self._rings.drain(until)
        for process, gone in ending.items():
            with self._errors.contained("the end of a process"):
                self.family.settle(process, gone)
        return fullness

    def _retire(self, ring: Ring) -> None:
        self._rings.remove(ring)

    def _on_release(self, process: Process) -> None:
        self._polling.forget(process)
        self._snapshots.note_test(process.number, is_running=False)

    def _on_death(self, process: Process) -> None:
        """Records what stood against its limit, and the kernel's count of its kills, before anyone tidies up."""
        self._polling.read_machine()
        self._totals.write()
        if self.is_late and process.status in (None, -signal.SIGKILL) and self._polling.claims_a_kill():
            process.status = -signal.SIGKILL  # before Linux 6.15, only its parent is told
        with self._errors.contained("the cause of a death"):
            if failure := self._polling.failure_behind_bus_error(process):
                snapshot = self._snapshots.at_failure(Reason.FAILURE)
                self._output.fact("failure", process=process.number, snapshot=snapshot, **failure)

    def _run_poll(self, seconds: float) -> None:
        began, thorough = time.thread_time(), seconds >= self._next_check
        self._polling.run(thorough)
        self._poll_time.spend(time.thread_time() - began)
        debt = -self._poll_time.left(seconds) / POLL_SHARE_OF_A_CORE
        self._next_poll = seconds + min(max(interval_after(seconds), debt), LONGEST_POLL_PAUSE)
        if thorough:
            self._next_check = seconds + min(debt, LONGEST_CHECK_PAUSE)

    def _tidy(self) -> None:
        self.family.forget_the_past()
        for ring in list(self._rings):
            if ring.is_abandoned():
                self._rings.remove(ring)

    def _flush(self) -> None:
        try:
            self._output.flush()
        except OSError as error:
            self.write_error = error
