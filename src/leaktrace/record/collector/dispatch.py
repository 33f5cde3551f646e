"""Routes the records that concern more than one process's own holdings."""

from __future__ import annotations

from leaktrace.record.collector.errors import Errors
from leaktrace.record.collector.events import Notes
from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.polling import Polling
from leaktrace.record.collector.processes.process import Origin, Process
from leaktrace.record.collector.processes.segments import Segments
from leaktrace.record.collector.processes.tree import Family
from leaktrace.record.collector.rings import Ring
from leaktrace.record.collector.snapshots import Snapshots
from leaktrace.record.collector.stacks.naming import Owner


class Dispatcher:
    def __init__(
        self,
        output: TraceOutput,
        errors: Errors,
        family: Family,
        segments: Segments,
        snapshots: Snapshots,
        polling: Polling,
        folder: str,
    ) -> None:
        self._output, self._family, self._polling, self._folder = output, family, polling, folder
        self.account, self.define_stack = output.account, output.stacks.define
        self.reaped, self.skipped = family.reaped, errors.skipped
        self.unlink, self.note = segments.unlink, Notes(output, snapshots).take
        self.trough = snapshots.at_trough

    def start(self, ring: Ring, command: list[str], variables: list[str]) -> None:
        if ring.is_late:
            self._polling.catch_up_with(ring.pid)
        self._family.start(ring, command, dict(variable.partition("=")[::2] for variable in variables))

    def define_owner(self, process: Process, key: int, is_python: bool, path: str, name: str) -> None:
        process.runs_python |= is_python
        self._output.namer.define(key, Owner(is_python, path, name), process.pid, self._folder)

    def fork(self, parent: Process, marker: int, stack: int, label: int) -> None:
        self._family.fork(parent, marker, Origin(stack, label))

    def child(self, parent: Process, pid: int, marker: int, stack: int, label: int) -> None:
        self._family.child(parent, pid, marker, Origin(stack, label))

    def exit(self, process: Process, status: int) -> None:
        self._family.exits(process, status)
        if process is not self._family.root:
            # If it is dead already, then it died about when it wrote this, however late that is read.
            self._polling.look_at(process)
            self._family.settle_now(process)

    def gap(self, process: Process, lost: int, is_open: bool) -> None:
        self._output.fact("gap", process=process.number, lost=lost, open=is_open)
        if is_open:
            return
        # Only blocks are sent again. Whatever else may have been released unseen is dropped, so that a lost record
        # never looks like a leak, and /proc soon brings the counts back as unattributed.
        process.let_go(inherits=False)
