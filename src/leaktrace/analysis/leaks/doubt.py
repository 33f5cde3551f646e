"""What a run without a finding leaves open: `no leak` is a claim, and these are its conditions."""

from __future__ import annotations

import math

import numpy as np

from leaktrace.analysis.leaks import growth

_MATTERS = 0.1  # of what the job holds: another run is worth its time only if it may add this much
_SAMPLES_TO_FIND = 48  # after warm-up, for a steady leak to pass nine times in ten, as simulated
_HARDEST = 5  # sites, those that move most, on which a leak is tried
_FINER = 1.25  # from one rate that is tried to the next


def matters(floors: np.ndarray, total: float) -> bool:
    """Whether growth that could not be decided is fast, beside the total that the job holds."""
    return is_large(growth.gain_ahead(floors), total)


def is_large(gain: float, total: float) -> bool:
    return gain >= _MATTERS * total


def smallest_total(least: float, sample_bytes: int) -> float:
    """The least that small blocks must add up to."""
    return max(least + 3 * math.sqrt(least * sample_bytes), _SAMPLES_TO_FIND * sample_bytes)


def smallest_rate(sites: growth.Series, least: float, sample_bytes: int) -> float:
    """The least steady growth that passes the test at any of these sites, or as small blocks at a site of its own."""
    positions = sites.positions
    start = growth.warm_up_rounds(len(positions))
    rate = smallest_total(least, sample_bytes) / float(positions[-1] - positions[start])
    moves = np.ptp(sites.floors[:, start:], axis=1)
    rivals = int((moves >= least).sum())
    for row in np.argsort(-moves)[:_HARDEST]:
        # Beyond this a leak dwarfs all else at the site, and if it fails even so, the rounds are too few for any.
        while rate * (positions[-1] - positions[start]) < len(positions) * 10 * moves[row]:
            leaking = sites.floors[row] + rate * (positions - positions[0])
            rise = growth.find_rise(growth.Series(leaking, sites.variances[row], positions), least, rivals)
            if rise is not None and rise.certain:
                break
            rate *= _FINER
    return rate
