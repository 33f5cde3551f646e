"""What a reader wants to know with any verdict: steady levels, peaks, and the sites that grew most."""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.results import COUNTED, Finding, GrowingSite, Level
from leaktrace.analysis.rounds import Plan
from leaktrace.analysis.site_floors import SiteFloors
from leaktrace.analysis.sums import Sums
from leaktrace.analysis.suspects import judged_rows, least_of
from leaktrace.trace.recording import TRACED_RESOURCES, Recording

_MOST_SITES = 10


def steady_levels(recording: Recording, plan: Plan, sums: Sums, findings: tuple[Finding, ...]) -> tuple[Level, ...]:
    """The last floor of each resource that is no part of a finding."""
    if not len(plan):
        return ()
    growing = {(finding.resource, finding.device) for finding in findings}
    growing |= {(part.resource, part.device) for finding in findings for part in finding.parts}
    floors = {key: plan.floors_of(levels)[-1] for key, levels in _in_use(recording, sums).items() if key not in growing}
    return tuple(Level(*key, float(floor), float(plan.edges[-2])) for key, floor in floors.items() if floor > 0)


def peak_levels(recording: Recording, sums: Sums) -> tuple[Level, ...]:
    if not len(recording.snapshots):
        return ()
    resident = sums.of("anonymous") + sums.of("shared")
    levels = {("resident", None): resident if resident.any() else sums.host(), **_in_use(recording, sums)}
    times = recording.snapshots.time.to_numpy()
    return tuple(Level(*key, float(own.max()), float(times[own.argmax()])) for key, own in levels.items())


def growing_sites(sites: SiteFloors) -> tuple[GrowingSite, ...]:
    """Bytes and counts are ranked together by how near each is to an alarm."""
    plan, table = sites.plan, sites.table
    if len(plan) < 2:
        return ()
    first = min(plan.warm_up, len(plan) - 2)
    gains = sites.floors[:, -1] - sites.floors[:, first]
    # Within two errors, a gain is only the luck of sampling.
    real = judged_rows(table) & (gains > 2 * np.sqrt(sites.variances[:, -1] + sites.variances[:, first]))
    rows = np.flatnonzero(real & (table.resource.isin(COUNTED).to_numpy() | (gains >= 64 << 10)))
    rows = rows[np.argsort(-gains[rows] / [least_of(name) for name in table.resource.to_numpy()[rows]], kind="stable")]
    span = plan.positions[-1] - plan.positions[first]
    return tuple(
        GrowingSite(
            table.resource.iat[row],
            table.device.iat[row],
            sites.site(row),
            float(gains[row]),
            float(gains[row] / span),
            tuple(sites.floors[row].tolist()),
        )
        for row in rows[:_MOST_SITES]
    )


def _in_use(recording: Recording, sums: Sums) -> dict[tuple[str, str | None], np.ndarray]:
    """Each resource's live level at every snapshot, or its reserved one where its pool is unknown."""
    accounts = recording.accounts
    levels: dict[tuple[str, str | None], np.ndarray] = {}
    for resource in TRACED_RESOURCES:
        for account in (*recording.accounts_of(resource), *recording.accounts_of(resource, "reserved")):
            own = sums.of_accounts(np.array([account]))
            if own.any():
                levels.setdefault((resource, accounts.device.iat[account]), own)
    return levels
