"""What a growing trace says of this moment, with no history and no stacks. Standard library only."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import cast

from leaktrace.trace import events
from leaktrace.trace.file.chunks import ChunkScanner
from leaktrace.trace.file.parsing import RawFact, freeze_process, is_well_formed
from leaktrace.trace.file.sections import Section, parse_chunk
from leaktrace.trace.resources import is_counted, limit_of
from leaktrace.trace.roles import ROLE_FACTS, assign_roles

Account = tuple[str, "str | None", str]  # resource, device, level

_KINDS = ("account", "process", "limit", "end", *ROLE_FACTS)


@dataclass
class Running:
    """A process that has not ended."""

    facts: events.Process = field(default_factory=lambda: events.Process())
    limits: dict[str, int | None] = field(default_factory=dict)  # its own
    told: dict[str, RawFact] = field(default_factory=dict)  # the last fact of each kind that bears on its role
    held: dict[Account, int] = field(default_factory=lambda: defaultdict(int))  # at the last snapshot


class Present:
    """Amounts are in bytes, or are counts if their resource is counted."""

    def __init__(self, path: str) -> None:
        self._scanner = ChunkScanner(path)
        self._accounts: dict[int, tuple[Account, bool]] = {}  # and whether it is counted
        self.time = 0.0
        self.has_ended = False
        self.pid: int | None = None  # of the command
        self.limits: dict[str, int | None] = {}  # those that are no process's own
        self.totals: dict[Account, int] = {}  # newer than any snapshot
        self.processes: dict[int, Running] = {}

    def read_on(self) -> None:
        for _, plain in self._scanner.scan():
            if chunk := parse_chunk(plain or b""):
                for fact in chunk.facts:
                    if type(fact) is dict and fact.get("kind") in _KINDS and is_well_formed(fact):
                        self._take_fact(fact)
                for section in chunk.tables:
                    self._take_rows(section)

    def roles(self) -> dict[int, tuple[str, int | None]]:
        """The role and rank of each process."""
        told = defaultdict(list)
        for process in self.processes.values():
            for kind, fact in process.told.items():
                told[kind].append(fact)
        return assign_roles({number: process.facts for number, process in self.processes.items()}, told)

    def _take_fact(self, fact: RawFact) -> None:
        kind, process = fact["kind"], self.processes.get(fact.get("process", -1))
        if kind == "account":
            name = fact["resource"]
            self._accounts[fact["account"]] = (name, fact.get("device"), fact["level"]), is_counted(name)
        elif kind == "process":
            self._take_process(fact)
        elif kind == "end":
            self.has_ended = True
        elif kind == "limit" and (fact.get("process") is None or not limit_of(fact["limit"]).per_process):
            self.limits[fact["limit"]] = fact.get("value")
        elif kind == "limit" and process:
            process.limits[fact["limit"]] = fact.get("value")
        elif process and process.told.get(kind, {}).get("role") != "worker":
            process.told[kind] = fact

    def _take_process(self, fact: RawFact) -> None:
        number = fact["process"]
        if "pid" in fact and number not in self.processes:
            parent = self.processes.get(fact.get("parent", -1))
            self.processes[number] = Running(limits=dict(parent.limits) if parent else {})
            self.pid = fact["pid"] if number == 0 else self.pid
        if fact.get("end") is not None:
            self.processes.pop(number, None)
        elif process := self.processes.get(number):
            freeze_process(fact)
            process.facts.update(cast(events.Process, fact))

    def _take_rows(self, section: Section) -> None:
        accounts, processes = self._accounts, self.processes
        if section.name == "totals":
            for time, number, *amounts in section.rows():
                self.time = max(self.time, time / 1e6)
                if number in accounts:
                    account, counted = accounts[number]
                    self.totals[account] = amounts[counted]
        elif section.name in ("changes", "levels"):
            if section.name == "levels":  # values, which put right whatever was lost
                for process in processes.values():
                    process.held.clear()
            for _, owner, number, _, _, size, count in section.rows():
                if owner in processes and number in accounts:
                    account, counted = accounts[number]
                    processes[owner].held[account] += count if counted else size
