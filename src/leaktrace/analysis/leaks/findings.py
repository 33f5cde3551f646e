"""Turns groups of candidates into ranked findings."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leaktrace.analysis.advice import Evidence, advise
from leaktrace.analysis.leaks.bounds import with_bound
from leaktrace.analysis.leaks.candidates import Candidate, majority
from leaktrace.analysis.leaks.forecast import Load, forecast, is_negligible
from leaktrace.analysis.leaks.grouping import Group, join_sums
from leaktrace.analysis.leaks.growth import Series
from leaktrace.analysis.leaks.rate import fit_rate
from leaktrace.analysis.leaks.resident import Excess, Unwritten
from leaktrace.analysis.leaks.site_floors import SiteFloors
from leaktrace.analysis.results import Bound, Finding, Part, Share, Site, Via
from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.settings import Installed
from leaktrace.analysis.usage.beside import beside_stacks
from leaktrace.analysis.usage.levels import live_at
from leaktrace.analysis.via import via_at, via_frames
from leaktrace.trace import events
from leaktrace.trace.recording import NO_FRAME, UNATTRIBUTED
from leaktrace.trace.resources import COUNTED_RESOURCES

_MOST_PARTS = 12
_BESIDE = "It is taken straight from the driver, so the framework's own counters do not show it."
_ONE_RANK = 0.85  # of the growth
_EFFECT = 3.0  # an excess up to this many times a leak beside it is taken for that leak's effect


@dataclass
class _Draft:
    finding: Finding
    loads: list[Load]


class FindingWriter:
    def __init__(self, sites: SiteFloors, schedule: Schedule) -> None:
        self._sites, self._schedule = sites, schedule
        self._recording, self._rounds = sites.recording, sites.rounds

    def write(self, groups: list[Group], excesses: list[Excess]) -> tuple[Finding, ...]:
        """The one that would end the job first comes first."""
        drafts = [draft for group in join_sums(self._recording, groups) for draft in self._of_holders(group)]
        drafts = [draft for draft in drafts if not is_negligible(self._recording, draft.loads)]
        with_sites = list(drafts)
        for excess in excesses:
            draft = self._of_excess(excess)
            beside = max((one for one in with_sites if _may_cause(one.finding, excess)), key=_bytes, default=None)
            if beside is not None and (
                beside.finding.resource == "process" or _bytes(draft) <= _EFFECT * _bytes(beside)
            ):
                _absorb(beside, draft)
            elif not is_negligible(self._recording, draft.loads):
                drafts.append(draft)
        for draft in drafts:
            draft.finding = with_bound(self._with_forecast(draft.finding, draft.loads), self._rounds)
        return tuple(draft.finding for draft in sorted(drafts, key=_urgency))

    def write_unwritten(self, buffer: Unwritten) -> Finding:
        draft = self._of_excess(buffer.growth)
        finding = self._with_forecast(draft.finding, [replace(load, resource="resident") for load in draft.loads])
        seconds = buffer.left / finding.growth * self._rounds.unit_seconds
        fits = finding.forecast is None or seconds < finding.forecast.seconds
        return replace(
            finding,
            site=self._sites.site(buffer.row),
            bound=Bound(buffer.size, seconds, fits, self._rounds.work_in(seconds)),
            advice=None if fits else "This buffer will not fit once it is written. Make it smaller.",
        )

    def _with_forecast(self, finding: Finding, loads: list[Load]) -> Finding:
        ahead = forecast(self._recording, self._rounds, loads)
        return replace(finding, forecast=ahead, work_left=self._rounds.work_in(ahead.seconds) if ahead else ())

    def _of_holders(self, group: Group) -> list[_Draft]:
        """Two mistakes are two findings, even where they share one line's blocks."""
        others = group.other_holders
        if not others or group.holder is None:
            return [self._of_group(group)]
        holders = [(group.holder, 1 - sum(part for _, part in others)), *others]
        drafts = []
        for holder, part in holders:
            own = replace(holder, share=min((holder.share or 0) / part, 1))
            draft = self._of_group(replace(group, holder=own))
            drafts.append(_part_of(draft, part, with_parts=holder is group.holder))
        return drafts

    def _of_group(self, group: Group) -> _Draft:
        lead, shares, first = group.lead, group.shares, group.first_round
        rows = [one.row for one in group.own] + group.scattered_rows
        finding = self._finding(lead.resource, lead.device, self._sites.series(rows), first)
        scale = finding.growth / shares.gain.sum()
        stacks = shares.groupby("stack").gain.sum().sort_values(ascending=False, kind="stable") * scale
        parts, loads = self._parts_and_loads(group, shares, finding.growth)
        phase = majority(shares, self._schedule.phase_of(shares.label.to_numpy(), shares["stack"].to_numpy()))
        descriptor = self._descriptor(set(stacks.index)) if lead.resource == "fd" else None
        holder = group.holder or lead.unheld
        names_native = group.holder is None and lead.resource not in COUNTED_RESOURCES
        items = holder and holder.items_per_second and holder.items_per_second * self._rounds.unit_seconds
        finding = replace(
            finding,
            site=lead.site,
            via=self._via(lead.shares),
            shares=_shares(shares, finding.growth),
            native_function=lead.code.native_function if names_native else None,
            native_library=lead.code.native_library if names_native else None,
            phase=str(phase) if phase and self._schedule.by_process else None,
            role=lead.role,
            rank=self._rank(shares),
            ranks=self._ranks(shares),
            processes=tuple(sorted(set(shares.process.tolist()))),
            stacks=tuple(zip(stacks.index.tolist(), stacks.tolist())),
            parts=parts,
            holder=holder,
            items=items or None,
            evidence=self._evidence(stacks.index[0], descriptor),
        )
        idle = not len(self._recording.accounts_of("device")) + len(self._recording.accounts_of("device", "reserved"))
        kind = descriptor.get("type") if descriptor else None
        is_beside = int(self._sites.table.account.iat[lead.row]) in beside_stacks(self._recording)
        if is_beside:
            finding = replace(finding, evidence=_BESIDE)
        evidence = Evidence(lead.resource, lead.device, finding.phase, lead.role, lead.code, holder, kind, idle)
        evidence = replace(evidence, is_beside_pool=is_beside, installed=Installed(self._recording))
        return _Draft(replace(finding, advice=advise(evidence)), loads)

    def _parts_and_loads(
        self, group: Group, shares: pd.DataFrame, growth: float
    ) -> tuple[tuple[Part, ...], list[Load]]:
        lead = group.lead
        loads = self._loads(lead.resource, lead.device, shares, growth * lead.written)
        growths: dict[tuple[str, str | None, Site], float] = defaultdict(float)
        vias: dict[tuple[str, str | None, Site], Via | None] = {}
        rows = [one.row for one in group.own]
        beside = self._mean_rate(self._sites.beside[rows].sum(axis=0), group.first_round)
        if lead.resource == "process" and beside > 0:
            growths["resident", None, lead.site] = beside
            loads += self._loads("resident", None, shares, beside)
        elif lead.resource in ("shm", "mmap"):
            loads += self._loads("maps", None, shares, beside)
        for member in group.members:
            # The memory of abandoned processes is already in `resident`.
            if lead.resource == "process" and member.role != lead.role and member.resource in ("heap", "mmap"):
                continue
            rate = self._member_rate(member, group)
            if rate > 0:
                key = member.resource, member.device, member.site
                growths[key] += rate * member.written
                vias.setdefault(key, self._via(member.shares))
                if member not in group.own:
                    loads += self._loads(member.resource, member.device, member.shares, rate * member.written)
        parts = sorted((Part(*key, rate, vias.get(key)) for key, rate in growths.items()), key=_part_order)
        if len({one.site for one in group.own}) == 1:
            parts = [part for part in parts if (part.resource, part.device) != (lead.resource, lead.device)]
        return tuple(parts[:_MOST_PARTS]), loads

    def _member_rate(self, member: Candidate, group: Group) -> float:
        if member.certain:
            return fit_rate(self._sites.series(member.row), member.first_round).growth
        return self._mean_rate(self._sites.floors[member.row], group.first_round)

    def _mean_rate(self, floors: np.ndarray, first_round: int) -> float:
        positions = self._rounds.positions
        return float((floors[-1] - floors[first_round]) / (positions[-1] - positions[first_round]))

    def _of_excess(self, excess: Excess) -> _Draft:
        finding = self._finding(excess.resource, excess.device, excess.series, excess.rise.first_round)
        shares = self._excess_shares(excess)
        finding = replace(
            finding,
            role=excess.role,
            shares=_shares(shares.assign(stack=UNATTRIBUTED), finding.growth),
            rank=self._rank(shares),
            ranks=self._ranks(shares),
            processes=tuple(shares.process.tolist()),
            evidence=excess.evidence,
            advice=advise(Evidence(excess.resource, excess.device, is_idle=True)),
        )
        return _Draft(finding, self._loads(excess.resource, excess.device, shares, finding.growth))

    def _excess_shares(self, excess: Excess) -> pd.DataFrame:
        """The processes of the excess's role whose memory grew."""
        recording = self._recording
        if excess.device:
            accounts = np.flatnonzero(
                (recording.accounts.device == excess.device) & (recording.accounts.level == "reserved")
            )
        elif excess.resource == "pinned":
            accounts = recording.accounts_of("pinned", "reserved")
        else:
            accounts = recording.accounts_of("private" if excess.resource == "copy-on-write" else "anonymous-rss")
        snapshots = self._rounds.bounds[[excess.rise.first_round, -1]] - (0, 1)
        before, after = (live_at(recording, int(at), accounts).groupby("process")["bytes"].sum() for at in snapshots)
        gains = after.sub(before, fill_value=0)
        gains = gains[(gains > 0) & (recording.processes.role.to_numpy()[gains.index] == excess.role)]
        return pd.DataFrame({"process": gains.index.to_numpy(int), "gain": gains.to_numpy(float)})

    def _finding(self, resource: str, device: str | None, series: Series, first_round: int) -> Finding:
        """A finding with its figures alone."""
        rate = fit_rate(series, first_round)
        total, floors = float(series.floors[-1] - series.floors[first_round]), tuple(series.floors.tolist())
        figures = rate.growth, rate.low, rate.high, self._rounds.per, total, floors, first_round
        return Finding(resource, device, *figures, rates=self._rounds.rates(rate.growth))

    def _loads(self, resource: str, device: str | None, shares: pd.DataFrame, growth: float) -> list[Load]:
        gains = shares.groupby("process").gain.sum()
        rates = gains / gains.sum() * growth / self._rounds.unit_seconds
        return [Load(resource, device, process, rate) for process, rate in zip(rates.index.tolist(), rates.tolist())]

    def _via(self, shares: pd.DataFrame) -> Via | None:
        """The one with the most growth. A pool's native thread has none to give, and so no say."""
        stacks = shares["stack"].to_numpy()
        frames = via_frames(self._recording)[stacks]
        known = (frames != NO_FRAME) | ~self._recording.stacks.pooled.to_numpy()[stacks]
        return via_at(self._recording, majority(shares[known], frames[known], needed=0)) if known.any() else None

    def _evidence(self, stack: int, descriptor: events.Descriptor | None) -> str | None:
        if descriptor and descriptor.get("target"):
            return f"One of them: {descriptor['target']}"
        stacks = self._recording.stacks
        if not stacks.pooled.iat[stack] or stacks.user.iat[stack]:
            return None
        origin = stacks.iloc[stacks.origin.iat[stack]]
        return (
            "This is the work of a pool, and the trace does not show which line gave it that work. "
            f"The pool was started at {os.path.basename(origin.file or '')}:{origin.line}."
        )

    def _rank(self, shares: pd.DataFrame) -> int | None:
        ranks = self._recording.processes["rank"].fillna(-1).to_numpy(np.int64)[shares.process.to_numpy()]
        rank = majority(shares, ranks, _ONE_RANK)
        return None if rank is None or rank < 0 else int(rank)

    def _ranks(self, shares: pd.DataFrame) -> tuple[tuple[int | None, float], ...]:
        """Every rank in order, also those that do not grow, and then the processes that have none if they do."""
        ranks = self._recording.processes["rank"].fillna(-1).to_numpy(np.int64)
        known = np.unique(ranks[ranks >= 0]).tolist()
        parts = (shares.gain / shares.gain.sum()).groupby(ranks[shares.process.to_numpy()]).sum().to_dict()
        if len(known) < 2 or not parts.keys() - {-1}:
            return ()
        return (*((rank, parts.get(rank, 0.0)) for rank in known), *([(None, parts[-1])] if -1 in parts else []))

    def _descriptor(self, stacks: set[int]) -> events.Descriptor | None:
        return next((fact for fact in self._recording.facts_of("descriptor")[::-1] if fact["stack"] in stacks), None)


def _part_of(draft: _Draft, part: float, with_parts: bool) -> _Draft:
    whole = draft.finding
    finding = replace(
        whole,
        growth=whole.growth * part,
        low=whole.low * part,
        high=whole.high * part,
        total=whole.total * part,
        floors=tuple(floor * part for floor in whole.floors),
        rates=tuple((unit, rate * part) for unit, rate in whole.rates),
        stacks=tuple((stack, rate * part) for stack, rate in whole.stacks),
        shares=tuple(replace(share, growth=share.growth * part) for share in whole.shares),
        parts=tuple(one for one in whole.parts if with_parts and one.resource != whole.resource),
    )
    return _Draft(finding, [replace(load, per_second=load.per_second * part) for load in draft.loads])


def _shares(gains: pd.DataFrame, growth: float) -> tuple[Share, ...]:
    sums = gains.groupby(["process", "stack"]).gain.sum().sort_values(ascending=False, kind="stable")
    rates = (sums / sums.sum() * growth).tolist()
    return tuple(Share(process, stack, rate) for (process, stack), rate in zip(sums.index.tolist(), rates))


def _part_order(part: Part) -> tuple[bool, float]:
    return part.resource not in COUNTED_RESOURCES, -part.growth


def _may_cause(finding: Finding, excess: Excess) -> bool:
    if excess.device or excess.resource == "pinned":
        return finding.device == excess.device and finding.resource in ("device", "pinned")
    if finding.resource == "process":
        return excess.role != finding.role
    return finding.role == excess.role and finding.resource != "device"


def _bytes(draft: _Draft) -> float:
    return sum(load.per_second for load in draft.loads if load.resource not in COUNTED_RESOURCES)


def _absorb(cause: _Draft, effect: _Draft) -> None:
    if cause.finding.resource != "process":
        part = Part(effect.finding.resource, effect.finding.device, Site(), effect.finding.growth)
        cause.finding = replace(cause.finding, parts=(*cause.finding.parts, part))
        cause.loads += effect.loads


def _urgency(draft: _Draft) -> tuple[float, float]:
    ahead = draft.finding.forecast
    return math.inf if ahead is None else ahead.seconds, -_bytes(draft)
