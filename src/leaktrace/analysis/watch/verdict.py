"""The verdict on a job that still runs, and the findings that call for a warning."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from leaktrace.analysis.leaks.rounds import Rounds, climbing_levels, cut_last_stretch
from leaktrace.analysis.leaks.verdict import Judge
from leaktrace.analysis.results import Finding
from leaktrace.analysis.run import Run
from leaktrace.analysis.usage.totals import Totals
from leaktrace.analysis.watch.results import REACH, WARN_SECONDS
from leaktrace.trace.resources import LIMITS

# By limit, the level whose climb leads to it. The host's memory leads to the others, and a device's to its capacity.
_CLIMBS = {"fd": "fd", "pids": "thread", "nproc": "thread"}


class RunSoFar(Run):
    def alarms(self, approaching: Iterable[str]) -> list[Finding]:
        """The findings that will reach a limit within the hour.

        Growth that began after hours of healthy work fills too few of the run's rounds to be a finding in time. So
        where none explains why the job is `approaching` a limit, its last climb is judged alone.
        """
        rounds = self.diagnosis.rounds
        found = [
            one for one in self.diagnosis.findings if _is_due(one, rounds.ends[-1] - rounds.starts[one.first_round])
        ]
        unexplained = set(approaching) - {one.forecast.limit for one in found if one.forecast}
        for level in sorted({_CLIMBS.get(name, "host" if name in LIMITS else "device") for name in unexplained}):
            found += [one for one in self._of_last_climb(level) if one.forecast and one.forecast.limit in unexplained]
        return found

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self.recording)

    def _of_last_climb(self, level: str) -> Iterator[Finding]:
        totals = self._totals
        rounds = cut_last_stretch(self.recording, self.schedule, totals, level)
        if rounds is None:
            return
        if seconds := self._above_earlier_peak(climbing_levels(self.recording, totals, level), rounds):
            for finding in Judge(self.recording, self.schedule, totals, rounds).judge().findings:
                if _is_due(finding, min(seconds, rounds.edges[-1] - rounds.edges[finding.first_round])):
                    yield replace(finding, rounds=rounds.describe(self.schedule))

    def _above_earlier_peak(self, levels: np.ndarray, rounds: Rounds) -> float:
        """For how many seconds of a climb. Up to there, it may be what the job does in every epoch."""
        first, stop = rounds.bounds[[0, -1]]
        began = self.diagnosis.rounds.starts[:1] or (0.0,)
        times = self.recording.snapshots.time.to_numpy()
        peak = levels[np.searchsorted(times, began[0]) : first].max(initial=0)
        return float(times[stop - 1] - times[first + np.flatnonzero(levels[first:stop] <= peak).max(initial=0)])


def _is_due(finding: Finding, lasted: float) -> bool:
    return finding.forecast is not None and finding.forecast.seconds <= min(WARN_SECONDS, REACH * lasted)
