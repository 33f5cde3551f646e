"""Groups growing sites by their cause, so that one mistake is one finding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from leaktrace.analysis import trend
from leaktrace.analysis.code import TENSOR_LIBRARIES
from leaktrace.analysis.results import Holder
from leaktrace.analysis.site_floors import SiteFloors
from leaktrace.analysis.suspects import Suspect, Suspects, least_of, majority
from leaktrace.trace.recording import Recording

# Where several resources grow for one cause, the first of these is the cause of the others.
_CAUSES_FIRST = {"process": 0, "thread": 1, "shm": 2, "fd": 3, "device": 4, "pinned": 5, "mmap": 6, "heap": 6}
# Their arrays are kept for all kinds of reason, so that two of their lines grow says nothing.
_GENERIC_LIBRARIES = (None, "numpy")
_SMALL_SITE = 3  # times the least growth that is an alarm


@dataclass(eq=False)
class Cause:
    lead: Suspect  # the largest site of the resource that heads the finding
    members: list[Suspect]  # with `lead`
    holder: Holder | None
    first_round: int
    scattered_rows: list[int] = field(default_factory=list)  # further sites of the lead's resource, too small to name
    abandoned: frozenset[int] = frozenset()  # the processes that it left running

    @property
    def own(self) -> list[Suspect]:
        """The members of the lead's resource."""
        return [one for one in self.members if (one.resource, one.device) == (self.lead.resource, self.lead.device)]

    @property
    def shares(self) -> pd.DataFrame:
        return pd.concat([one.shares for one in self.own], ignore_index=True)


def group_suspects(recording: Recording, certain: list[Suspect], lesser: list[Suspect]) -> list[Cause]:
    """Each of the certain suspects heads a cause or joins one. A lesser one can only join."""
    causes: list[Cause] = []
    for suspect in _causes_first(certain) + _causes_first(lesser):
        cause = next((cause for shares_cause in _TIES for cause in causes if shares_cause(cause, suspect)), None)
        if cause is not None:
            cause.members.append(suspect)
            if cause.holder is None and suspect.certain and _can_lend_holder(cause, suspect):
                cause.holder = suspect.holder
        elif suspect.certain:
            left = _left_running(recording, suspect) if suspect.resource == "process" else frozenset()
            causes.append(Cause(suspect, [suspect], suspect.holder, suspect.first_round, abandoned=left))
    return causes


def scattered_causes(
    sites: SiteFloors, suspects: Suspects, taken: set[int], plausible: Callable[[Suspect], bool]
) -> list[Cause]:
    """Leaks that are spread so thinly that only the sum of a resource's small sites shows them."""
    table, floors = sites.table, sites.floors[:, sites.plan.warm_up :]
    moves = np.ptp(floors, axis=1)
    least = table.resource.map(least_of).to_numpy(float)
    # Lines that each take something once, like the cells of a notebook, have no cause in common.
    largest_step = np.diff(floors).max(axis=1)
    once = (largest_step > moves * 0.8) & (largest_step >= least / 4)
    small = suspects.judged & (moves > 0) & (moves < _SMALL_SITE * least) & ~once
    small[list(taken)] = False
    causes = []
    for _, pool in table[small].groupby(["account", "role"]):
        rows = pool.index.to_numpy()
        # Holding the sum to a higher bar keeps a few unrelated steps from adding up to an alarm.
        rise = trend.find_rise(sites.series(rows), 2 * least_of(pool.resource.iat[0]))
        if len(rows) < 2 or rise is None or not rise.certain:
            continue
        gains = sites.floors[rows, -1] - sites.floors[rows, rise.first_round]
        named = rows[np.argsort(-gains, kind="stable")][: min(40, (gains > 0).sum())].tolist()
        members = suspects.describe(named, dict.fromkeys(named, rise))
        if members and plausible(members[0]):
            cause = Cause(members[0], members, None, rise.first_round, sorted(set(rows) - {one.row for one in members}))
            cause.holder = suspects.holder_of(cause.lead.resource, cause.shares, rise.first_round)
            causes.append(cause)
    return causes


def _causes_first(suspects: list[Suspect]) -> list[Suspect]:
    return sorted(suspects, key=lambda one: (_CAUSES_FIRST[one.resource], -one.gain * one.written))


def _left_running(recording: Recording, suspect: Suspect) -> frozenset[int]:
    processes = recording.processes
    return frozenset(np.flatnonzero(processes.origin.isin(suspect.shares["stack"]).to_numpy()).tolist())


def _same_holder(cause: Cause, suspect: Suspect) -> bool:
    return cause.holder is not None and suspect.holder is not None and cause.holder.path == suspect.holder.path


def _other_holder(cause: Cause, suspect: Suspect) -> bool:
    return cause.holder is not None and suspect.holder is not None and cause.holder.path != suspect.holder.path


def _same_line(cause: Cause, suspect: Suspect) -> bool:
    if suspect.site.file is None or (_other_holder(cause, suspect) and suspect.resource == cause.lead.resource):
        return False
    return any(one.site == suspect.site for one in cause.members)


def _left_with_workers(cause: Cause, suspect: Suspect) -> bool:
    """An abandoned worker or loader takes with it all that it holds."""
    if cause.lead.resource not in ("process", "thread"):
        return False
    if cause.lead.code.loader and suspect.code.loader and suspect.holder is None and suspect.phase == cause.lead.phase:
        return True
    return bool(majority(suspect.shares, suspect.shares.process.isin(cause.abandoned).to_numpy()))


def _same_structure(cause: Cause, suspect: Suspect) -> bool:
    """Lines that build one thing in one library, such as the layers of a graph or the parts of a figure."""
    lead = cause.lead
    if _other_holder(cause, suspect) or suspect.role != lead.role or suspect.code.library in _GENERIC_LIBRARIES:
        return False
    if suspect.code.library != lead.code.library or suspect.phase != lead.phase or lead.code.loader:
        return False
    holder = cause.holder or suspect.holder
    # A container of plain tensors explains its own blocks, and no others.
    return holder is None or holder.holds_graph or lead.code.library not in TENSOR_LIBRARIES


def _can_lend_holder(cause: Cause, suspect: Suspect) -> bool:
    """What keeps a small part need not keep the whole."""
    if suspect.holder is None or cause.lead.resource in ("process", "thread"):
        return False
    if suspect.resource != cause.lead.resource:
        return suspect.site == cause.lead.site
    return suspect.holder.holds_graph or suspect.gain >= cause.lead.gain / 4


_TIES = (_same_holder, _same_line, _left_with_workers, _same_structure)
