"""In a trace that began late, a site rises while its new blocks replace old ones, which were never counted.

Only the kernel's figure for the whole of a resource tells that from growth. Pinned and device memory have none.
"""

from __future__ import annotations

from dataclasses import replace

from leaktrace.analysis.leaks.candidates import Candidate
from leaktrace.analysis.leaks.resident import Resident
from leaktrace.analysis.leaks.site_floors import SiteFloors
from leaktrace.analysis.results import VARIABLE, Finding
from leaktrace.analysis.usage.totals import Totals

# Shares of the sites' growth that show in the whole. The rest may be unwritten, or fill the allocator's gaps.
_CONFIRMING, _NEARLY_ALL = 0.25, 0.7
_PRIVATE, _COUNTED_BY_THE_KERNEL = ("heap", "mmap"), ("shm", "fd", "thread", "process")


class Renewals:
    def __init__(self, sites: SiteFloors, totals: Totals, resident: Resident) -> None:
        self._sites, self._totals, self._resident = sites, totals, resident

    def explain(self, candidate: Candidate) -> bool:
        whole = self._growth_of_whole(candidate.resource, candidate.role, candidate.first_round)
        return whole is not None and whole < _CONFIRMING * candidate.gain

    def taken_from(self, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        """A leak confirms every site beside it. Where they claim too much, those go whose holders get no longer."""
        kept = tuple(one for one in findings if not (self._share(one, findings) < _NEARLY_ALL and _is_full(one)))
        kept = kept or findings
        return tuple(_doubted(one, self._share(one, kept)) for one in kept)

    def _share(self, finding: Finding, findings: tuple[Finding, ...]) -> float:
        """Of what it and its like claim, how much the whole has grown."""
        alike = [one for one in findings if (one.resource, one.role) == (finding.resource, finding.role)]
        whole = self._growth_of_whole(finding.resource, finding.role, min(one.first_round for one in alike))
        return 1.0 if whole is None else whole / max(sum(one.total for one in alike), 1)

    def _growth_of_whole(self, resource: str, role: str | None, first_round: int) -> float | None:
        if not self._sites.recording.began_late:
            return None
        if resource in _PRIVATE and role in self._resident.roles:
            levels = self._resident.own(role)
        elif resource in _COUNTED_BY_THE_KERNEL:
            levels = self._totals.of(resource)
        else:
            return None
        floors = self._sites.rounds.floors_of(levels)
        return float(floors[-1] - floors[first_round])


def _is_full(finding: Finding) -> bool:
    holder = finding.holder
    if holder is None or holder.kind != VARIABLE or holder.items_per_second or holder.is_chain:
        return False
    return any(one.is_item for one in holder.beyond[:1])


def _doubted(finding: Finding, share: float) -> Finding:
    if share >= _NEARLY_ALL:
        return finding
    doubt = f"The whole grew {max(share, 0):.0%} as much as its sites, so some replace blocks from before the trace."
    return replace(finding, evidence=" ".join(filter(None, (finding.evidence, doubt))))
