"""Paddle keeps a finished loader iterator for five seconds, with its threads, descriptors and last batch.

With short epochs that looks like a leak for as long as the first one lingers, which may be the whole of a short run.
"""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.leaks.candidates import Candidate
from leaktrace.analysis.leaks.site_floors import SiteFloors
from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.schedule.passes import Pass

_LINGER_SECONDS = (5.0, 6.0, 7.0, 8.0)  # its memory then waits for the garbage collector
_MOST_BATCHES = 2.5  # that one iterator is taken to hold


def only_lingers(candidate: Candidate, sites: SiteFloors, schedule: Schedule) -> bool:
    """Whether the passes that ended in the last few seconds explain the floors about as well as all passes do."""
    if candidate.code.loader != "paddle" or (candidate.holder and not candidate.holder.is_a_librarys_thread):
        return False
    own = schedule.by_process.get(int(schedule.owners[candidate.shares.process.iat[0]]))
    labels = set(candidate.shares.label)
    passes = own.passes if own else []
    passes = [one for one in passes if one.label in labels] or passes
    ends = np.sort([one.end for one in passes if one.how == "exhausted"])
    if len(ends) <= len(passes) / 2:
        return False
    times, floors = sites.rounds.edges[:-1], sites.floors[candidate.row]
    ended = np.searchsorted(ends, times, side="right")
    iterators = max(ended[-1] - ended[candidate.first_round], 1) * _sharing(candidate, schedule)
    if _is_too_much(candidate, sites, passes, iterators):
        return False
    lingering = min(_misfit(ended - np.searchsorted(ends, times - seconds), floors) for seconds in _LINGER_SECONDS)
    return _misfit(ended, floors) >= 0.5 * lingering - 1e-9 * floors.var()


def outlasted(sites: SiteFloors) -> bool:
    """Whether the rounds went on for long enough to show that the first iterators do go."""
    return bool(sites.rounds.edges[-2] - sites.rounds.edges[1] > _LINGER_SECONDS[0])


def _is_too_much(candidate: Candidate, sites: SiteFloors, passes: list[Pass], iterators: int) -> bool:
    """Whether the gain is more than so many iterators could hold."""
    return (
        candidate.resource in ("heap", "shm")
        and candidate.gain > _MOST_BATCHES * iterators * _batch_bytes(candidate, sites, passes) > 0
    )


def _sharing(candidate: Candidate, schedule: Schedule) -> int:
    """How many ranks add to the candidate's floors."""
    return len(set(schedule.owners[candidate.shares.process.to_numpy()]))


def _batch_bytes(candidate: Candidate, sites: SiteFloors, passes: list[Pass]) -> float:
    """What the candidate's stacks allocate for each batch in one process, or 0 if that is unknown."""
    churn = sites.recording.churn
    own = churn.account.to_numpy() == sites.table.account.iat[candidate.row]
    own &= churn.process.to_numpy() == candidate.shares.process.iat[0]
    own[own] = np.isin(churn["stack"].to_numpy()[own], candidate.shares["stack"])
    batches = sum(one.batches or 0 for one in passes)
    return float(churn["bytes"].to_numpy()[own].sum() / batches) if batches else 0.0


def _misfit(counts: np.ndarray, floors: np.ndarray) -> float:
    """What remains of the floors' variance after a straight-line fit to `counts`."""
    across, up = counts - counts.mean(), floors - floors.mean()
    slope = max(across @ up / (across @ across), 0.0) if across.any() else 0.0
    return float(((up - slope * across) ** 2).mean())
