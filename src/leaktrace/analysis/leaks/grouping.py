"""Groups growing sites by their cause, so that one mistake is one finding."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from leaktrace.analysis.leaks import growth
from leaktrace.analysis.leaks.candidates import Candidate, Candidates, least_of, majority
from leaktrace.analysis.leaks.one_line import Lines
from leaktrace.analysis.leaks.site_floors import SiteFloors, sum_rows
from leaktrace.analysis.results import NATIVE, Holder, Site
from leaktrace.trace.recording import Recording

# Where several resources grow for one cause, the first of these is the cause of the others.
CAUSES_FIRST = {"process": 0, "thread": 1, "shm": 2, "fd": 3, "device": 4, "pinned": 5, "mmap": 6, "heap": 6}
# Their arrays are kept for all kinds of reason, so that two of their lines grow says nothing.
_GENERIC_LIBRARIES = (None, "numpy")
_SMALL_SITE = 3  # times the least growth that is an alarm
_MOST_NAMED = 40  # rows of a sum whose stacks are looked at
_LAST_REFERENCE = re.compile(r"(\.\w+|\[[^[]*\])$")
_IN_STEP = 0.2  # of their rates, since containers are counted at different moments


@dataclass(eq=False)
class Group:
    lead: Candidate  # the largest site of the resource that heads the finding
    members: list[Candidate]  # with `lead`
    holder: Holder | None
    first_round: int
    scattered_rows: list[int] = field(default_factory=list)  # further sites of the lead's resource, too small to name
    abandoned: frozenset[int] = frozenset()  # the processes that it left running

    @property
    def own(self) -> list[Candidate]:
        """The members of the lead's resource."""
        return [one for one in self.members if (one.resource, one.device) == (self.lead.resource, self.lead.device)]

    @property
    def other_holders(self) -> list[tuple[Holder, float]]:
        """Those of other mistakes beneath the lead's line, each with its part of the group's growth."""
        holder = self.lead.holder
        if holder is None or holder is not self.holder:
            return []
        seen = sum(one.share or 0 for one in (holder, *holder.beside))
        part = self.lead.gain / sum(one.gain for one in self.own)
        # Containers that gain items in step may well hold the same ones.
        others = (one for one in holder.beside if one.path != holder.path and not _in_step(holder, one))
        return [(one, part * (one.share or 0) / seen) for one in others]

    @property
    def shares(self) -> pd.DataFrame:
        return pd.concat([one.shares for one in self.own], ignore_index=True)


def group_candidates(recording: Recording, certain: list[Candidate], lesser: list[Candidate]) -> list[Group]:
    """Each of the certain candidates heads a group or joins one. A lesser one can only join."""
    groups: list[Group] = []
    lines = Lines(recording)
    for candidate in _causes_first(certain) + _causes_first(lesser):
        group = _group_for(lines, groups, candidate)
        if group is not None:
            group.members.append(candidate)
            if group.holder is None and candidate.certain and _can_lend_holder(group, candidate):
                group.holder = candidate.holder
        elif candidate.certain:
            left = _left_running(recording, candidate) if candidate.resource == "process" else frozenset()
            groups.append(Group(candidate, [candidate], candidate.holder, candidate.first_round, abandoned=left))
    return groups


def join_sums(recording: Recording, groups: list[Group]) -> list[Group]:
    """A group that only its sum showed may be the rest of another."""
    joined: list[Group] = []
    lines = Lines(recording)
    for group in groups:
        lead = group.lead
        alike = [one for one in joined if (one.lead.resource, one.lead.device) == (lead.resource, lead.device)]
        whole = _group_for(lines, alike, lead)
        if whole is None:
            joined.append(group)
        else:
            whole.members += group.members
            whole.scattered_rows += group.scattered_rows
    return joined


def _group_for(lines: Lines, groups: list[Group], candidate: Candidate) -> Group | None:
    ties = (_same_holder, partial(_same_line, lines), _left_with_workers, partial(_same_structure, lines))
    return next((group for belongs in ties for group in groups if belongs(group, candidate)), None)


def scattered_groups(
    sites: SiteFloors, candidates: Candidates, taken: set[int], plausible: Callable[[Candidate], bool]
) -> list[Group]:
    """Leaks that are spread so thinly that only a sum shows them: of a line's vias, or of a resource's small sites."""

    def group_of(rows: np.ndarray, rise: growth.Rise | None) -> Group | None:
        if len(rows) < 2 or rise is None or not rise.certain:
            return None
        gains = sites.floors[rows, -1] - sites.floors[rows, rise.first_round]
        named = rows[np.argsort(-gains, kind="stable")][: min(_MOST_NAMED, (gains > 0).sum())].tolist()
        members = candidates.describe(named, dict.fromkeys(named, rise))
        if not members or not plausible(members[0]):
            return None
        unnamed = sorted(set(rows) - {one.row for one in members})
        group = Group(members[0], members, None, rise.first_round, unnamed)
        holder = candidates.holder_of(group.lead.resource, group.shares, rise.first_round)
        group.holder = holder if holder and holder.kind != NATIVE else None
        return group

    table, groups = sites.table, []
    left = ~np.isin(table.index, list(taken))
    for rows, rise in _rising_lines(sites, np.flatnonzero(left)):
        if group := group_of(rows, rise):
            groups.append(group)
            left[rows] = False
    for _, small in table[left & _creep(sites)].groupby(["account", "role"]):
        # Holding the sum to a higher bar keeps a few unrelated steps from adding up to an alarm.
        rows, least = small.index.to_numpy(), 2 * least_of(small.resource.iat[0])
        if group := group_of(rows, growth.find_rise(sites.series(rows), least)):
            groups.append(group)
    return groups


def _rising_lines(sites: SiteFloors, rows: np.ndarray) -> list[tuple[np.ndarray, growth.Rise]]:
    """Tests the sum of each line's rows. All lines take part, since the test allows for how many there are."""
    lines = sites.table.iloc[rows].groupby(["account", "role", "frame"], sort=False)
    if lines.ngroups == len(rows):
        return []
    numbers = lines.ngroup().to_numpy()
    floors, variances = (sum_rows(own[rows], numbers, lines.ngroups) for own in (sites.floors, sites.variances))
    least = lines.resource.first().map(least_of).to_numpy(float)
    rises = growth.find_rises(growth.Series(floors, variances, sites.rounds.positions), least)
    return [(rows[numbers == line], rise) for line, rise in rises.items()]


def _creep(sites: SiteFloors) -> np.ndarray:
    """Which rows move by little, and more than once."""
    floors = sites.floors[:, sites.rounds.warm_up :]
    moves, largest_step = np.ptp(floors, axis=1), np.diff(floors).max(axis=1)
    least = sites.table.resource.map(least_of).to_numpy(float)
    # Lines that each take something once, like the cells of a notebook, have no cause in common.
    once = (largest_step > moves * 0.8) & (largest_step >= least / 4)
    return np.asarray((moves > 0) & (moves < _SMALL_SITE * least) & ~once)


def _causes_first(candidates: list[Candidate]) -> list[Candidate]:
    """Within a resource, the largest line first; and within a line, the largest part that has its whole stack."""
    lines: dict[tuple[str, Site], float] = defaultdict(float)
    for one in candidates:
        lines[one.resource, one.site] += one.gain * one.written
    return sorted(
        candidates,
        key=lambda one: (CAUSES_FIRST[one.resource], -lines[one.resource, one.site], one.code.pooled, -one.gain),
    )


def _left_running(recording: Recording, candidate: Candidate) -> frozenset[int]:
    processes = recording.processes
    return frozenset(np.flatnonzero(processes.origin.isin(candidate.shares["stack"]).to_numpy()).tolist())


def _same_holder(group: Group, candidate: Candidate) -> bool:
    return group.holder is not None and candidate.holder is not None and not _other_holder(group, candidate)


def _other_holder(group: Group, candidate: Candidate) -> bool:
    one, other = group.holder, candidate.holder
    if one is None or other is None or one.path == other.path:
        return False
    return not (candidate.phase == group.lead.phase and _filled_together(one, other))


def _filled_together(one: Holder, other: Holder) -> bool:
    """Two containers of one object that gain their items in step, like a metric's predictions and targets."""
    owners = [_LAST_REFERENCE.sub("", holder.path) for holder in (one, other)]
    return owners[0] == owners[1] and _in_step(one, other)


def _in_step(one: Holder, other: Holder) -> bool:
    rates = one.items_per_second, other.items_per_second
    return bool(rates[0] and rates[1] and math.isclose(rates[0], rates[1], rel_tol=_IN_STEP))


def _same_line(lines: Lines, group: Group, candidate: Candidate) -> bool:
    if candidate.site.file is None or (_other_holder(group, candidate) and candidate.resource == group.lead.resource):
        return False
    return any(one.site == candidate.site and not lines.apart(one, candidate) for one in group.members)


def _left_with_workers(group: Group, candidate: Candidate) -> bool:
    """An abandoned worker or loader takes with it all that it holds."""
    if group.lead.resource not in ("process", "thread"):
        return False
    if _is_in_its_threads(group, candidate):
        return True
    if (
        group.lead.code.loader
        and candidate.code.loader
        and candidate.holder is None
        and candidate.phase == group.lead.phase
    ):
        return True
    return bool(majority(candidate.shares, candidate.shares.process.isin(group.abandoned).to_numpy()))


def _is_in_its_threads(group: Group, candidate: Candidate) -> bool:
    is_alike = group.lead.resource == "thread" and group.lead.role == candidate.role
    return is_alike and candidate.holder is not None and candidate.holder.is_in_each_thread


def _same_structure(lines: Lines, group: Group, candidate: Candidate) -> bool:
    """Lines that build one thing in one library, such as the layers of a graph or the parts of a figure."""
    lead = group.lead
    if _other_holder(group, candidate) or candidate.role != lead.role or candidate.code.library in _GENERIC_LIBRARIES:
        return False
    if candidate.code.library != lead.code.library or candidate.phase != lead.phase or lead.code.loader:
        return False
    if lines.apart(lead, candidate):
        return False
    holder, framework = group.holder or candidate.holder, lead.code.framework
    # A container of plain tensors explains its own blocks, and no others.
    return (
        holder is None or holder.holds_graph or holder.keeps_whole_objects or not (framework and framework.keeps_graphs)
    )


def _can_lend_holder(group: Group, candidate: Candidate) -> bool:
    """What keeps a small part need not keep the whole."""
    if candidate.holder is None or candidate.holder.capacity:  # its bound would excuse the whole
        return False
    is_whole = candidate.holder.keeps_whole_objects or _is_in_its_threads(group, candidate)
    if is_whole and candidate.resource != group.lead.resource:
        return True
    # A native thread has no object, but what keeps the descriptors that its line opened keeps it too.
    if group.lead.resource in ("process", "thread") and (
        candidate.resource != "fd" or candidate.holder.is_a_librarys_thread
    ):
        return False
    if candidate.resource != group.lead.resource:
        return candidate.site == group.lead.site
    return candidate.holder.holds_graph or candidate.gain >= group.lead.gain / 4
