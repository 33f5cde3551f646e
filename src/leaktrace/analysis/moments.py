"""The moments of a run that a chart shows: which they are, where the job was at each, and which deserve a mark."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.analysis.results import Notice, Peak
from leaktrace.analysis.run import Run
from leaktrace.analysis.schedule.counts import STEP
from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.usage.levels import snapshot_by

PEAK, WARNING, DEATH = "peak", "warning", "death"
NO_STEP = -1
_STEPS_END = 1e-4  # seconds: a step is counted as it ends, with a snapshot that still belongs to it


@dataclass(frozen=True)
class Mark:
    """Something that happened at one moment."""

    kind: str
    time: float
    snapshot: int  # that shows what was held then
    about: Peak | Notice | None = None


def find_marks(run: Run) -> list[Mark]:
    """In order of time. Any notice that has a time is a warning."""
    diagnosis, ending = run.diagnosis, run.diagnosis.ending

    def mark(kind: str, time: float, about: Peak | Notice | None = None, snapshot: int | None = None) -> Mark:
        return Mark(kind, time, max(snapshot_by(run.recording, time), 0) if snapshot is None else snapshot, about)

    marks = [mark(PEAK, peak.time, peak, peak.snapshot) for peak in diagnosis.peaks if peak.amount]
    marks += [mark(WARNING, one.time, one) for one in diagnosis.notices if one.time is not None and not one.minor]
    if ending.died and ending.time is not None:
        marks.append(mark(DEATH, ending.time, snapshot=ending.out_of_memory.snapshot if ending.out_of_memory else None))
    return sorted(marks, key=lambda one: one.time)


def extreme_moments(lines: np.ndarray, wanted: Iterable[int], most: int) -> np.ndarray:
    """Some columns of `lines`: the wanted, an even spread, and each line's lowest and highest in many stretches.

    The stretches are as short as `most` allows. They have equally many columns, so that the minutes before a death,
    which have many snapshots, keep their detail.
    """
    count = lines.shape[1]
    if count <= most:
        return np.arange(count)
    table, stretches = pd.DataFrame(lines.T), most // 2
    always = [*np.linspace(0, count - 1, most // 3).astype(int), *wanted]
    while True:
        grouped = table.groupby(np.arange(count) * stretches // count)
        chosen = np.union1d(np.append(grouped.idxmin(), grouped.idxmax()), always)
        if len(chosen) <= most or stretches == 1:
            return chosen
        stretches = max(1, int(stretches * min(0.9, most / len(chosen))))


def progress_at(schedule: Schedule, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The job's epoch (or `NO_EPOCH`), step (or `NO_STEP`) and phase at each time."""
    process = min(schedule.by_process, default=0) if schedule.leader is None else schedule.leader
    epochs, phases = schedule.locate(process, times)
    count = schedule.counts.get(STEP)
    if count is None:
        return epochs, np.full(len(times), NO_STEP), phases
    steps = np.interp(times - _STEPS_END, count.times, count.done).astype(np.int64)
    return epochs, np.where(times <= count.times[0], NO_STEP, steps), phases
