"""The part of a job's work that its loops count, in whole units."""

from __future__ import annotations

import math

import numpy as np

from leaktrace.analysis.schedule.activity import RECURS, SHORTEST_WORK
from leaktrace.analysis.schedule.counts import EPOCH, EVALUATION, REQUEST, STEP, Count
from leaktrace.analysis.schedule.epochs import ProcessSchedule, Schedule
from leaktrace.analysis.schedule.trainers import EVAL, TRAIN
from leaktrace.analysis.schedule.work import Work
from leaktrace.trace.recording import Recording, Stretch

UNITS = (EPOCH, EVALUATION, STEP, REQUEST)  # the longest cycle first

_WHOLE_EPOCH = 0.7  # of the shortest earlier one: a last epoch that took less was cut off
_LONGEST_TAIL = 20.0  # seconds that any job may take to save and plot after its loops


class Loops:
    def __init__(self, recording: Recording, schedule: Schedule) -> None:
        counts = {unit: schedule.counts[unit] for unit in UNITS if unit in schedule.counts}
        # One process trains for all, while a server's requests are the sum of processes that may come and go.
        self.work = Work(recording, next((count.process for unit, count in counts.items() if unit != REQUEST), None))
        self.counts = {unit: _until(count, self.work.stop) for unit, count in counts.items()}
        self._leading = None if schedule.leader is None else schedule.by_process[schedule.leader]
        if self._leading is not None:
            self.counts[EPOCH] = _whole_epochs(counts[EPOCH], self._leading, self.work)
        # When the job was in its loops; None if it has none, or they were only a prelude to what it did next.
        self.stretch = self._find_stretch()

    def covers(self, unit: str, start: float, end: float) -> bool:
        """Whether a unit was being counted for at least half of a stretch."""
        if unit not in self.counts:
            return False
        first, last = self.counts[unit].times[[0, -1]].clip(start, end)
        return bool(last - first >= (end - start) / 2)

    def cycles_in(self, cycle: str, unit: str) -> float:
        """The epochs or evaluations for each of a shorter unit, or else each second; 0 if no whole one shows it."""
        if cycle not in self.counts:
            return 0.0
        moments = len(self.counts[cycle].times)
        if cycle == EVALUATION:
            ends = [min(1, moments - 1), -1]  # the first began long after the cycle that it ends
        else:
            ends = [0, -2 if moments > 2 and unit in self.counts else -1]  # the last may lack some of its steps
        times, done = self.counts[cycle].times[ends], self.counts[cycle].done[ends]
        first, last = (
            np.interp(times, self.counts[unit].times, self.counts[unit].done) if unit in self.counts else times
        )
        return float((done[1] - done[0]) / (last - first)) if last > first else 0.0

    def _find_stretch(self) -> Stretch | None:
        spans = [self.counts[unit].times[[0, -1]].tolist() for unit in (STEP, REQUEST) if unit in self.counts]
        own, stop = self._leading, self.work.stop
        if own is not None:
            spans.append([own.starts[0], min(stop, self._end_of_epochs(own))])
        if not spans:
            return None
        start, end = float(min(span[0] for span in spans)), float(max(span[1] for span in spans))
        last = max([end, *(one.end for one in own.stages), *(one.end for one in own.passes)]) if own else end
        recur = any(count.total >= RECURS for count in self.counts.values())
        allowed = max(RECURS * (last - start), _LONGEST_TAIL) if recur else max(last - start, SHORTEST_WORK)
        return None if stop - last > allowed and self.work.clock.between(last, stop) > allowed else (start, end)

    def _end_of_epochs(self, own: ProcessSchedule) -> float:
        if own.marked and len(own.starts) > 1:
            return float(self.counts[EPOCH].times[-1])
        # One long evaluation at the end is a single cycle, which says nothing until it is over.
        ends = [one.end for one in own.passes if one.phase != EVAL]
        return float(max(ends, default=own.starts[-1] if STEP in self.counts else own.end))


def _until(count: Count, stop: float) -> Count:
    if count.times[-1] <= stop:
        return count
    kept = count.times < stop
    done = math.floor(np.interp(stop, count.times, count.done))
    return Count(count.process, np.append(count.times[kept], stop), np.append(count.done[kept], done))


def _whole_epochs(count: Count, own: ProcessSchedule, work: Work) -> Count:
    """Without a last epoch that was cut off, whose floor may lack the low point of the others."""
    begun = max(int(np.searchsorted(count.times[:-1], work.stop, "right")), 1)
    starts, numbers = count.times[:begun], count.done[:begun]
    lengths = np.diff(starts) / np.diff(numbers).clip(min=1)
    end = max(min(count.times[begun], work.stop), starts[-1])
    if own.marked and len(lengths):
        # Nothing marks its end, so it is taken to last no longer than the others.
        end = min(end, starts[-1] + lengths.max())
    if not _was_finished(starts[-1], own, work) and not (
        len(lengths) and end - starts[-1] >= _WHOLE_EPOCH * lengths.min()
    ):
        return Count(count.process, starts, numbers)
    return Count(count.process, np.append(starts, end), np.append(numbers, numbers[-1] + 1))


def _was_finished(start: float, own: ProcessSchedule, work: Work) -> bool:
    """Whether the loop that ran the last epoch is known to have ended, and not by a failure."""
    if own.marked:
        return False
    how = next((one.how for one in own.passes if one.start >= start), None)
    left = any(one.phase == TRAIN and one.start <= start < one.end < work.stop for one in own.stages)
    return how == "exhausted" or (not work.failed and (how == "abandoned" or left))
