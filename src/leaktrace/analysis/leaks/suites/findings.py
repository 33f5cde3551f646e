"""Puts figures, a site and advice to what tests left."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from leaktrace.analysis.advice import Evidence, advise
from leaktrace.analysis.code import CodeReader
from leaktrace.analysis.leaks.candidates import least_of
from leaktrace.analysis.leaks.holders.growing import LEAST_SHARE
from leaktrace.analysis.leaks.rounds import SECOND
from leaktrace.analysis.leaks.suites.causes import Leak, grouped, total
from leaktrace.analysis.leaks.suites.left import Left
from leaktrace.analysis.leaks.suites.levels import Levels, variance_of
from leaktrace.analysis.results import Finding, GrowingSite, Holder, Part, RoundsSummary, Share, Tests
from leaktrace.analysis.schedule.suites import TEST
from leaktrace.analysis.settings import Installed
from leaktrace.analysis.usage.sites import site_of
from leaktrace.analysis.via import via_of
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import COUNTED_RESOURCES

_WINDOWS = 16  # of a finding's chart
_MOST_LISTED = 10  # tests, parts or sites
_ONE_TEST = 0.9  # of a finding, for it to be named after that one
_SHORTEST = 1e-3  # seconds that a test is taken to last


class Writer:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._levels, self._code = recording, Levels(recording), CodeReader(recording)

    def finding(self, leak: Leak) -> Finding:
        recording, own = self._recording, leak.own
        lead = _largest(next(iter(grouped(own, lambda one: one.line).values())))
        by_test = grouped(own, lambda one: one.test)
        rounds, floors = self._chart(own)
        amount, seconds = total(own), rounds.ends[-1] - rounds.starts[0]
        margin = 1.96 * math.sqrt(variance_of(recording, own))
        families = [(name, float(total(part))) for name, part in grouped(own, lambda one: one.test.family).items()]
        family = families[0][0] if families[0][1] >= _ONE_TEST * amount else None
        phase = lead.test.name if len(by_test) == 1 else family
        tests = Tests(max(leak.among, len(by_test)), tuple(families[:_MOST_LISTED]), lead.test.scope is not None)
        holder = _holder(leak) or lead.holder
        code, device = self._code.read(lead.stack), recording.accounts.device.iat[lead.account]
        stacks = {one.stack for one in own} if lead.resource == "fd" else set()
        example = next((fact for fact in recording.facts_of("descriptor")[::-1] if fact["stack"] in stacks), None)
        kind, target = (example.get("type"), example.get("target")) if example else (None, None)
        evidence = Evidence(lead.resource, device, None, None, code, holder, kind, installed=Installed(recording))
        names_native = not (holder and holder.path) and lead.resource not in COUNTED_RESOURCES
        shares = grouped(own, lambda one: (one.test.process, one.stack))
        return Finding(
            lead.resource,
            device,
            growth=amount / seconds,
            low=max(amount - margin, 0) / seconds,
            high=(amount + margin) / seconds,
            per=SECOND,
            total=float(amount),
            floors=floors,
            first_round=0,
            site=site_of(recording, lead.stack),
            via=code.via,
            native_function=code.native_function if names_native else None,
            native_library=code.native_library if names_native else None,
            phase=phase,
            role="main",
            processes=tuple(sorted({test.process for test in by_test})),
            stacks=tuple((key, total(part) / seconds) for key, part in grouped(own, lambda one: one.stack).items()),
            shares=tuple(Share(*key, total(part) / seconds) for key, part in shares.items()),
            parts=self._parts(leak, seconds),
            holder=holder,
            evidence=f"One of them: {target}" if target else None,
            advice=advise(evidence),
            rates=((SECOND, amount / seconds), (TEST, amount / tests.among)),
            rounds=rounds,
            tests=tests,
        )

    def largest(self, left: list[Left]) -> tuple[GrowingSite, ...]:
        """The lines that left enough to be a leak."""
        written = (one for one in left if one.resource != "mmap")  # libraries map buffers that they hardly touch
        lines = grouped(written, lambda one: one.line[:2]).values()
        sizes = [(total(own) / least_of(own[0].resource), own) for own in lines]
        return tuple(self._growing(own) for size, own in sorted(sizes, key=lambda pair: -pair[0]) if size >= 1)[
            :_MOST_LISTED
        ]

    def _growing(self, left: list[Left]) -> GrowingSite:
        recording, lead, amount = self._recording, _largest(left), float(total(left))
        rounds, floors = self._chart(left)
        start, end = rounds.starts[0], rounds.ends[-1]
        device, site = recording.accounts.device.iat[lead.account], site_of(recording, lead.stack)
        figures = amount, amount / (end - start), floors, start, end
        names = list(grouped(left, lambda one: one.test.name))
        return GrowingSite(lead.resource, device, site, *figures, via_of(recording, lead.stack), names[0], len(names))

    def _chart(self, left: list[Left]) -> tuple[RoundsSummary, tuple[float, ...]]:
        """From the start of the first test to the end of the last."""
        start = min(one.test.start for one in left)
        edges = np.linspace(start, max(start + _SHORTEST, *(one.test.end for one in left)), _WINDOWS + 1).tolist()
        floors = np.interp(edges[:-1], self._levels.times, self._levels.of(left))
        floors[[0, -1]] = 0, total(left)
        return RoundsSummary(SECOND, tuple(edges[:-1]), tuple(edges[1:]), 0, 0), tuple(floors.tolist())

    def _parts(self, leak: Leak, seconds: float) -> tuple[Part, ...]:
        recording, lines = self._recording, grouped(leak.left, lambda one: one.line[:2])
        if len({one.line[1] for one in leak.own}) == 1:
            lines = {key: own for key, own in lines.items() if key[0] != leak.left[0].account}
        leads = [(_largest(own), total(own) / seconds) for own in list(lines.values())[:_MOST_LISTED]]
        devices = recording.accounts.device.to_numpy()
        return tuple(
            Part(one.resource, devices[one.account], site_of(recording, one.stack), rate, via_of(recording, one.stack))
            for one, rate in leads
        )


def _largest(left: list[Left]) -> Left:
    return max(left, key=lambda one: one.amount)


def _holder(leak: Leak) -> Holder | None:
    """The variable that keeps a good part of it, with the share that it was seen to keep."""
    kept = next(iter(grouped((one for one in leak.own if one.kept_by), lambda one: one.container).values()), [])
    share, holder = total(kept) / total(leak.own), _largest(kept).holder if kept else None
    if holder is None or not (share >= LEAST_SHARE or holder.holds_graph):
        return None
    if len({one.kept_by for one in kept}) > 1:
        holder = _of_all_entries(holder, _largest(kept).container, len(kept))
    return replace(holder, share=holder.share and share)


def _of_all_entries(holder: Holder, path: str, entries: int) -> Holder:
    at = next((at for at, one in enumerate(holder.route) if one.is_item), None)
    if at is None:
        return holder
    way = (*holder.references[:at], replace(holder.references[at], objects=entries), *holder.references[at + 1 :])
    return replace(holder, path=path, type=way[at - 1].type or "", references=way, position=at - 1)
