"""Sites that grow, each with the evidence that ties it to a cause."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaktrace.analysis.code import Code, CodeReader
from leaktrace.analysis.leaks import growth
from leaktrace.analysis.leaks.holders import Growing, Holders
from leaktrace.analysis.leaks.site_floors import SiteFloors
from leaktrace.analysis.results import NATIVE, Holder, Site
from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.trace.resources import resource_of

_MOST_CANDIDATES = 40  # that rise, and as many that creep
_MAJORITY = 0.7  # of the gain


@dataclass(eq=False)
class Candidate:
    """One resource that grows at one site, in the processes of one role."""

    row: int  # of `SiteFloors`
    resource: str
    device: str | None
    level: str
    role: str
    site: Site
    rise: growth.Rise | None  # None if it grows too little to be a leak alone
    first_round: int
    gain: float
    shares: pd.DataFrame  # stack, label, process, gain
    phase: str | None
    code: Code  # of its largest stack
    holder: Holder | None  # a variable, or garbage
    written: float = 1.0  # the share of its gain that is resident
    unheld: Holder | None = None  # native code, which ties it to no other site

    @property
    def certain(self) -> bool:
        return self.rise is not None and self.rise.certain


def least_of(resource: str) -> int:
    """Less growth than this in all is no alarm."""
    return resource_of(resource).least_growth


def majority(shares: pd.DataFrame, values: np.ndarray, needed: float = _MAJORITY) -> Any:
    """The value that has most of the gain, if one has."""
    sums = shares.gain.groupby(values).sum()
    return sums.idxmax() if len(sums) and sums.max() >= needed * shares.gain.sum() else None


class Candidates:
    def __init__(self, sites: SiteFloors, schedule: Schedule) -> None:
        self._sites, self._schedule = sites, schedule
        self._code = CodeReader(sites.recording)
        self._holders: Holders | None = None
        self._least = sites.table.resource.map(least_of).to_numpy(float)
        self._gains = growth.lasting_gain(sites.floors)

    def rising(self) -> list[Candidate]:
        """The sites that pass the leak test alone, or may do so in a longer run."""
        sites = growth.Series(self._sites.floors, self._sites.variances, self._sites.rounds.positions)
        rises = growth.find_rises(sites, self._least)
        rows = self._largest_first(np.isin(np.arange(len(self._least)), list(rises)))
        return self.describe(sorted(rows, key=lambda row: not rises[row].certain)[:_MOST_CANDIDATES], rises)

    def creeping(self, but: list[Candidate]) -> list[Candidate]:
        """Sites that grow again and again, but by too little to tell. They may be part of a leak found elsewhere."""
        floors = self._sites.floors[:, self._sites.rounds.warm_up :]
        steps = np.diff(growth.envelope(floors)) > 0
        steady = (steps.sum(axis=1) >= 2) & steps[:, steps.shape[1] * 3 // 5 :].any(axis=1)
        chosen = steady & (self._gains > 2 * growth.deepest_fall(floors))
        chosen[[candidate.row for candidate in but]] = False
        return self.describe(self._largest_first(chosen)[:_MOST_CANDIDATES], {})

    def describe(self, rows: list[int], rises: dict[int, growth.Rise]) -> list[Candidate]:
        firsts = [rises[row].first_round if row in rises else self._sites.rounds.warm_up for row in rows]
        described = zip(rows, firsts, self._sites.shares(rows, firsts) if rows else [])
        return [self._candidate(row, rises.get(row), first, shares) for row, first, shares in described if len(shares)]

    def holder_of(self, resource: str, shares: pd.DataFrame, first_round: int) -> Holder | None:
        edges = self._sites.rounds.edges
        self._holders = self._holders or Holders(self._sites.recording)
        start, seconds = float(edges[first_round]), edges[-2] - edges[first_round]
        stacks, processes = ((shares.groupby(key).gain.sum() / seconds).to_dict() for key in ("stack", "process"))
        return self._holders.find(Growing(self._sites.recording, resource, stacks, processes, start, float(edges[-1])))

    def _candidate(self, row: int, rise: growth.Rise | None, first: int, shares: pd.DataFrame) -> Candidate:
        resource, device, level, role = (
            self._sites.table[name].iat[row] for name in ("resource", "device", "level", "role")
        )
        phase = majority(shares, self._schedule.phase_of(shares.label.to_numpy(), shares["stack"].to_numpy()))
        floors = self._sites.floors[row]
        gain = float(floors[-1] - floors[first])
        holder = self.holder_of(resource, shares, first)
        unheld = holder if holder and holder.kind == NATIVE else None
        return Candidate(
            row=row,
            resource=resource,
            device=device,
            level=level,
            role=role,
            site=self._sites.site(row),
            rise=rise,
            first_round=first,
            gain=gain,
            shares=shares,
            phase=None if phase is None else str(phase),
            code=self._code.read(majority(shares, shares["stack"].to_numpy(), needed=0)),
            holder=None if unheld else holder,
            unheld=unheld,
        )

    def _largest_first(self, chosen: np.ndarray) -> list[int]:
        rows = np.flatnonzero(chosen)
        return rows[np.argsort(-(self._gains / self._least)[rows], kind="stable")].tolist()
