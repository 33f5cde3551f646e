"""For each resource: how high it went, the snapshot that shows why, and one of its usual level to compare that with."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leaktrace.analysis.leaks.rounds import Rounds
from leaktrace.analysis.usage.levels import knows_shares
from leaktrace.analysis.usage.totals import Totals
from leaktrace.analysis.usage.written import missed_peaks
from leaktrace.trace.recording import Recording

RESIDENT = "resident"

_NEAR_THE_TOP = 0.75  # of the rise


@dataclass(frozen=True)
class Moments:
    resource: str
    device: str | None
    accounts: np.ndarray | None  # None for resident memory
    levels: np.ndarray  # at each snapshot
    top: int
    usual: int  # -1 if the job had done no work
    baseline: float
    unread: float = 0.0  # written between the last reading and the top, in blocks that the reading saw

    @property
    def amount(self) -> float:
        return float(self.levels.max())

    @property
    def rise(self) -> float:
        return self.amount - self.baseline

    def is_near_the_top(self, level: float) -> bool:
        return level >= self.baseline + _NEAR_THE_TOP * self.rise


def find_moments(recording: Recording, totals: Totals, rounds: Rounds) -> list[Moments]:
    """First of resident memory, if that is known, and then of each resource in use."""
    if not len(recording.snapshots):
        return []
    times = recording.snapshots.time.to_numpy()
    found = [_of_resident(recording, totals, rounds)] if knows_shares(recording) else []
    for (resource, device), account in totals.in_use().items():
        accounts = np.array([account])
        levels = totals.of_accounts(accounts)
        top = int(levels.argmax())
        stretch = _usual_stretch(levels, top, times, rounds)
        usual = _lowest(levels, stretch)
        found.append(Moments(resource, device, accounts, levels, top, usual, _floor(levels, stretch)))
    return found


def _of_resident(recording: Recording, totals: Totals, rounds: Rounds) -> Moments:
    """Readings lag the blocks, and an allocator keeps what was freed, so the highest reading may show little."""
    times = recording.snapshots.time.to_numpy()
    read, host = totals.resident(), totals.host()
    read = read if read.any() else host
    # A snapshot may hold what only the next reading shows.
    changed = np.append(np.flatnonzero(np.diff(read)) + 1, len(read) - 1)
    following = read[changed[np.searchsorted(changed[:-1], np.arange(len(read)), "right")]]
    levels = read.copy()
    for snapshot, after, above in missed_peaks(recording):
        levels[snapshot] = max(levels[snapshot], read[after] + above)
    most = np.maximum(levels, following)
    live = np.minimum(host - totals.of("mmap"), most)

    least = _floor(live, _usual_stretch(live, int(levels.argmax()), times, rounds))
    is_near = most >= least + _NEAR_THE_TOP * (levels.max() - least)
    # Where live blocks are level, as while a buffer fills, the readings decide.
    top = int(np.where(is_near, live + levels / 2, -np.inf).argmax())
    # What an allocator keeps of the peak is no part of the usual level.
    needed = np.minimum(read, live + levels.max() - live[top])
    stretch = _usual_stretch(needed, top, times, rounds)
    usual, baseline = _lowest(live + needed / 2, stretch), _floor(needed, stretch)
    last_read = changed[changed <= top].max(initial=0)
    unread = most[top] - read[top] - max(host[top] - host[last_read], 0)
    return Moments(RESIDENT, None, None, levels, top, usual, baseline, max(float(unread), 0.0))


def _usual_stretch(levels: np.ndarray, top: int, times: np.ndarray, rounds: Rounds) -> slice:
    """After warm-up, the round with the middle floor, or the first or last if that is lower; else the work so far."""
    floors = rounds.floors_of(levels)[rounds.warm_up :]
    if len(floors) >= 2:
        middle = int(np.argsort(floors, kind="stable")[(len(floors) - 1) // 2])
        chosen = rounds.warm_up + min((middle, 0, len(floors) - 1), key=floors.__getitem__)
        return slice(int(rounds.bounds[chosen]), int(rounds.bounds[chosen + 1]))
    if not len(rounds.edges):
        return slice(0, 0)
    first, last = np.searchsorted(times, rounds.edges[[0, -1]], "right").tolist()
    return slice(max(first - 1, 0), top + 1 if top >= first else last)


def _lowest(levels: np.ndarray, stretch: slice) -> int:
    return stretch.start + int(levels[stretch].argmin()) if len(levels[stretch]) else -1


def _floor(levels: np.ndarray, stretch: slice) -> float:
    return float(levels[stretch].min()) if len(levels[stretch]) else 0.0
