"""A cheap look at whether a level is heading for its limit. It decides when a verdict is worth its cost."""

from __future__ import annotations

import math
from bisect import bisect_left

from leaktrace.analysis.watch.results import REACH, WARN_SECONDS

_SHORTEST_SECONDS = 2.0  # of growth: a verdict needs about as long
_WIDEST = 1 / 12  # of its age, that a stretch of the history may be long
_LONGER = 1.4  # times each window is than the one before
_SLACK = 2  # it looks this much further ahead than a warning does, since it is rough


class Trend:
    """Keeps the floors of stretches that lengthen with their age: a few hundred for a week."""

    def __init__(self) -> None:
        self._starts: list[float] = []
        self._floors: list[int] = []

    def add(self, time: float, level: int) -> None:
        starts, floors = self._starts, self._floors
        starts.append(time)
        floors.append(level)
        for at in range(len(starts) - 2, 0, -1):
            if starts[at + 1] - starts[at - 1] <= _WIDEST * (time - starts[at + 1]):
                floors[at - 1] = min(floors[at - 1], floors.pop(at))
                del starts[at]

    def seconds_left(self, room: int) -> float:
        """Until `room` is used up; infinite if no growth has been seen that could be warned of."""
        least, window = math.inf, _SHORTEST_SECONDS
        while self._starts and window < _LONGER * (self._starts[-1] - self._starts[0]):
            if (rate := self._rate(window)) > 0 and room / rate <= _SLACK * min(WARN_SECONDS, REACH * window):
                least = min(least, room / rate)
            window *= _LONGER
        return least

    def _rate(self, window: float) -> float:
        """The lesser rise among the floors of a window's three thirds, so that one step or a sawtooth has none."""
        starts, now = self._starts, self._starts[-1]
        first, second, third = (bisect_left(starts, now - window * left / 3) for left in (3, 2, 1))
        if not first < second < third:
            return 0.0
        low, middle, high = (min(self._floors[at:]) for at in (first, second, third))
        return min(
            (middle - low) / (starts[second] - starts[first]), (high - middle) / (starts[third] - starts[second])
        )
