"""Paddle keeps a finished loader iterator for five seconds, with its threads, descriptors and segments.

With short epochs that looks like a leak for as long as the first one lingers, which may be the whole of a short run.
"""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.epochs import Schedule
from leaktrace.analysis.site_floors import SiteFloors
from leaktrace.analysis.suspects import Suspect

_LINGER = 5.5  # seconds, with a little for the teardown itself


def only_lingers(suspect: Suspect, sites: SiteFloors, schedule: Schedule) -> bool:
    """Whether the passes that ended in the last few seconds explain the floors about as well as all passes do."""
    if suspect.code.loader != "paddle" or suspect.holder is not None:
        return False
    course = schedule.courses.get(int(schedule.owners[suspect.shares.process.iat[0]]))
    labels = set(suspect.shares.label)
    passes = course.passes if course else []
    passes = [one for one in passes if one.label in labels] or passes
    ends = np.sort([one.end for one in passes if one.how == "exhausted"])
    if not len(ends) or len(passes) - len(ends) > len(labels) + 1:
        return False
    times = sites.plan.edges[:-1]
    ended = np.searchsorted(ends, times, side="right")
    recent = ended - np.searchsorted(ends, times - _LINGER)
    floors = sites.floors[suspect.row]
    return _misfit(ended, floors) >= 0.5 * _misfit(recent, floors) - 1e-9 * floors.var()


def _misfit(counts: np.ndarray, floors: np.ndarray) -> float:
    """What remains of the floors' variance after a straight-line fit to `counts`."""
    across, up = counts - counts.mean(), floors - floors.mean()
    slope = max(across @ up / (across @ across), 0.0) if across.any() else 0.0
    return float(((up - slope * across) ** 2).mean())
