"""How well each process was seen in each round, where records were lost or the trace is damaged."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from leaktrace.analysis.leaks.growth import FEWEST_ROUNDS
from leaktrace.analysis.leaks.rounds import Rounds, Shortfall
from leaktrace.analysis.results import Finding
from leaktrace.trace.recording import Recording, Stretch

BLIND, EXACT = -1, 0

_FEWEST_STEPS = FEWEST_ROUNDS - 2  # between the floors that follow warm-up in the shortest run that is judged
_MOST_BLIND = 0.2  # of the rounds: a leak that is flat for longer than this counts as stopped


@dataclass(frozen=True)
class Sight:
    """Of one process. Levels compare within one *base*: `EXACT`, or N for the Nth stretch in which they are too low."""

    base_of_snapshot: np.ndarray
    bases: np.ndarray  # by round; `BLIND` where the floor says nothing
    partial: np.ndarray  # by round: some of it was not seen, perhaps its lowest point
    recounted: int  # the round from which its descriptors and threads were counted again, without stacks

    @property
    def seen_steps(self) -> np.ndarray:
        """Whether each floor but the first can be compared with the one before it."""
        return np.asarray((self.bases[1:] == self.bases[:-1]) & (self.bases[1:] != BLIND))

    def within(self, columns: slice) -> Sight:
        return replace(
            self, bases=self.bases[columns], partial=self.partial[columns], recounted=self.recounted - columns.start
        )


def find_gaps(recording: Recording) -> dict[int, list[Stretch]]:
    """By process, when its rows stood still because its records were lost."""
    ends = recording.processes.end.fillna(np.inf).to_numpy()
    opened: dict[int, float] = {}
    gaps = defaultdict(list)
    for fact in recording.facts_of("gap"):
        if fact.get("open"):
            opened.setdefault(fact["process"], fact["time"])
        else:  # damage may have taken its start
            gaps[fact["process"]].append((opened.pop(fact["process"], fact["time"]), fact["time"]))
    for process, start in opened.items():
        gaps[process].append((start, max(start, float(ends[process]))))
    return dict(gaps)


def find_sights(recording: Recording, rounds: Rounds) -> dict[int, Sight]:
    """For the processes that lost something and lived through more than one round."""
    gaps, processes = find_gaps(recording), recording.processes
    damaged = [number for number, job in enumerate(recording.jobs) if job.holes]
    lasting = np.diff(np.searchsorted(rounds.edges, [processes.start, processes.end.fillna(np.inf)]), axis=0)[0] > 1
    sights = {}
    for process in np.flatnonzero(lasting & (processes.process.isin(gaps) | processes.job.isin(damaged))).tolist():
        job = recording.jobs[processes.job.to_numpy()[process]]
        sights[process] = _sight(recording, rounds, gaps.get(process, []), job.holes, job.too_low.get(process, []))
    return sights


def was_seen(finding: Finding, sights: dict[int, Sight]) -> bool:
    """Whether one of its processes was seen for as long as any verdict needs."""
    steps = [sights[one].seen_steps[finding.first_round :] for one in finding.processes if one in sights]
    some_unharmed = not steps or len(steps) < len(finding.processes)
    return some_unharmed or any(seen.sum() >= min(_FEWEST_STEPS, len(seen)) for seen in steps)


def unseen_shortfall(recording: Recording, rounds: Rounds, sights: dict[int, Sight], doubted: bool) -> Shortfall | None:
    """Why finding no leak proves nothing, if it does not. `doubted`: something rose, but too little of it was seen."""
    if len(recording.accounts_of("unknown")):
        reason = "The part of the trace that says which resource each figure is of is lost."
    elif doubted or any(
        recording.processes.role.iat[process] == "main" and (~sight.seen_steps[rounds.warm_up :]).mean() > _MOST_BLIND
        for process, sight in sights.items()
    ):
        reason = "Records were lost for so much of the run that too little is left to judge."
    else:
        return None
    return rounds.as_long_again(reason)


def lost_end_shortfall(recording: Recording, rounds: Rounds) -> Shortfall | None:
    """What rose until a long hole took the rest of the run may have levelled off in it."""
    for job in recording.jobs:
        for start, end in job.holes:
            if start >= rounds.edges[-2] and min(end, job.end) - start > _MOST_BLIND * (job.end - rounds.edges[0]):
                return rounds.as_long_again(
                    "The last part of the trace is lost, so what grew until then may have stopped."
                )
    return None


def _sight(
    recording: Recording, rounds: Rounds, gaps: list[Stretch], holes: list[Stretch], low: list[Stretch]
) -> Sight:
    times = recording.snapshots.time.to_numpy()
    firsts, lasts = rounds.bounds[:-1], rounds.bounds[1:] - 1
    base_of_snapshot = np.full(len(times), EXACT, np.int32)
    for base, (start, end) in enumerate(low, 1):
        base_of_snapshot[np.searchsorted(times, start) : np.searchsorted(times, end, side="right")] = base
    turns = np.append(0, np.cumsum(np.diff(base_of_snapshot) != 0))
    bases = np.where(turns[firsts] == turns[lasts], base_of_snapshot[firsts], BLIND)
    partial = np.zeros(len(rounds), bool)
    # The snapshots on both sides of a hole are right, but other jobs may have taken some in between.
    for start, end in gaps + [(start, math.nextafter(end, 0)) for start, end in holes]:
        first, stop = np.searchsorted(times, [start, end], side="right")
        partial |= (first < stop) & (firsts < stop) & (lasts >= first)
        begins_inside = (firsts >= first) & (firsts < stop)
        if (begins_inside & (lasts < stop)).any():
            bases[begins_inside] = BLIND
    for start, end in holes:
        partial |= (rounds.edges[:-1] < end) & (rounds.edges[1:] > start)
    recounted = np.searchsorted(rounds.edges[1:], min((end for _, end in gaps), default=math.inf))
    return Sight(base_of_snapshot, bases, partial, int(recounted))
