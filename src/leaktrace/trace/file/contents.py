"""What one file holds, in the file's own numbers and on its own clock."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable, cast

from leaktrace.trace import events
from leaktrace.trace.file import container
from leaktrace.trace.file.chunks import ChunkScanner
from leaktrace.trace.file.detail import splice
from leaktrace.trace.file.holes import Hole
from leaktrace.trace.file.parsing import PROCESS_KEYS, STACK_KEYS, RawFact, freeze_process, is_well_formed, parse_facts
from leaktrace.trace.file.sections import parse_chunk
from leaktrace.trace.file.tables import Table

_CHANGES = ("changes", "detail_changes")
_DETAIL = ("detail_snapshots", "detail_changes")
_FOLDED_KEYS = frozenset({"parent", "pid", "command", "origin", "forked", "traced", "environment", "end", "exit"})
_NUMBERED_KEYS = PROCESS_KEYS | STACK_KEYS
_CHUNKS_PER_REPORT = 2000
_TOTALS_COLUMNS = len(container.TABLES["totals"])
_totals_header = partial(container.SECTION.pack, container.TABLE_NUMBERS["totals"], container.ROWS, _TOTALS_COLUMNS)


@dataclass
class Thinned:
    """What thinning has done to a file so far."""

    processes: int = 0  # that are forgotten
    snapshots: int = 0
    stretch: float = 0.0  # seconds, of which each keeps its lowest snapshots
    size: int = 0  # that was left


class Contents:
    def __init__(self, path: str) -> None:
        self.scanner = ChunkScanner(path)
        self.tables = {name: Table(name) for name in container.TABLES}
        self.job: RawFact = {}
        self.processes: dict[int, events.Process] = {}  # each one's facts, folded
        self.accounts: dict[int, tuple[str, str | None, str]] = {}
        self.frames: dict[int, tuple[Any, ...]] = {}
        self.facts: dict[str, list[RawFact]] = defaultdict(list)
        self.mentioned_processes: set[int] = set()
        self.mentioned_stacks: set[int] = set()
        self.last_fact = 0.0
        self.holes: list[Hole] = []
        self.damaged = 0  # stretches of the file that could not be read
        self.malformed = 0  # facts
        self.thinned = Thinned()
        self._chunks_with_changes = 0
        self._labels: set[int] = set()
        self._shared: dict[Any, Any] = {}

    @property
    def is_damaged(self) -> bool:
        return bool(self.damaged or self.holes or self.scanner.damaged_beginning or self.scanner.damaged_tail)

    def read_on(self, progress: Callable[[], None]) -> None:
        """Takes in the chunks that are new."""
        totals = self.tables["totals"]
        for number, (earlier, plain) in enumerate(self.scanner.scan(), 1):
            if plain and earlier == self._chunks_with_changes and _holds_only_totals(plain):
                totals.add(container.ROWS, _TOTALS_COLUMNS, plain[container.SECTION.size :])
            elif plain is None or not self._take(earlier, plain):
                self.damaged += 1
            if number % _CHUNKS_PER_REPORT == 0:
                progress()

    def _take(self, earlier: int, plain: bytes) -> bool:
        parsed = parse_chunk(plain)
        # A chunk that comes a second time, or late, would add its changes to the wrong sums.
        if parsed is None or earlier < self._chunks_with_changes:
            return False
        tables, facts, repeated = parsed
        if earlier > self._chunks_with_changes:
            self.holes.append(Hole(self._last_of("snapshot", -1), self._last_of("time", 0)))
        names = set()
        for name, layout, count, content in tables:
            names.add(name)
            if name != "levels":
                self.tables[name].add(layout, count, content)
            elif self.holes and self.holes[-1].levels is None:
                levels = Table(name)
                levels.add(layout, count, content)
                self.holes[-1].levels = levels.columns()
        self._chunks_with_changes = earlier + (not names.isdisjoint(_CHANGES))
        if not names.isdisjoint(_DETAIL):
            splice(self.tables, after=self.holes[-1].after if self.holes else None)
            self.tables.update({name: Table(name) for name in _DETAIL})
        for fact in facts:
            self._take_fact(fact)
        if repeated and self.is_damaged:
            for content in repeated:
                for fact in parse_facts(content) or ():
                    self._take_fact(fact)
        return True

    def _last_of(self, column: str, default: int) -> Any:
        """Of the last snapshot so far."""
        values = self.tables["snapshots"].columns()[column]
        return values.max().item() if len(values) else default

    def _take_fact(self, fact: RawFact) -> None:
        if not is_well_formed(fact):
            self.malformed += 1
            return
        kind = fact["kind"]
        if fact["time"] > self.last_fact:
            self.last_fact = fact["time"]
        for key in _NUMBERED_KEYS.intersection(fact):
            if fact[key] is not None:
                (self.mentioned_processes if key in PROCESS_KEYS else self.mentioned_stacks).add(fact[key])
        if kind == "process":
            self._fold_process(fact)
        elif kind == "frames":
            self.frames.update((row[0], tuple(row[1:7])) for row in fact["frames"])
        elif kind == "account":
            self.accounts[fact["account"]] = (fact["resource"], fact.get("device"), fact["level"])
        elif kind == "job":
            self.job.update(fact)
        elif kind == "label" and fact["label"] in self._labels:
            return  # each worker repeats it
        else:
            if kind == "label":
                self._labels.add(fact["label"])
            self.facts[kind].append(self._compact(fact))

    def _fold_process(self, fact: RawFact) -> None:
        freeze_process(fact)
        known = self.processes.setdefault(fact["process"], {"start": fact["time"]})
        if "pid" in fact:
            known["start"] = min(known["start"], fact["time"])
        elif "pid" not in known and self.holes:  # its start was lost
            known["start"] = min(known["start"], self.holes[-1].time)
        known.update(cast(events.Process, {key: value for key, value in fact.items() if key in _FOLDED_KEYS}))

    def _compact(self, fact: RawFact) -> RawFact:
        """The parser makes new strings of the same keys in every chunk."""
        share = self._shared.setdefault
        return {share(key, key): share(value, value) if type(value) is str else value for key, value in fact.items()}


def _holds_only_totals(plain: bytes) -> bool:
    """Nearly every chunk of a long run does."""
    size = len(plain) - container.SECTION.size
    return size > 0 and size % (8 * _TOTALS_COLUMNS) == 0 and plain.startswith(_totals_header(size))
