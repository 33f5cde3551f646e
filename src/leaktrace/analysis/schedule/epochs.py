"""The job's schedule: which epoch and phase each process was in at each moment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leaktrace.analysis.schedule.counts import (
    BATCH,
    EPOCH,
    EVALUATION,
    REQUEST,
    STEP,
    Count,
    added,
    batches_of,
    evaluations_of,
    leading,
    reported_counts,
    steps_of,
)
from leaktrace.analysis.schedule.passes import Pass, epoch_starts, find_passes, script_ends
from leaktrace.analysis.schedule.suites import Suite, find_suites
from leaktrace.analysis.schedule.trainers import (
    EVAL,
    OTHER,
    TRAIN,
    Stage,
    find_stages,
    happened,
    in_evaluation,
    phase_of_stage,
    stages_at,
)
from leaktrace.errors import LeaktraceError
from leaktrace.trace import events
from leaktrace.trace.recording import Recording

NO_EPOCH = -1
_USERS_SOURCES = ("mark", "function", None)  # of epochs; any other is a library's trainer

Span = tuple[float, float, str]  # start, end, phase


@dataclass(frozen=True)
class ProcessSchedule:
    """The epochs and phases of one process that iterates loaders or sets marks."""

    numbers: np.ndarray  # of its epochs
    starts: np.ndarray
    end: float  # of its last epoch
    marked: bool  # the user said where epochs begin
    passes: list[Pass]
    user_phases: list[Span]
    stages: list[Stage] = field(default_factory=list)

    @cached_property
    def stretches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The times at which the epoch or the phase changes, from minus infinity, with the new epoch and phase."""
        loops: list[Stage | Pass] = [*self.stages, *self.passes]
        spans = [(one.start, one.end, one.phase) for one in sorted(loops, key=lambda one: one.start)] + self.user_phases
        edges = [edge for start, end, _ in spans for edge in (start, end)]
        times = np.unique([-np.inf, *self.starts, self.end, *edges])
        phases = np.full(len(times), OTHER, dtype=object)
        # Later spans lie inside earlier ones, and the user's come last of all, so each paints over the rest.
        for start, end, phase in spans:
            phases[np.searchsorted(times, start) : np.searchsorted(times, end)] = phase
        epochs = np.append(NO_EPOCH, self.numbers)[np.searchsorted(self.starts, times, side="right")]
        epochs[times >= self.end] = NO_EPOCH
        changed = np.append(True, (epochs[1:] != epochs[:-1]) | (phases[1:] != phases[:-1]))
        return times[changed], epochs[changed], phases[changed]


class Schedule:
    """Epochs and phases. A process without its own takes those of its nearest ancestor that has some."""

    def __init__(self, recording: Recording, by_process: dict[int, ProcessSchedule], suites: dict[int, Suite]) -> None:
        self._recording = recording
        self.by_process, self.suites = by_process, suites
        with_epochs = [process for process, own in by_process.items() if len(own.starts)]
        # The process whose epochs stand for the job's.
        self.leader = min(with_epochs, key=lambda process: (-by_process[process].numbers[-1], process), default=None)

    @property
    def epochs(self) -> int:
        """How many epochs the job began."""
        return 0 if self.leader is None else int(self.by_process[self.leader].numbers[-1]) + 1

    @cached_property
    def counts(self) -> dict[str, Count]:
        """The job's work in each unit in which it did any."""
        evaluations = {
            process: evaluations_of(process, own.passes, own.stages) for process, own in self.by_process.items()
        }
        counts = {
            EPOCH: self._epoch_count(),
            EVALUATION: leading({process: count for process, count in evaluations.items() if count}, self.leader),
            STEP: self._leading_count(STEP, steps_of),
            REQUEST: added(reported_counts(self._recording, REQUEST, {})),
        }
        return {unit: count for unit, count in counts.items() if count is not None}

    @cached_property
    def batches(self) -> Count | None:
        """The job's batches in every phase. Unlike its steps, they go on while it evaluates or predicts."""
        return self._leading_count(BATCH, batches_of)

    def _epoch_count(self) -> Count | None:
        if self.leader is None:
            return None
        own = self.by_process[self.leader]
        done = np.append(own.numbers, own.numbers[-1] + 1)
        return Count(self.leader, np.append(own.starts, own.end), done)

    def _leading_count(self, unit: str, from_passes: Callable[[int, list[Pass]], Count | None]) -> Count | None:
        """What the agent counted; or, in a trace from before it did, what the finished passes tell."""
        beginnings = {
            process: [*own.starts, *(one.start for one in own.passes)] for process, own in self.by_process.items()
        }
        counts = reported_counts(self._recording, unit, beginnings)
        for process, own in self.by_process.items():
            if process not in counts and (derived := from_passes(process, own.passes)):
                counts[process] = derived
        # A loader's workers may run loaders or models of their own, but a pool's may be all that work.
        of_mains = {process: count for process, count in counts.items() if self.role(process) != "worker"}
        return leading(of_mains or counts, self.leader)

    def frame(self) -> pd.DataFrame:
        """One row for each stretch of a phase in each process that has its own: process, epoch, phase, start, end."""
        rows = []
        for process, own in sorted(self.by_process.items()):
            times, epochs, phases = own.stretches
            stretches = zip(epochs, phases, times, times[1:])
            rows += [(process, *row) for row in stretches if row[0] != NO_EPOCH or row[1] != OTHER]
        types = {"process": "int64", "epoch": "int64", "phase": "object", "start": "float64", "end": "float64"}
        return pd.DataFrame(rows, columns=list(types)).astype(types)

    def locate(self, processes: ArrayLike, times: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The epoch (`NO_EPOCH` outside any) and the phase of each process at the time beside it."""
        processes, times = np.broadcast_arrays(np.asarray(processes, dtype=np.int64), np.asarray(times, dtype=float))
        epochs, phases = np.full(times.shape, NO_EPOCH), np.full(times.shape, OTHER, dtype=object)
        owners = self.owners[processes]
        for owner, own in self.by_process.items():
            rows = owners == owner
            edges, own_epochs, own_phases = own.stretches
            index = np.searchsorted(edges, times[rows], side="right") - 1
            epochs[rows], phases[rows] = own_epochs[index], own_phases[index]
        if self.leader is not None:
            rows = owners < 0
            edges, own_epochs, _ = self.by_process[self.leader].stretches
            epochs[rows] = own_epochs[np.searchsorted(edges, times[rows], side="right") - 1]
        return epochs, phases

    def phase_of(self, labels: ArrayLike, stacks: ArrayLike | None = None) -> np.ndarray:
        """The phase in which blocks with these labels were allocated. Their stacks help in a trace with no stages."""
        codes, distinct = pd.factorize(np.asarray(labels))
        phases = np.array([self._label_phases.get(int(label), OTHER) for label in distinct], dtype=object)[codes]
        if stacks is not None and not self._recording.facts_of("stage_start"):
            phases[np.isin(phases, (TRAIN, OTHER)) & in_evaluation(self._recording, np.asarray(stacks))] = EVAL
        return phases

    def epoch_end(self, epoch: int) -> float:
        """When an epoch ended: at the start of the next, or at the end of the last pass."""
        if self.leader is None:
            raise LeaktraceError("this trace has no epochs; mark them with --epoch-at or leaktrace.epoch()")
        if not 0 <= epoch < self.epochs:
            raise LeaktraceError(f"there is no epoch {epoch}: this trace has epochs 0 to {self.epochs - 1}")
        own = self.by_process[self.leader]
        return float(np.append(own.starts, own.end)[np.searchsorted(own.numbers, epoch, side="right")])

    def last_pass_end(self, process: int) -> float | None:
        """The end of the last pass that the process made or served."""
        own = self.by_process.get(int(self.owners[process]))
        return max((one.end for one in own.passes), default=None) if own else None

    def role(self, process: int) -> str:
        return str(self._recording.processes.role.iat[process])

    def rank(self, process: int) -> int | None:
        rank = self._recording.processes["rank"].iat[process]
        return None if pd.isna(rank) else int(rank)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each process, the one whose schedule it follows, or -1."""
        parents = self._recording.processes.parent.fillna(-1).to_numpy(dtype=np.int64)
        owners = np.arange(len(parents))
        has_own = np.isin(owners, list(self.by_process))
        for _ in parents:
            climbing = (owners >= 0) & ~has_own[owners]
            if not climbing.any():
                break
            owners[climbing] = parents[owners[climbing]]
        return owners

    @cached_property
    def _label_phases(self) -> dict[int, str]:
        seconds: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for own in self.by_process.values():
            for one in own.passes:
                seconds[one.label][one.phase] += one.end - one.start
        phases = {label: max(spent, key=spent.__getitem__) for label, spent in seconds.items()}
        labels = self._recording.facts_of("label")
        phases |= {one["label"]: phase_of_stage(stage) for one in labels if (stage := one.get("stage")) is not None}
        phases |= {label: test.name for suite in self.suites.values() for label, test in suite.by_label.items()}
        return phases | {one["label"]: name for one in labels if (name := one.get("phase")) is not None}


def find_schedule(recording: Recording) -> Schedule:
    """Work out epochs and phases from the user's marks, tests, trainers' stages and passes over loaders."""
    ends = script_ends(recording)
    stages = find_stages(recording, ends)
    passes = find_passes(recording, stages)
    user_phases = _user_phases(recording, ends)
    suites = find_suites(recording, ends)
    for process, suite in suites.items():
        spans = [(test.start, test.end, test.name) for test in suite.tests] + user_phases.get(process, [])
        user_phases[process] = sorted(spans, key=lambda span: (span[0], -span[1]))
    told = defaultdict(list)
    for fact in recording.facts_of("epoch"):
        told[fact["process"]].append(fact)
    # A worker takes the epoch and phase of the pass that it serves, even if its dataset runs a loader of its own.
    # One of a pool may be given a whole training.
    in_pools = {fact["process"] for fact in recording.facts_of("role") if fact.get("pool")} & {*passes, *stages}
    roles = recording.processes.role.to_numpy()
    by_process = {
        process: _process_schedule(
            told[process], passes.get(process, []), stages.get(process, []), user_phases.get(process, []), ends[process]
        )
        for process in sorted({*passes, *stages, *told, *user_phases})
        if roles[process] != "worker" or process in in_pools
    }
    return Schedule(recording, by_process, suites)


def _process_schedule(
    told: list[events.Epoch], passes: list[Pass], stages: list[Stage], phases: list[Span], script_end: float
) -> ProcessSchedule:
    """Epochs are the user's marks; else a trainer's, if it does all the training; else those of the passes."""
    marks = [fact for fact in told if fact.get("source") in _USERS_SOURCES]
    in_trainer = all(stages_at(stages, sorted(one.end for one in passes if one.trained)))
    if marks or (told and in_trainer):
        epochs = sorted(((fact["number"], happened(fact)) for fact in marks or told), key=lambda epoch: epoch[1])
    else:
        epochs = epoch_starts(passes)
    numbers, starts = np.array([n for n, _ in epochs], dtype=np.int64), np.array([start for _, start in epochs])
    last_start = starts.max(initial=-np.inf)
    ends = [one.end for one in passes if one.end >= last_start] or [one.end for one in stages if one.end >= last_start]
    end = script_end if marks or not ends else max(ends)
    return ProcessSchedule(numbers, starts, end, bool(marks), passes, phases, stages)


def _user_phases(recording: Recording, ends: list[float]) -> dict[int, list[Span]]:
    facts = sorted(recording.facts_of("phase_start") + recording.facts_of("phase_end"), key=lambda fact: fact["time"])
    spans = defaultdict(list)
    opened = defaultdict(list)
    for fact in facts:
        process, phase = fact["process"], fact["phase"]
        if fact["kind"] == "phase_start":
            opened[process, phase].append(fact["time"])
        elif opened[process, phase]:
            spans[process].append((opened[process, phase].pop(), fact["time"], phase))
    for (process, phase), starts in opened.items():
        spans[process] += [(start, max(start, ends[process]), phase) for start in starts]
    return {process: sorted(own, key=lambda span: (span[0], -span[1])) for process, own in spans.items()}
