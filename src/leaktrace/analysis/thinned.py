"""Checks the verdict on a thinned trace against the job's totals, whose floors thinning keeps.

A site's own low points may be gone, and its leak with them. But a leak also raises the floor of its resource.
"""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.results import TOO_SHORT, Diagnosis, Finding, RoundsSummary
from leaktrace.analysis.usage.levels import amount_column, total_by_time
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import Resource, resource_of

_RESIDENT = ("anonymous", "shared", "anonymous-rss")
_END_SHARE = 0.1  # of the judged rounds, at each end
_MARGIN = 1.1  # times the findings' total, which is an estimate
_LEAST_SHOWN = 0.5  # of a finding's total, in its resource's rise


def verdict_stands(recording: Recording, diagnosis: Diagnosis) -> bool:
    """Whether the findings account for every rise in the totals, and the totals show every finding."""
    if diagnosis.verdict == TOO_SHORT:
        return False
    for account, name, device, level in recording.accounts[["account", "resource", "device", "level"]].to_numpy():
        resource = resource_of(name)
        if not resource.traced and name not in _RESIDENT:
            continue
        rise, noise = _rise(recording, account, resource, diagnosis.rounds)
        findings = [one for one in diagnosis.findings if one.device == device]
        explained = sum(one.total for one in findings if _may_raise(one, resource))
        own = sum(one.total for one in findings if (one.resource, "live") == (name, level))
        if not _LEAST_SHOWN * own - noise <= max(rise, 0) <= _MARGIN * explained + noise:
            return False
    return True


def _may_raise(finding: Finding, resource: Resource) -> bool:
    """Bytes of the host show in several accounts."""
    return finding.resource == resource.name or not (resource.counted or resource_of(finding.resource).counted)


def _rise(recording: Recording, account: int, resource: Resource, rounds: RoundsSummary) -> tuple[float, float]:
    """How far an account's floor rose after warm-up, and how far it may move without a leak."""
    totals = total_by_time(recording, np.array([account]), amount_column(resource.name))
    values = np.append(0, totals.to_numpy())
    firsts, lasts = (np.searchsorted(totals.index, times, "right") for times in (rounds.starts, rounds.ends))
    floors = np.array([values[first : last + 1].min() for first, last in zip(firsts, lasts)][rounds.warm_up :], float)
    if len(floors) < 2:
        return 0.0, resource.least_growth
    end = max(int(_END_SHARE * len(floors)), 1)
    steps = np.diff(floors)
    scatter = np.median(np.abs(steps - np.median(steps)))
    return float(np.median(floors[-end:]) - np.median(floors[:end])), max(resource.least_growth, 2 * float(scatter))
