"""What a reader wants to know with any verdict: steady levels, and the sites that grew most."""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.leaks.rounds import Rounds
from leaktrace.analysis.leaks.site_floors import SiteFloors
from leaktrace.analysis.results import Ending, Finding, GrowingSite, Level
from leaktrace.analysis.usage.levels import snapshot_by
from leaktrace.analysis.usage.totals import Totals
from leaktrace.analysis.via import via_at
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import resource_of

_MOST_SITES = 10
_LEAST_LISTED_BYTES = 64 << 10  # a count is listed from its least growth on


def steady_levels(rounds: Rounds, totals: Totals, findings: tuple[Finding, ...]) -> tuple[Level, ...]:
    """The last floor of each resource that is no part of a finding."""
    if not len(rounds):
        return ()
    growing = {(finding.resource, finding.device) for finding in findings}
    growing |= {(part.resource, part.device) for finding in findings for part in finding.parts}
    steady = {key: np.array([account]) for key, account in totals.in_use().items() if key not in growing}
    floors = {key: rounds.floors_of(totals.of_accounts(accounts))[-1] for key, accounts in steady.items()}
    return tuple(Level(*key, float(floor), float(rounds.edges[-2])) for key, floor in floors.items() if floor > 0)


def until_the_death(recording: Recording, rounds: Rounds, ending: Ending) -> Rounds | None:
    """For a job that ran out of something, two rounds: all from its warm-up on, and the moment of its death.

    What ended it may have come after its last whole round, and is then in no floor.
    """
    if not ending.ran_out or ending.time is None or not len(rounds):
        return None
    first, death = rounds.warm_up, snapshot_by(recording, ending.time)
    if death <= rounds.bounds[first]:
        return None
    edges = np.array([rounds.edges[first], ending.time, ending.time])
    positions = rounds.positions[first] + (edges[:2] - edges[0]) / rounds.unit_seconds
    return Rounds(rounds.per, np.array([rounds.bounds[first], death, death + 1]), edges, positions)


def growing_sites(sites: SiteFloors) -> tuple[GrowingSite, ...]:
    """Bytes and counts are ranked together by how near each is to an alarm."""
    rounds, table = sites.rounds, sites.table
    if len(rounds) < 2:
        return ()
    first = min(rounds.warm_up, len(rounds) - 2)
    # A line is listed once, whichever processes run it.
    lines = table.groupby(["account", "frame"]).ngroup().to_numpy()
    own_gains = sites.floors[:, -1] - sites.floors[:, first]
    gains = np.bincount(lines, own_gains)
    errors = np.sqrt(np.bincount(lines, sites.variances[:, -1] + sites.variances[:, first]))
    by_gain = np.argsort(-own_gains, kind="stable")
    rows = by_gain[np.unique(lines[by_gain], return_index=True)[1]]  # each line's largest gives its via
    sizes = gains / np.array([resource_of(name).least_growth for name in table.resource.to_numpy()[rows]])
    # Within two errors, a gain is only the luck of sampling.
    listed = np.flatnonzero((gains > 2 * errors) & ((sizes >= 1) | (gains >= _LEAST_LISTED_BYTES)))
    span = rounds.positions[-1] - rounds.positions[first]
    return tuple(
        GrowingSite(
            table.resource.iat[rows[line]],
            table.device.iat[rows[line]],
            sites.site(rows[line]),
            float(gains[line]),
            float(gains[line] / span),
            tuple(sites.series(np.flatnonzero(lines == line)).floors.tolist()),
            float(rounds.edges[first]),
            float(rounds.edges[-1]),
            via_at(sites.recording, int(table.via.iat[rows[line]])),
        )
        for line in listed[np.argsort(-sizes[listed], kind="stable")][:_MOST_SITES]
    )
