"""Follows the gauges of a running job, and says which limits deserve a warning or a verdict."""

from __future__ import annotations

import math
from collections import defaultdict

from leaktrace.analysis.watch.results import Gauge
from leaktrace.analysis.watch.trend import Trend
from leaktrace.trace.resources import NEARLY_FULL

# Of what counts against a limit that other programs share. With less, the job is not what fills it.
_LEAST_PART = 0.25


class Lookout:
    def __init__(self) -> None:
        self._trends: dict[tuple[str, bool], Trend] = defaultdict(Trend)
        self._time = -math.inf
        self.gauges: list[Gauge] = []

    def see(self, time: float, gauges: list[Gauge]) -> None:
        self.gauges = gauges
        if time > self._time:
            self._time = time
            for gauge in gauges:
                self._trends[gauge.limit, gauge.is_pool].add(time, gauge.own)

    def nearly_full(self) -> list[Gauge]:
        return [
            one
            for one in self.gauges
            if one.share > NEARLY_FULL
            and not one.is_pool
            and (one.pid is not None or one.own >= _LEAST_PART * one.used)
        ]

    def approaching(self) -> dict[str, float]:
        """Roughly how many seconds are left until each limit that the job's own growth is heading for."""
        found: dict[str, float] = {}
        for one in self.gauges:
            left = self._trends[one.limit, one.is_pool].seconds_left(max(one.value - one.used, 0))
            if left < found.get(one.limit, math.inf):
                found[one.limit] = left
        return found
