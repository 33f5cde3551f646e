"""What each test left behind, and what keeps it."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leaktrace.analysis.leaks.holders.describing import Chosen, describe
from leaktrace.analysis.leaks.holders.growing import Growing, is_common
from leaktrace.analysis.leaks.holders.tree import TOP, Tree
from leaktrace.analysis.leaks.suites.runner import Stacks, runner_keeps
from leaktrace.analysis.results import GARBAGE, NATIVE, VARIABLE, Holder
from leaktrace.analysis.schedule.suites import SESSION, Suite, Test
from leaktrace.analysis.usage.levels import live_at, snapshot_of
from leaktrace.analysis.via import via_frames
from leaktrace.trace import events
from leaktrace.trace.recording import INHERITED, Recording
from leaktrace.trace.resources import COUNTED_RESOURCES, TRACED_RESOURCES
from leaktrace.trace.sums import KEYS

_RUNNER = Holder("", "", kind="runner")
_EXCUSED = (GARBAGE, _RUNNER.kind)
_MOST = 0.5  # of a stack's blocks, for what keeps them to count for all
_ONE_PLACE = 0.9  # of all graphs' nodes
_FEWEST_NODES = 16  # fewer are a few results that some test looked at

Line = tuple[int, int, int]  # an account, a site and a via


@dataclass(eq=False)
class Left:
    """What one test allocated at one stack and never freed."""

    test: Test
    label: int
    line: Line
    resource: str
    stack: int
    amount: int  # bytes, or a count
    blocks: int
    outlasts: bool  # it was still there when the runner had cleaned up
    holder: Holder | None

    @property
    def account(self) -> int:
        return self.line[0]

    @property
    def kept_by(self) -> str:
        """Empty unless a variable is known to keep it."""
        return self.holder.path if self.holder and self.holder.kind == VARIABLE else ""

    @property
    def container(self) -> str:
        """The same, without the entry: each test may add one of its own."""
        return self.kept_by.partition("[")[0]


def find_left(recording: Recording, suites: dict[int, Suite], stacks: Stacks) -> list[Left]:
    """Without imports, the session's fixtures, garbage, and what the runner makes or keeps."""
    keepers = {fact["process"]: fact for fact in recording.facts_of("search") if fact.get("purpose") == "tests"}
    searches = {process: _Search(recording, fact) for process, fact in keepers.items()}
    sites, vias, resources = recording.stacks.site.to_numpy(), via_frames(recording), list(recording.accounts.resource)
    found = []
    for process, account, label, stack, size, count, later in _rows(recording, suites).itertuples(index=False):
        test, resource = suites[process].by_label.get(label), resources[account]
        amount = count if resource in COUNTED_RESOURCES else size
        if test is None or test.scope == SESSION or amount <= 0 or stack <= INHERITED:
            continue
        if not stacks.is_runners(stack) and not stacks.is_import(stack):
            holder = searches[process].holder(resource, stack) if process in searches else None
            if not (holder and holder.kind == VARIABLE) and stacks.is_put_on_instance(stack):
                holder = _RUNNER
            line = account, int(sites[stack]), int(vias[stack])
            found.append(Left(test, label, line, resource, stack, amount, count, later >= _MOST * count, holder))
    _lend_holders(found)
    return [one for one in found if _is_the_tests(one)]


def _rows(recording: Recording, suites: dict[int, Suite]) -> pd.DataFrame:
    """What was live as the tests ended, and the count of it that was when the runner did."""
    moments = np.full((2, len(recording.processes)), -1)
    for process, suite in suites.items():
        assert suite.tests_end
        moments[:, process] = [snapshot_of(recording, fact) for fact in (suite.tests_end, suite.end or suite.tests_end)]
    first, last = (live_at(recording, at, recording.accounts_of(TRACED_RESOURCES)) for at in moments)
    return first.merge(last[[*KEYS, "count"]].rename(columns={"count": "later"}), "left", KEYS).fillna({"later": 0})


def _lend_holders(found: list[Left]) -> None:
    """A search tells little of a stack with few samples, so that takes the holder of its line in like tests."""
    amounts: dict[tuple[Line, str], dict[tuple[str, str], int]] = defaultdict(lambda: defaultdict(int))
    examples: dict[tuple[str, str], Holder] = {}
    for one in found:
        if one.holder:
            amounts[one.line, one.test.family][one.holder.kind, one.holder.path] += one.amount
            examples.setdefault((one.holder.kind, one.holder.path), one.holder)
    for one in found:
        if one.holder is None and (own := amounts.get((one.line, one.test.family))):
            one.holder = examples[max(own, key=own.__getitem__)]


def _is_the_tests(one: Left) -> bool:
    if one.holder and one.holder.kind in _EXCUSED:
        return False
    if not one.outlasts:
        # A fixture that closes its files and ends its threads owns them. That its memory goes with it shows nothing.
        return bool(one.kept_by) and one.resource not in COUNTED_RESOURCES
    # An exception keeps the variables of its frames, and no search sees into everything.
    return bool(one.kept_by) or not one.test.has_raised


class _Search:
    """The last search of one process for what its tests left."""

    def __init__(self, recording: Recording, fact: events.Search) -> None:
        self._recording, self._process, self._tree = recording, fact["process"], Tree(fact)
        self._held: dict[tuple[str, int], list[tuple[int, float]]] = defaultdict(list)
        for row in fact["held"]:
            amount = row["count"] if row["resource"] in COUNTED_RESOURCES else row["bytes"]
            self._held[row["resource"], row["stack"]].append((row["branch"], amount))
        self._sought = {(row["resource"], row["stack"]): row["bytes"] for row in fact["sought"]}
        libraries = {row.get("library") or "" for row in fact["unseen"]}
        self._libraries = [one for one in libraries if one and not is_common(os.path.basename(one))]
        self._nodes = self._tree.unseen("nodes")
        self._known: dict[tuple[str, int], Holder | None] = {}

    def holder(self, resource: str, stack: int) -> Holder | None:
        key = resource, stack
        if key not in self._known:
            site = Growing(self._recording, resource, {stack: 1.0}, {self._process: 1.0}, 0.0, self._tree.time)
            self._known[key] = self._choose(site, key)
        return self._known[key]

    def _choose(self, site: Growing, key: tuple[str, int]) -> Holder | None:
        holder = None
        if key in self._held:
            amounts = self._tree.sums(self._held[key])
            holder = self._at_meeting_point(site, amounts, _MOST * max(self._sought.get(key, 0), amounts[TOP]))
        if (holder and holder.kind != NATIVE) or key not in self._sought:
            return holder
        if not site.share_in_operators():
            return self._excuse(site) or holder
        # What a graph saves is out of sight. It is blamed only if there is one place with graphs.
        holder = self._at_meeting_point(site, self._nodes, max(_ONE_PLACE * self._nodes[TOP], _FEWEST_NODES))
        return holder and replace(holder, share=None)

    def _excuse(self, site: Growing) -> Holder | None:
        """An extension's objects keep memory out of sight. If most are the runner's or garbage, so may this be."""
        own = {library for library in self._libraries if site.share_in_libraries(library.__eq__)}
        objects = self._tree.unseen("objects", own.__contains__)
        holder = self._at_meeting_point(site, objects, _MOST * objects[TOP]) if own else None
        return holder if holder and holder.kind in _EXCUSED else None

    def _at_meeting_point(self, site: Growing, amounts: list[float], least: float) -> Holder | None:
        tree = self._tree
        branch = tree.meeting_point(amounts, amounts, lambda one: amounts[one] > least)
        if branch == TOP:
            return None
        route = [tree.references[one] for one in tree.route_to(branch)]
        beyond = [tree.references[one] for one in tree.heaviest_from(branch, amounts)]
        if runner_keeps(route if route[0].is_users else route + beyond):
            return _RUNNER
        return describe(Chosen(tree, branch, amounts, amounts[branch] / amounts[TOP], 0), site, self._process)
