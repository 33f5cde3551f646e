"""Finds the growth that a job died of, and puts it first."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from leaktrace.analysis.leaks.rounds import Rounds, cut_last_stretch
from leaktrace.analysis.leaks.verdict import Judge
from leaktrace.analysis.postmortem.ending import ran_out_of
from leaktrace.analysis.results import Ending, Finding
from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.usage.totals import Totals
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import resource_of

_HOLDS = 0.5  # of what the job had at its end beyond its early peak: less than this did not make the difference
_REGROWN = 2.0  # times what a buffer holds: the most that it asks for when it grows
_KINDS = ("device", "fd", "thread", "process", "heap")  # which have levels of their own; the last stands for the host


def with_fatal_first(
    findings: tuple[Finding, ...],
    recording: Recording,
    schedule: Schedule,
    totals: Totals,
    rounds: Rounds,
    ending: Ending,
) -> tuple[Finding, ...]:
    """What grew through the whole run may have ended it, or else something that grew in its last stretch alone."""
    if not ending.ran_out:
        return findings
    death = _Death(recording, totals, ending)
    fatal = death.caused_by(findings, rounds)
    for kind in () if fatal else death.kinds():
        last = cut_last_stretch(recording, schedule, totals, kind)
        late = Judge(recording, schedule, totals, last).judge(to_the_end=True).findings if last else ()
        if last and (fatal := death.caused_by(late, last)):
            fatal = [replace(one, rounds=last.describe(schedule)) for one in fatal]
            break
    causes = {(one.resource, one.site, one.via) for one in fatal}
    rest = [one for one in findings if (one.resource, one.site, one.via) not in causes]
    return (*(_marked_fatal(one, ending) for one in fatal), *rest)


class _Death:
    def __init__(self, recording: Recording, totals: Totals, ending: Ending) -> None:
        self._recording, self._totals, self._ending = recording, totals, ending

    def kinds(self) -> list[str]:
        devices = self._recording.accounts.device.dropna().unique().tolist()
        return [
            kind
            for kind in _KINDS
            if any(self._counts(kind, device, ()) for device in (devices if kind == "device" else [None]))
            or (kind == "heap" and any(self._counts(other, None, ()) for other in ("shm", "pinned")))
        ]

    def caused_by(self, findings: tuple[Finding, ...], rounds: Rounds) -> list[Finding]:
        """The findings that made the difference, the largest first. Several may have done so together."""
        shares = sorted(((self._share(one, rounds), one) for one in findings), key=lambda pair: -pair[0])
        if sum(share for share, _ in shares) < _HOLDS:
            return []
        return [one for share, one in shares if share >= shares[0][0] * _HOLDS]

    def _share(self, finding: Finding, rounds: Rounds) -> float:
        """Its gain, beside how far what ran out had risen above its peak of the rounds before the gain."""
        gains: dict[tuple[str, str | None], float] = {(finding.resource, finding.device): finding.total}
        gains[finding.resource, finding.device] += self._refused_to(finding)
        for part in finding.parts:
            if (part.resource, part.device) != (finding.resource, finding.device):
                key = part.resource, part.device
                gains[key] = gains.get(key, 0.0) + finding.total * part.growth / max(finding.growth, 1e-9)
        return sum(
            gain / self._rise(resource, device, rounds)
            for (resource, device), gain in gains.items()
            if self._counts(resource, device, finding.processes)
        )

    def _refused_to(self, finding: Finding) -> int:
        """An array that is rebuilt ever larger dies asking for its next copy, which is then part of its growth."""
        ending = self._ending
        requested = 0 if resource_of(finding.resource).counted else ending.requested or 0
        is_own = (ending.site, ending.via) == (finding.site, finding.via)
        return requested if is_own and requested <= _REGROWN * finding.floors[-1] else 0

    def _rise(self, resource: str, device: str | None, rounds: Rounds) -> float:
        totals, row = self._totals, resource_of(resource)
        if device:
            levels = np.maximum(totals.of("device"), totals.of("device", "reserved"))
        elif row.counted or self._ending.limit == "dev-shm":
            levels = totals.of(resource)
        else:
            resident = totals.resident()
            levels = resident if resident.any() else totals.host()
        requested = 0 if row.counted else self._ending.requested or 0
        early = levels[rounds.bounds[0] : rounds.bounds[rounds.warm_up + 1]].max()
        needed = levels[rounds.bounds[-2] :].max() + requested
        if device and (failure := self._ending.out_of_memory):  # a pool may take a request's first pages, and fail
            needed = max(levels[failure.snapshot] + requested, needed - requested)
        return float(max(needed - early, row.least_growth))

    def _counts(self, resource: str, device: str | None, processes: tuple[int, ...]) -> bool:
        return ran_out_of(self._recording, self._ending, resource, device, processes)


def _marked_fatal(finding: Finding, ending: Ending) -> Finding:
    """A forecast of any limit but the one that was met would contradict the death."""
    if finding.forecast and finding.forecast.limit != ending.limit:
        finding = replace(finding, forecast=None, work_left=())
    return replace(finding, fatal=True)
