"""Puts together what there is to say about the peak of each resource."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from leaktrace.analysis.code import Code, CodeReader
from leaktrace.analysis.leaks.holders import Holders
from leaktrace.analysis.leaks.rounds import Rounds
from leaktrace.analysis.peaks.advice import Evidence, advise
from leaktrace.analysis.peaks.moments import RESIDENT, Moments, find_moments
from leaktrace.analysis.peaks.sites import Held, beside_sites, find_sites, largest_sites
from leaktrace.analysis.peaks.uses import Uses
from leaktrace.analysis.postmortem.device_memory import FULL
from leaktrace.analysis.postmortem.ending import ran_out_of
from leaktrace.analysis.results import (
    ACTIVATIONS,
    OTHER,
    PARAMETERS,
    ByUnit,
    Ending,
    Finding,
    OutOfMemory,
    Peak,
    PeakSite,
    Usage,
)
from leaktrace.analysis.schedule import passes
from leaktrace.analysis.schedule.activity import first_reached
from leaktrace.analysis.schedule.counts import STEP
from leaktrace.analysis.schedule.epochs import NO_EPOCH, Schedule
from leaktrace.analysis.usage.levels import accounts_in_use
from leaktrace.analysis.usage.limits import nearest_limit
from leaktrace.analysis.usage.totals import Totals
from leaktrace.frameworks import Framework, framework_of
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import resource_of

_WELL_ABOVE, _LEAST_RISE = 1.5, 64 << 20  # times the baseline, and bytes above it
_NEAR_A_LIMIT = 0.8  # of the limit, in use
_ONE_RANK = 0.7  # of the rise
_FEWEST_STEPS = 3  # before a peak, to tell what a step usually takes


class Peaks:
    def __init__(self, recording: Recording, schedule: Schedule, ending: Ending, findings: tuple[Finding, ...]) -> None:
        self._recording, self._schedule, self._ending, self._findings = recording, schedule, ending, findings
        self._uses, self._holders, self._code = Uses(recording), Holders(recording), CodeReader(recording)
        self._times = recording.snapshots.time.to_numpy()

    def explain(self, totals: Totals, rounds: Rounds) -> tuple[Peak, ...]:
        found = find_moments(self._recording, totals, rounds)
        host = RESIDENT if any(one.resource == RESIDENT for one in found) else "heap"
        return tuple(self._peak(one, is_host=one.resource == host) for one in found)

    def _peak(self, moments: Moments, is_host: bool) -> Peak:
        time = float(self._times[moments.top])
        peak = Peak(moments.resource, moments.device, moments.amount, time, moments.baseline, snapshot=moments.top)
        if resource_of(moments.resource).counted:
            return self._located(peak, self._schedule.leader or 0)
        held = Held.of(self._recording, moments)
        by_process = held.gains.groupby("process")["bytes"].sum()
        process = int(by_process.idxmax()) if len(by_process) else 0
        uses = self._uses.table(held.at_top.groupby("stack")["bytes"].sum())
        sites = [self._with_leak(one) for one in find_sites(self._recording, moments, held, uses, self._holders)]
        peak = replace(
            self._located(peak, process),
            rank=self._rank(by_process),
            sites=tuple(sites),
            largest=largest_sites(self._recording, held.at_top),
            beside_pool=beside_sites(self._recording, moments) if moments.resource in ("device", "pinned") else (),
            uses=_adding_up(uses.sum(), moments.amount),
        )
        if is_host or moments.resource in ("shm", "pinned", "device"):
            peak = self._against_limits(peak, moments, process, is_host)
        if sites and (finding := self._finding_at(sites[0])) and finding.advice:
            return replace(peak, advice=finding.advice)
        return replace(peak, advice=advise(self._evidence(peak, moments, held, uses, process)))

    def _located(self, peak: Peak, process: int) -> Peak:
        schedule = self._schedule
        (epoch,), (phase,) = schedule.locate([process], [peak.time])
        steps = schedule.counts.get(STEP)
        # A step is counted as it ends, with a snapshot that still belongs to it.
        done = np.interp(peak.time - 1e-4, steps.times, steps.done) if steps and peak.time > steps.times[0] else None
        if steps and done is not None and peak.time <= steps.times[-1] and not schedule.by_process and self._trains:
            phase = passes.TRAIN  # a loop with no loader and no marks
        return replace(
            peak,
            epoch=None if epoch == NO_EPOCH else int(epoch),
            step=None if done is None else int(done),
            phase=str(phase) if schedule.by_process or phase != passes.OTHER else None,
        )

    def _rank(self, by_process: pd.Series) -> int | None:
        gains = by_process[by_process > 0]
        ranks = gains.groupby(self._recording.processes["rank"].fillna(-1).to_numpy(np.int64)[gains.index]).sum()
        is_one = len(ranks) and ranks.idxmax() >= 0 and ranks.max() >= _ONE_RANK * ranks.sum()
        return int(ranks.idxmax()) if is_one else None

    def _finding_at(self, site: PeakSite) -> Finding | None:
        for finding in self._findings:
            places = [(finding.site, finding.via), *((part.site, part.via) for part in finding.parts)]
            if (site.site, site.via) in places:
                return finding
        return None

    def _with_leak(self, site: PeakSite) -> PeakSite:
        finding = self._finding_at(site)
        return replace(site, leaks=True, holder=finding.holder or site.holder) if finding else site

    def _against_limits(self, peak: Peak, moments: Moments, process: int, is_host: bool) -> Peak:
        recording, ending = self._recording, self._ending
        resource = "heap" if is_host else peak.resource
        limit: Usage | None = nearest_limit(recording, peak, resource, process)
        ran_out = ran_out_of(recording, ending, resource, peak.device, ())
        if not is_host and peak.resource != "device":  # these are parts of the host's, unless their own limit was met
            ran_out &= not ran_out_of(recording, ending, "heap", None, ())
        if ran_out and not is_host and not _tensors_filled(ending.out_of_memory):
            return replace(peak, limit=limit)  # the post-mortem has the real cause
        last = max(recording.snapshot_at(ending.time), 1) if ending.time is not None else 1
        at_the_end = moments.levels[last - 1 : last + 1].max() + (ending.requested or 0)
        is_high = peak.amount >= _WELL_ABOVE * moments.baseline and moments.rise >= _LEAST_RISE and moments.usual >= 0
        # A peak that is only the end of a leak is told by the finding.
        is_news = is_high and peak.resource != "shm" and not any(one.leaks or one.is_import for one in peak.sites[:1])
        is_news &= bool(peak.sites) and (not self._findings or sum(one.bytes for one in peak.sites) >= moments.rise / 2)
        is_near = limit is not None and limit.share >= _NEAR_A_LIMIT
        is_fatal = ran_out and moments.is_near_the_top(at_the_end)
        return replace(peak, limit=limit, is_fatal=is_fatal, stands_out=ran_out or is_near or is_news)

    def _evidence(self, peak: Peak, moments: Moments, held: Held, uses: pd.DataFrame, process: int) -> Evidence:
        processes = self._recording.processes
        own = self._schedule.by_process.get(int(self._schedule.owners[process]))
        around = [one for one in (own.passes if own else ()) if one.start <= peak.time <= one.end]
        alive = (processes.start <= peak.time) & ~(processes.end < peak.time)
        risen = held.gains.groupby("stack")["bytes"].sum().reindex(uses.index).clip(lower=0)
        return Evidence(
            peak=peak,
            code=self._code.read(peak.sites[0].stack) if peak.sites else Code(),
            framework=self._framework(uses),
            gradients_off=any(one.evaluating for one in around),
            trains=self._trains,
            earlier_steps=self._earlier_steps(peak, moments),
            highs=self._highs(peak.sites[0], process, moments.top) if peak.sites else 0,
            workers=int((alive & (processes.role == "worker")).sum()),
            rise_by_use=uses.mul(risen / uses.sum(axis=1), axis=0).sum().to_dict(),
        )

    @cached_property
    def _trains(self) -> bool:
        """A trace with no counts may be from before they were kept."""
        signs = {fact["of"] for fact in self._recording.facts_of("count")}
        return not signs or "backward" in signs or "update" in signs

    def _highs(self, site: PeakSite, process: int, snapshot: int) -> int:
        recording = self._recording
        changes = recording.changes.iloc[: recording.rows_until(snapshot)]
        own = changes[changes["stack"].to_numpy() == site.stack]
        own = own[(own.process == process) & own.account.isin(accounts_in_use(recording, site.resource))]
        levels = own["bytes"].to_numpy().cumsum()
        return len(np.unique(np.maximum.accumulate(levels)))

    def _framework(self, uses: pd.DataFrame) -> Framework | None:
        model = uses[ACTIVATIONS] + uses[PARAMETERS]
        libraries = self._code.read(int(model.idxmax())).libraries if model.any() else ()
        return next((one for one in map(framework_of, libraries[::-1]) if one and one.keeps_graphs), None)

    def _earlier_steps(self, peak: Peak, moments: Moments) -> float | None:
        steps = self._schedule.counts.get(STEP)
        if steps is None or peak.step is None or peak.step < _FEWEST_STEPS or moments.usual < 0:
            return None
        # The step before may hold this one's batch already.
        start, end = first_reached(steps.times, steps.done, np.array([0, peak.step - 1]))
        first, stop = np.searchsorted(self._times, [start, end], "right")
        levels = moments.levels[first:stop]
        return float(levels.max()) if len(levels) else None


def _tensors_filled(failure: OutOfMemory | None) -> bool:
    return failure is None or (failure.diagnosis == FULL and (failure.beside_pool or 0) <= (failure.live or 0))


def _adding_up(sums: pd.Series, amount: float) -> ByUnit:
    """`other` has what no block accounts for, such as the allocator's free space."""
    known = sums.drop(OTHER).clip(lower=0)
    known = np.floor(known * min(amount / max(known.sum(), 1), 1))
    return (*((use, float(size)) for use, size in known.items()), (OTHER, amount - float(known.sum())))
