"""Puts the contents of one or several files on one clock and in one set of numbers."""

from __future__ import annotations

import shlex
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from leaktrace.trace import events
from leaktrace.trace.file import container
from leaktrace.trace.file.contents import Contents
from leaktrace.trace.file.damage import damage_notices
from leaktrace.trace.file.holes import mend
from leaktrace.trace.file.parsing import (
    KINDS_WITH_NESTED_STACKS,
    PROCESS_KEYS,
    STACK_KEYS,
    RawFact,
    nested_stacks,
    with_nested_stacks,
)
from leaktrace.trace.file.stacks import Forest, text_column
from leaktrace.trace.numbering import Numbering, in_or_below_cycle, translate
from leaktrace.trace.ranks import rank_in
from leaktrace.trace.recording import Job, Recording, Stretch
from leaktrace.trace.roles import assign_roles
from leaktrace.trace.sums import Columns, in_order, rows_of

_UNDEFINED_ACCOUNT = ("unknown", None, "live")
_MOST_ACCOUNTS = 4096
_USUAL_SAMPLE_BYTES = 256 << 10
_JOB_KEYS = (
    "host",
    "command",
    "cwd",
    "started",
    "sample_bytes",
    "native",
    "page_size",
    "version",
    "environment",
    "age",
)


def assemble(files: list[Contents]) -> Recording:
    files = sorted(files, key=_lowest_rank_and_host)
    earliest = min((file.job["started"] for file in files if file.job.get("started")), default=0.0)
    forest = Forest()
    accounts: dict[tuple[str, str | None, str], int] = {}
    parts: list[_Part] = []
    for file in files:
        start = (file.job.get("started") or earliest) - earliest
        parts.append(_Part(file, len(parts), start, sum(len(part.processes.added) for part in parts), forest, accounts))
    snapshots = _number_snapshots(parts)
    frames, nodes, stacks = forest.finish()
    return Recording(
        jobs=[part.job() for part in parts],
        processes=_process_table([row for part in parts for row in part.process_rows()]),
        accounts=_account_table(list(accounts)),
        snapshots=snapshots,
        changes=_joined([part.rows("changes") for part in parts], "snapshot"),
        churn=_joined([part.rows("churn") for part in parts], "time"),
        totals=_joined([part.rows("totals") for part in parts], "time"),
        frames=frames,
        nodes=nodes,
        stacks=stacks,
        facts=_joined_facts(parts),
    )


class _Part:
    """One file, and how its numbers become the recording's."""

    def __init__(
        self, file: Contents, index: int, start: float, first_process: int, forest: Forest, accounts: dict[Any, int]
    ) -> None:
        self.file, self.index, self.start = file, index, start
        self.tables = {name: table.columns() for name, table in file.tables.items()}
        mended = mend(self.tables["changes"], self.tables["snapshots"], file.holes, file.processes, "end" in file.facts)
        self.tables["changes"], self._holes, self._too_low = mended.changes, mended.lost, mended.low
        self.notices = damage_notices(file, mended)
        processes, stacks = _mentioned(file)
        self.processes = Numbering(processes, self._columns("process"), first_process)
        self.stacks = forest.add(
            file.frames, self.tables["nodes"], self.tables["stacks"], stacks, self._columns("stack")
        )
        self.old_accounts = Numbering(file.accounts, self._columns("account")).known
        keys = [file.accounts.get(number, _UNDEFINED_ACCOUNT) for number in self.old_accounts.tolist()]
        numbers = [accounts.setdefault(key, len(accounts)) for key in keys]
        if len(accounts) > _MOST_ACCOUNTS:
            raise OverflowError(f"{len(accounts)} accounts")
        self.new_accounts = np.array(numbers, np.int16)
        self.old_snapshots, self.snapshot_rows = np.unique(self.tables["snapshots"]["snapshot"], return_index=True)
        self.new_snapshots = np.empty(0, np.int32)

    def job(self) -> Job:
        file = self.file
        job = Job(file.scanner.path, **{key: file.job[key] for key in _JOB_KEYS if file.job.get(key) is not None})
        last_times = [times.max() for times in self._columns("time") if len(times)]
        job.start, job.end = self.start, self.start + float(max([file.last_fact, *last_times]))
        if file.is_damaged and not file.job:
            job.sample_bytes = _USUAL_SAMPLE_BYTES  # or the luck of sampling would count as growth
        job.forgotten_processes, job.forgotten_snapshots = file.thinned.processes, file.thinned.snapshots
        job.holes = self._on_our_clock(self._holes)
        job.too_low = {self.processes.one(old) or 0: self._on_our_clock(own) for old, own in self._too_low.items()}
        job.process = self.processes.one(0) if 0 in file.processes else None
        lost = {gap.get("process"): gap.get("lost") or 0 for gap in file.facts.get("gap", ())}
        job.lost_records = sum(lost.values())
        for end in file.facts.get("end", ()):
            job.complete, job.exit, job.lost_records = True, end.get("exit"), end.get("lost_records") or 0
            job.was_left = bool(end.get("left"))
        return job

    def snapshots(self) -> Columns:
        table = self.tables["snapshots"]
        reasons = table["reason"][self.snapshot_rows]
        return {
            # Differences add up only in the order of their numbers, so that order wins over a clock that stepped back.
            "time": np.maximum.accumulate(table["time"][self.snapshot_rows]) + self.start,
            "reason": np.where((reasons >= 0) & (reasons < len(container.REASONS)), reasons, 0),
            "job": np.full(len(reasons), self.index, np.int32),
        }

    def rows(self, name: str) -> Columns:
        rows = dict(self.tables[name])
        if name == "changes":
            rows = self._with_new_snapshots(rows)
        elif self.start:
            rows["time"] = rows["time"] + self.start
        rows["account"] = translate(rows["account"], self.old_accounts, self.new_accounts)
        if name == "totals":
            return {"time": rows["time"], "job": np.full(len(rows["time"]), self.index, np.int16), **rows}
        return {**rows, "process": self.processes(rows["process"]), "stack": self.stacks(rows["stack"])}

    def process_rows(self) -> list[tuple[Any, ...]]:
        known = self.file.processes
        processes = {number: known.get(number, {}) for number in self.processes.added.tolist()}
        for number in _with_circular_ancestry(processes):
            processes[number] = {**processes[number], "parent": None}
        roles = assign_roles(processes, self.file.facts)
        host = self.file.job.get("host") or ""
        return [
            (
                *(self.processes.one(fact.get("parent")), self.index, host, fact.get("pid") or 0, *roles[number]),
                _command_line(fact.get("command", ())),
                self.start + fact.get("start", 0.0),
                np.nan if (end := fact.get("end")) is None else self.start + end,
                *(fact.get("exit"), self.stacks.one(fact.get("origin") or 0)),
                *(bool(fact.get("forked")), bool(fact.get("traced", True))),
            )
            for number, fact in processes.items()
        ]

    def renumbered(self, fact: RawFact) -> RawFact:
        fact = {**fact, "job": self.index}
        if self.start:
            fact["time"] += self.start
        for key in PROCESS_KEYS.intersection(fact):
            fact[key] = self.processes.one(fact[key])
        for key in STACK_KEYS.intersection(fact):
            fact[key] = self.stacks.one(fact[key] or 0)
        if fact.get("snapshot") is not None:
            fact["snapshot"] = self._snapshot_numbers.get(fact["snapshot"])
        if fact.get("snapshot", 0) is None:
            del fact["snapshot"]
        if fact["kind"] in KINDS_WITH_NESTED_STACKS:
            lists = {key: value for key, value in fact.items() if type(value) is list}
            fact.update(with_nested_stacks(lists, self.stacks.one))
        if fact["kind"] == "left_behind":
            fact["segments"] = [
                [name, size, self.processes.one(creator), self.stacks.one(stack)]
                for name, size, creator, stack, *_ in fact["segments"]
            ]
        return fact

    @cached_property
    def _snapshot_numbers(self) -> dict[int, int]:
        return dict(zip(self.old_snapshots.tolist(), self.new_snapshots.tolist()))

    def _on_our_clock(self, stretches: list[Stretch]) -> list[Stretch]:
        return [(start + self.start, end + self.start) for start, end in stretches]

    def _with_new_snapshots(self, rows: Columns) -> Columns:
        """A change belongs to the first snapshot that is not before it. Those after the last are not due yet."""
        rows = in_order(rows, "snapshot")
        numbers = rows["snapshot"]
        limits = np.iinfo(numbers.dtype)
        ends = np.searchsorted(numbers, self.old_snapshots.clip(limits.min, limits.max).astype(numbers.dtype), "right")
        due = ends[-1] if len(ends) else 0
        return {**rows_of(rows, slice(due)), "snapshot": np.repeat(self.new_snapshots, np.diff(ends, prepend=0))}

    def _columns(self, name: str) -> list[np.ndarray]:
        tables = (self.tables[table] for table in ("snapshots", "changes", "churn", "totals"))
        return [table[name] for table in tables if name in table]


def _lowest_rank_and_host(file: Contents) -> tuple[float, str, float]:
    ranks = [
        rank_in(dict(variables)) for variables in {fact.get("environment", ()) for fact in file.processes.values()}
    ]
    ranks += [fact.get("rank") for fact in file.facts.get("role", ())]
    lowest = min((rank for rank in ranks if rank is not None), default=np.inf)
    return lowest, file.job.get("host") or "", file.job.get("started") or 0.0


def _mentioned(file: Contents) -> tuple[set[int], set[int]]:
    """The processes and the stacks that facts speak of."""
    processes: set[Any] = set(file.mentioned_processes)
    stacks: set[Any] = set(file.mentioned_stacks)
    stacks.update(nested_stacks([file.facts.get(kind) for kind in KINDS_WITH_NESTED_STACKS]))
    for fact in file.facts.get("left_behind", ()):
        processes.update(segment[2] for segment in fact["segments"])
        stacks.update(segment[3] for segment in fact["segments"])
    return processes - {None}, stacks - {None}


def _with_circular_ancestry(processes: dict[int, events.Process]) -> list[int]:
    rows: dict[int | None, int] = {number: row for row, number in enumerate(processes)}
    parents = np.array([rows.get(fact.get("parent"), -1) for fact in processes.values()], np.int64)
    return np.array(list(processes), np.int64)[in_or_below_cycle(parents, parents < 0)].tolist()


def _number_snapshots(parts: list[_Part]) -> pd.DataFrame:
    tables = [part.snapshots() for part in parts]
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    order = np.argsort(joined["time"], kind="stable")
    numbers = np.argsort(order).astype(np.int32)
    for part in parts:
        part.new_snapshots = numbers[joined["job"] == part.index]
    return pd.DataFrame(
        {
            "snapshot": np.arange(len(order), dtype=np.int32),
            "time": joined["time"][order],
            "reason": pd.Categorical.from_codes(joined["reason"][order], pd.Index(container.REASONS)),
            "job": joined["job"][order],
        }
    )


def _joined(tables: list[Columns], key: str) -> pd.DataFrame:
    rows = tables[0]
    if len(tables) > 1:
        rows = {name: np.concatenate([table.pop(name) for table in tables]) for name in list(rows)}
    return pd.DataFrame(in_order(rows, key), copy=False)


def _joined_facts(parts: list[_Part]) -> dict[str, list[RawFact]]:
    joined: dict[str, list[RawFact]] = defaultdict(list)
    for part in parts:
        for kind, facts in (*part.file.facts.items(), ("notice", part.notices)):
            joined[kind] += map(part.renumbered, facts)
    return {kind: sorted(facts, key=lambda fact: fact["time"]) for kind, facts in joined.items() if facts}


@lru_cache(maxsize=256)
def _command_line(words: tuple[str, ...]) -> str:
    return shlex.join(words)


def _process_table(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    types: dict[str, Any] = {
        "parent": "Int64",
        "job": "int32",
        "host": object,
        "pid": "int64",
        "role": object,
        "rank": "Int64",
    }
    types |= {"command": object, "start": "float64", "end": "float64", "exit": "Int64", "origin": "int32"}
    types |= {"forked": "bool", "traced": "bool"}
    columns = {name: pd.Series([row[at] for row in rows], dtype=kind) for at, (name, kind) in enumerate(types.items())}
    return pd.DataFrame({"process": np.arange(len(rows), dtype=np.int32), **columns})


def _account_table(keys: list[tuple[str, str | None, str]]) -> pd.DataFrame:
    columns = {name: text_column([key[at] for key in keys]) for at, name in enumerate(("resource", "device", "level"))}
    return pd.DataFrame({"account": np.arange(len(keys), dtype=np.int16), **columns})
