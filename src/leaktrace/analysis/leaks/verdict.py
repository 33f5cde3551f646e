"""Judges a recording in one set of rounds: `leak`, `no leak` or `too short`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from leaktrace.analysis.leaks import doubt, growth
from leaktrace.analysis.leaks.bridging import bridge_losses
from leaktrace.analysis.leaks.candidates import Candidate, Candidates, least_of
from leaktrace.analysis.leaks.findings import FindingWriter
from leaktrace.analysis.leaks.forecast import NEGLIGIBLE, WEEK
from leaktrace.analysis.leaks.grouping import group_candidates, scattered_groups
from leaktrace.analysis.leaks.lingering import only_lingers, outlasted
from leaktrace.analysis.leaks.piling import without_large_blocks
from leaktrace.analysis.leaks.renewal import Renewals
from leaktrace.analysis.leaks.resident import Excess, Resident
from leaktrace.analysis.leaks.rounds import Rounds, Shortfall
from leaktrace.analysis.leaks.sight import find_sights, lost_end_shortfall, unseen_shortfall, was_seen
from leaktrace.analysis.leaks.site_floors import SiteFloors
from leaktrace.analysis.results import LEAK, NO_LEAK, TOO_SHORT, Finding, Site
from leaktrace.analysis.schedule.counts import EPOCH, EVALUATION
from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.usage.totals import Totals
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import COUNTED_RESOURCES, LEAST_BYTES, resource_of

_CYCLES = (EPOCH, EVALUATION)
_LINGERS = "may be Paddle's finished loaders, which linger for five seconds."
_MAY_LEVEL_OFF = "began late, is slowing or is uneven, so it may yet level off."

_Rising = TypeVar("_Rising", Candidate, Excess)


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...] = ()
    shortfall: Shortfall | None = None
    filling: tuple[Finding, ...] = ()

    @property
    def verdict(self) -> str:
        return LEAK if self.findings else TOO_SHORT if self.shortfall else NO_LEAK


class Judge:
    """`sites`, `totals` and `resident` are of the recording with its losses bridged."""

    def __init__(self, recording: Recording, schedule: Schedule, totals: Totals, rounds: Rounds) -> None:
        self._recording, self._schedule, self.rounds = recording, schedule, rounds
        self._sights = find_sights(recording, rounds)
        bridged = bridge_losses(recording, rounds, self._sights)
        self.totals = totals if bridged is recording else Totals(bridged)
        self.sites = SiteFloors(bridged, rounds)
        sized = ~self.sites.table.resource.isin(COUNTED_RESOURCES).to_numpy()
        self.sites.floors[sized] = without_large_blocks(self.sites.floors[sized], self.sites.beside[sized])
        self.resident = Resident(self.sites, self.totals)
        self._renewals = Renewals(self.sites, self.totals, self.resident)

    def judge(self, to_the_end: bool = False) -> Judgement:
        """`to_the_end`: the job died of these rounds, so a rise counts even if it would have levelled off."""
        recording, rounds, sights = self._recording, self.rounds, self._sights
        if shortfall := rounds.shortfall or lost_end_shortfall(recording, rounds):
            return Judgement(shortfall=shortfall)
        judgement = self._judge_floors(to_the_end)
        if judgement.shortfall:
            return judgement
        seen = tuple(finding for finding in judgement.findings if was_seen(finding, sights))
        unseen = None if seen else unseen_shortfall(recording, rounds, sights, bool(judgement.findings))
        return Judgement(seen, unseen, judgement.filling)

    def smallest_leak(self) -> float:
        """The least rate of host memory that this run would have shown, at whichever site."""
        sites, recording = self.sites, self._recording
        limit = min(filter(None, (recording.limit("cgroup"), recording.limit("host"))), default=0)
        negligible = NEGLIGIBLE * limit / WEEK * self.rounds.unit_seconds
        on_host = sites.table.resource.isin(("heap", "shm", "pinned")).to_numpy()
        series = growth.Series(sites.floors[on_host], sites.variances[on_host], self.rounds.positions)
        # What came once may come in each, so only a leak well above it is ruled out.
        unproven = [2 * gains[on_host].max(initial=0) / length for _, length, gains in self._gained_once()]
        return max(doubt.smallest_rate(series, LEAST_BYTES, sites.sample_bytes), negligible, *unproven)

    def _judge_floors(self, to_the_end: bool) -> Judgement:
        sites, candidates = self.sites, Candidates(self.sites, self._schedule)
        tested, excesses = candidates.rising(), self.resident.excesses()
        if to_the_end:
            tested, excesses = [_made_certain(one) for one in tested], [_made_certain(one) for one in excesses]
        creeping = candidates.creeping(but=tested) if tested else []
        growing = [self.resident.weigh(one) or one for one in tested + creeping if self._is_plausible(one)]
        certain, lesser = [one for one in growing if one.certain], [one for one in growing if not one.certain]
        groups = group_candidates(sites.recording, certain, lesser)
        taken = {one.row for group in groups for one in group.members}
        taken |= {one.row for one in tested + creeping} - {one.row for one in growing}
        groups += scattered_groups(sites, candidates, taken, self._is_plausible)
        writer = FindingWriter(sites, self._schedule)
        written = writer.write(groups, [one for one in excesses if one.rise.certain])
        written = self._renewals.taken_from(written) or tuple(map(writer.write_unwritten, self.resident.unwritten()))
        filling = tuple(one for one in written if one.bound and one.bound.fits and not to_the_end)
        if findings := tuple(one for one in written if one not in filling):
            return Judgement(findings, filling=filling)
        reason = next(self._doubts(tested, excesses), None)
        return Judgement(shortfall=self.rounds.as_long_again(reason) if reason else None, filling=filling)

    def _is_plausible(self, candidate: Candidate) -> bool:
        """False if it only replaces blocks from before the trace, is never written, or lingers in Paddle's loader."""
        if self._renewals.explain(candidate):
            return False
        return self.resident.weigh(candidate) is not None and not only_lingers(candidate, self.sites, self._schedule)

    def _doubts(self, tested: list[Candidate], excesses: list[Excess]) -> Iterator[str]:
        """Growth that these rounds cannot decide, and that is large enough to be worth a longer run."""
        sites = self.sites
        for one in tested:
            if not doubt.matters(sites.floors[one.row], self._total(one.resource, one.device)):
                continue
            if self._is_plausible(one) and not one.certain:
                yield f"{_growth_at(one.site, one.resource)} {_MAY_LEVEL_OFF}"
            elif only_lingers(one, sites, self._schedule) and not outlasted(sites):
                yield f"{_growth_at(one.site, one.resource)} {_LINGERS}"
        for excess in excesses:
            total = self._total(excess.resource, excess.device)
            if not excess.rise.certain and doubt.matters(excess.series.floors, total):
                yield f"{_growth_at(Site(), excess.resource)} {_MAY_LEVEL_OFF}"
        for unit, _, gains in self._gained_once():
            for row in np.flatnonzero(gains >= sites.table.resource.map(least_of)).tolist():
                resource, device = sites.table.resource.iat[row], sites.table.device.iat[row]
                if resource != "mmap" and doubt.is_large(gains[row], self._total(resource, device)):
                    yield f"{_growth_at(sites.site(row), resource)} came with one {unit}, and may come with each."

    def _gained_once(self) -> Iterator[tuple[str, float, np.ndarray]]:
        """Each cycle that ended only once within the rounds, its length, and what each site gained with its end."""
        rounds, floors = self.rounds, self.sites.floors
        for unit in () if rounds.unit in _CYCLES else [unit for unit in _CYCLES if unit in self._schedule.counts]:
            ends = np.unique(np.searchsorted(rounds.edges[:-1], self._schedule.counts[unit].times[1:]))
            ends = ends[(ends > rounds.warm_up) & (ends < len(rounds))]
            if len(ends) == 1:
                # What fills and empties in each is no fuller at the end than before the round that holds the boundary.
                gains = floors[:, -1] - floors[:, : ends[0] - 1].max(axis=1)
                yield unit, float(rounds.positions[ends[0]] - rounds.positions[0]), gains

    def _total(self, resource: str, device: str | None) -> float:
        """The last floor of all that the job holds on a device, of something counted, or on the host."""
        totals, resident = self.totals, self.resident
        if device:
            accounts = np.flatnonzero(self._recording.accounts.device == device)  # live and reserved
            levels = np.max([totals.of_accounts(np.array([account])) for account in accounts], axis=0)
        elif resource_of(resource).counted:
            levels = totals.of(resource)
        else:
            own = [resident.own(role) + resident.copied(role) for role in resident.roles]
            levels = np.sum(own, axis=0) + totals.of("shm") if own else totals.host()
        return float(self.rounds.floors_of(levels)[-1])


def _made_certain(one: _Rising) -> _Rising:
    return replace(one, rise=growth.Rise(True, one.rise.first_round)) if one.rise else one


def _growth_at(site: Site, resource: str) -> str:
    return f"Growth{f' at {site.file}:{site.line}' if site.file else ''} ({resource})"
