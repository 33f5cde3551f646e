"""Tells each process's work from its start-up, its waits and its teardown. docs/rounds.md gives the reasons."""

from __future__ import annotations

import math
from functools import cached_property, partial

import numpy as np
import pandas as pd

from leaktrace.analysis.schedule.activity import Clock, clock_of, find_rises, on_the_cpu, rising_stacks, signs_of_work
from leaktrace.analysis.schedule.deaths import find_chain
from leaktrace.analysis.schedule.imports import importing_stacks, while_importing
from leaktrace.analysis.schedule.main_loop import main_loop
from leaktrace.analysis.schedule.passes import script_ends
from leaktrace.frameworks import any_of
from leaktrace.trace.numbering import nearest
from leaktrace.trace.recording import INHERITED, Recording, Stretch
from leaktrace.trace.resources import LEAST_BYTES

_EARLY = 0.25  # of the work: imports with less than this before them are still those with which the job began
_ENDING = 0.25  # of a process's life: a peer that ends within this much of its end has finished the same work
_TEARDOWN = 0.2  # of the work: the most that a final release is taken to last
_COMPUTES = 0.1  # of one core: a job that uses less mostly waits, and a few busy moments would be all its work


class Work:
    """The work of one main process and of those that serve it or, without `process`, of the whole job."""

    def __init__(self, recording: Recording, process: int | None = None) -> None:
        self._recording = recording
        self._members = _family(recording, process)
        death = _first_death(recording)
        self.failed = math.isfinite(death)
        self.stop = min(_end_of_script(recording, process), death)  # it may have been idle for a while by then

    @cached_property
    def clock(self) -> Clock:
        """It stands still during imports and idle time."""
        return clock_of(self._signs, self._importing)

    @cached_property
    def interval(self) -> Stretch:
        """From the end of its set-up to the end of its main loop, for a job that does not count its work."""
        clock = self.clock
        early = self._importing & (clock.busy <= _EARLY * clock.busy[-1])
        start = float(clock.times[max(np.flatnonzero(early | (clock.busy == 0)))])
        end = max(start, self.end)
        start, end = main_loop(self._recording, self._rises, self._start_up | self._unplaced, clock, (start, end))
        return self._after_compiling(start, end), end

    @property
    def end(self) -> float:
        """The last moment at which it was busy."""
        return float(self.clock.times[np.argmax(self.clock.busy)])

    def even_parts(self, start: float, end: float, parts: int) -> np.ndarray:
        """The edges of parts of equal work: in a job that computes, by CPU time, which no busy machine stretches."""
        edges = self.clock.when(np.linspace(self.clock.at(start), self.clock.at(end), parts + 1))
        cpu = on_the_cpu(self._recording, self._members, self.clock)
        shares = np.diff(cpu.at(edges)) / max(self.clock.between(start, end) / parts, 1e-9)
        if np.median(shares) >= _COMPUTES:
            edges[1:-1] = cpu.when(np.linspace(cpu.at(start), cpu.at(end), parts + 1))[1:-1]
        return np.asarray(edges.clip(start, end))

    def _after_compiling(self, start: float, end: float) -> float:
        """A loop's first turns compile its functions. That is set-up if most of the loop then goes without it."""
        frames = self._recording.frames
        compiling = self._beneath(frames.file.fillna("").map(any_of("compiling_code").search).notna())
        times = self._rises.time[compiling[self._rises["stack"]]]
        edges = np.union1d(times[times.between(start, end)], [start, end])
        pauses = np.diff(self.clock.at(edges))
        return float(edges[pauses.argmax()]) if 2 * pauses.max(initial=0) > pauses.sum() else start

    def _beneath(self, frames: pd.Series) -> np.ndarray:
        """For each stack, whether it has one of the flagged frames."""
        nodes = self._recording.nodes
        flagged = np.append(frames.to_numpy(bool), False)[nodes.frame.to_numpy()]
        return np.asarray(nearest(nodes.parent.to_numpy(), flagged)[self._recording.stacks.node.to_numpy()] > 0)

    @cached_property
    def _rises(self) -> pd.DataFrame:
        return find_rises(self._recording, self._members, 0, self._recording.snapshot_at(self.stop) + 1)

    @cached_property
    def _signs(self) -> np.ndarray:
        signs = signs_of_work(self._recording, self._members)
        return np.union1d(min(self._recording.processes.start[self._members], default=0.0), signs[signs <= self.stop])

    @cached_property
    def _start_up(self) -> np.ndarray:
        clock = clock_of(self._signs, np.zeros(len(self._signs), bool))
        rises, end = self._rises, float(clock.times[np.argmax(clock.busy)])
        return importing_stacks(self._recording, lambda stacks: rises[stacks[rises["stack"]]], end)

    @cached_property
    def _unplaced(self) -> np.ndarray:
        """For each stack, whether it lacks a Python frame to say which statement was running."""
        return ~self._beneath(self._recording.frames.language == "python")

    @cached_property
    def _importing(self) -> np.ndarray:
        """By sign. A child's imports are part of its parent's work."""
        own = self._rises[(self._recording.processes.role == "main").to_numpy()[self._rises.process]]
        others = self._rises.time[~(self._start_up | self._unplaced)[self._rises["stack"]]]
        return while_importing(self._signs, own.time[self._start_up[own["stack"]]].unique(), others.unique())


def _first_death(recording: Recording) -> float:
    """When the failure that ended the job began; infinite if none did."""
    chains = (find_chain(recording, job) for job in range(len(recording.jobs)))
    return min((chain[-1].time for chain in chains if chain), default=math.inf)


def before_teardown(held: np.ndarray, first: int, stop: int) -> int:
    """The snapshot after the last one of the work, which is `stop` unless the job was already freeing what it held.

    `held` has a row of levels for each kind of resource. Teardown is a last fall to below all that came just before.
    """
    length = math.ceil(_TEARDOWN * (stop - first))
    earliest, ends = stop - length, [stop]
    for levels in held if earliest - length >= first and length else ():
        before, last = levels[earliest - length : earliest], levels[earliest:stop]
        # A fall that was under way before the last part is the job working off a backlog.
        if last[-1] < before.min() and last.max() >= np.median(before):
            ends.append(earliest + before_fall(last, before.min()))
    return min(ends)


def before_fall(levels: np.ndarray, floor: float) -> int:
    """How many of the levels, and at least one, come before the fall that takes them below `floor` for good."""
    top = int(np.flatnonzero(levels >= floor).max(initial=0))
    if top < len(levels) - 1:
        while top and levels[top - 1] > levels[top]:
            top -= 1
    return top + 1


def start_up_stacks(recording: Recording, bounds: np.ndarray) -> np.ndarray:
    """For each stack, whether it belongs to start-up, given the snapshots at which the rounds begin."""
    inherited = np.arange(len(recording.stacks)) == INHERITED
    if len(bounds) < 2:
        return inherited
    set_up = _set_up_blocks(recording, bounds, ~rising_stacks(recording, bounds[1], bounds[-1]))
    rises_at = partial(find_rises, recording, np.ones(len(recording.processes), bool), bounds[0], bounds[-1])
    end = recording.snapshots.time.iat[bounds[-1] - 1]
    return np.asarray(inherited | set_up | importing_stacks(recording, rises_at, end))


def _set_up_blocks(recording: Recording, bounds: np.ndarray, once: np.ndarray) -> np.ndarray:
    """Of the stacks that allocated only `once`, before the second round, those whose later changes mislead.

    One holds much and frees it in one go, which would hide a leak at its line. What goes bit by bit stays, since its
    line may be replacing it, and so does a stack of a few samples, or only the samples that came would count. The other
    is a segment of a fixed size, which grows only as its pages are first written.
    """
    rows = recording.changes.iloc[: recording.rows_until(bounds[-1] - 1)]
    rows = rows[(once & (np.arange(len(once)) > INHERITED))[rows["stack"].to_numpy()]]
    flags = np.zeros(len(once), bool)
    falls = rows[(rows["bytes"] < 0) & (rows.snapshot >= bounds[1])]
    falls = falls.assign(round=np.searchsorted(bounds, falls.snapshot, "right")).groupby("stack")
    freed = -falls["bytes"].sum()
    flags[freed.index[(freed >= LEAST_BYTES) & (falls["round"].nunique() == 1)]] = True
    shm = recording.accounts_of("shm")
    held, mapped = (
        table[table.account.isin(shm)].groupby("stack")[["bytes", "count"]].sum() for table in (rows, recording.churn)
    )
    mapped = mapped.reindex(held.index)
    flags[held.index[(mapped["count"] <= held["count"]) & (mapped["bytes"] >= held["bytes"])]] = True
    return flags


def _family(recording: Recording, process: int | None) -> np.ndarray:
    """For each process, whether `process` is the nearest main among it and its ancestors."""
    processes = recording.processes
    if process is None:
        return np.ones(len(processes), bool)
    parents = processes.parent.fillna(-1).to_numpy(np.int64)
    heads = (processes.role == "main").to_numpy() | (parents < 0) | (processes.process == process).to_numpy()
    return np.asarray(nearest(parents, heads) == process)


def _end_of_script(recording: Recording, process: int | None) -> float:
    """A rank that finishes ahead of the others frees what it kept, so the work ends with the first."""
    processes, ends = recording.processes, np.array(script_ends(recording))
    is_main, starts = (processes.role == "main").to_numpy(), processes.start.to_numpy()
    if process is None:
        if not is_main.any():
            return recording.duration
        process = int(np.argmax(np.where(is_main, ends, -np.inf)))
    margin = _ENDING * (ends[process] - starts[process])
    peers = is_main & (starts <= starts[process] + margin) & (ends >= ends[process] - margin)
    return float(ends[peers].min(initial=ends[process]))
