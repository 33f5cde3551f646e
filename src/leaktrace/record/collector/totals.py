"""Writes the job's sums and the use of its shared limits, ever more rarely while that use stays as it was."""

from __future__ import annotations

import math
from array import array

from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.polling import Polling, as_amounts
from leaktrace.record.collector.snapshots import interval_after

LONGEST_PAUSE = 15.0  # seconds
NEWS = 0.01  # of a limit


class TotalsWriter:
    def __init__(self, output: TraceOutput, polling: Polling) -> None:
        self._output, self._polling = output, polling
        self._written: dict[int, tuple[int, int]] = {}
        self._machine: dict[str, int] = {}  # as it was written
        self._due = 0.0

    def write_if_due(self) -> None:
        moved = {name: abs(used - self._machine.get(name, 0)) for name, used in self._polling.machine.items()}
        is_news = any(by > NEWS * (self._polling.machine_limit(name) or math.inf) for name, by in moved.items())
        if is_news or self._output.seconds >= self._due:
            self.write()

    def write(self) -> None:
        output, seconds = self._output, self._output.seconds
        self._machine = self._polling.machine
        machine = {output.account(name): as_amounts(name, used) for name, used in self._machine.items()}
        totals = {**output.live.by_account, **machine}
        rows = array("q")
        for account, amounts in totals.items():
            if amounts != self._written.get(account):
                rows.extend((int(seconds * 1e6), account, *amounts))
        output.writer.table("totals", rows)
        self._written = totals
        self._due = seconds + min(0.9 * interval_after(seconds), LONGEST_PAUSE)
