"""Turns the notes of the shim and the agent into facts of the trace."""

from __future__ import annotations

import json
from typing import Any

from leaktrace.record.budget import Budget
from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.processes.process import Process
from leaktrace.record.collector.searches import Searches
from leaktrace.record.collector.snapshots import Reason, Snapshots

# Bytes before compression, of the kinds that only refine an answer and that many processes repeat.
# Each has a burst and a rate a second. The reader parses and holds them all.
REFINING = {
    **dict.fromkeys(("heap_stats", "framework"), (512 << 10, 1)),
    **dict.fromkeys(("search", "later search", "peak search"), (4 << 20, 5)),
    "tests search": (32 << 20, 5),
    **dict.fromkeys(("count", "lead count"), (4 << 20, 5)),
    **dict.fromkeys(("test", "fixture", "test_failed"), (64 << 20, 50)),
}
FIRST_SEARCHES = 3  # of a process. Workers that come and go must not use up the budget of those that last.
OURS = ("kind", "time", "process", "snapshot")


class Notes:
    def __init__(self, output: TraceOutput, snapshots: Snapshots) -> None:
        self._output, self._snapshots = output, snapshots
        self._budgets = {kind: Budget(*allowed) for kind, allowed in REFINING.items()}
        self._searches = Searches()
        self._leads: dict[str, Process] = {}
        self._frameworks: dict[str, bytes] = {}

    def take(self, process: Process, stack: int, snapshot: bool, urgent: bool, text: bytes) -> None:
        try:
            note = json.loads(text.decode(errors="surrogateescape"))
            kind = str(note["kind"])
            if kind == "heap_stats":
                held = int(note["used"]) + int(note["free"]) + int(note["arenas"])
                process.totals.set(self._output.account("heap", "reserved"), held, 0)
            if kind == "framework":  # each spawned worker says the same
                if self._frameworks.get(note["name"]) == text:
                    return
                self._frameworks[note["name"]] = text
            if kind == "search part":
                self._searches.take(process, note, len(text))
                return
            if kind == "suite_start" and self._output.namer.controls is None:
                self._output.namer.controls = []
            if kind in ("test", "tests_end"):
                self._snapshots.note_test(process.number, is_running=kind == "test")
            size, budget = len(text), kind
            if kind == "search":
                note, size = self._searches.finish(process, note)
                if not note:
                    return
                budget = _budget_of_search(process, note.get("purpose"))
            leads = kind == "count" and self._leads_in(note["of"], process)
            snapshot &= leads or kind != "count"
            if not self._affords("lead count" if leads else budget, size):
                return
            fields = {key: value for key, value in self._translated(note).items() if key not in OURS}
            fields["process"] = process.number
            if stack:
                fields["stack"] = self._output.stacks.number(stack)
            if kind == "notice":
                self._output.notice(**fields)
                return
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            self._output.notice("unreadable note", "A process sent an event that could not be read.")
            return
        if urgent:
            fields["snapshot"] = self._snapshots.at_failure(Reason.FAILURE)
        elif snapshot and kind == "script_end" and process.parent is None:
            fields["snapshot"] = self._snapshots.before_last_exit(Reason.MARK)
        elif snapshot and (number := self._snapshots.at_event(Reason.MARK)) is not None:
            fields["snapshot"] = number
        self._output.fact(kind, **fields)

    def _leads_in(self, sign: str, process: Process) -> bool:
        """A snapshot is of the whole job, so of ranks that count the same steps only the eldest gets any."""
        lead = self._leads.get(sign)
        if lead is None or lead.ended or process.number < lead.number:
            lead = self._leads[sign] = process
        return lead is process

    def _affords(self, kind: str, size: int) -> bool:
        budget = self._budgets.get(kind)
        if budget is None:
            return True
        if budget.left(self._output.seconds) <= 0:
            return False
        budget.spend(size)
        return True

    def _translated(self, value: Any) -> Any:
        """Replaces what has a meaning only in the job: stack keys and clock readings."""
        if isinstance(value, list):
            return [self._translated(item) for item in value]
        if not isinstance(value, dict):
            return value
        result: dict[str, Any] = {}
        for key, item in value.items():
            if key == "stack" and isinstance(item, str):
                result[key] = self._output.stacks.number(int(item, 16))
            elif key == "clock":
                result["happened"] = self._output.seconds_at(item)
            else:
                result[key] = self._translated(item)
        return result


def _budget_of_search(process: Process, purpose: object) -> str:
    if purpose in ("peak", "tests"):
        return f"{purpose} search"
    process.searches += 1
    return "later search" if process.searches > FIRST_SEARCHES else "search"
