"""The agent's facts about loaders, joined into passes, and the epochs that the passes make."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from leaktrace.analysis.schedule.trainers import EVAL as EVAL
from leaktrace.analysis.schedule.trainers import OTHER as OTHER
from leaktrace.analysis.schedule.trainers import TRAIN as TRAIN
from leaktrace.analysis.schedule.trainers import Stage, happened, stages_at
from leaktrace.trace import events
from leaktrace.trace.recording import Recording


@dataclass
class Pass:
    """One iteration over a loader."""

    label: int
    number: int  # earlier passes with this label; it skips where the agent thinned them
    start: float
    evaluating: bool
    end: float = math.inf
    how: str | None = None  # `exhausted`, `abandoned` or `failed`; None if its end was never seen
    batches: int | None = None
    trained: bool = False
    phase: str = OTHER
    skipped: int = 0  # earlier passes with this label that the agent left out


def find_passes(recording: Recording, stages: dict[int, list[Stage]]) -> dict[int, list[Pass]]:
    """The passes of each process that made any, in order of their starts."""
    passes: dict[tuple[int, int], Pass] = {}
    for start in recording.facts_of("pass_start"):
        number, evaluating = start.get("number") or 0, bool(start.get("evaluating"))
        passes[_key(start)] = Pass(start["label"], number, happened(start), evaluating)
    for fact in recording.facts_of("pass_trains"):
        if _key(fact) in passes:
            passes[_key(fact)].trained = True
    for end in recording.facts_of("pass_end"):
        if one := passes.get(_key(end)):
            one.end = max(one.start, happened(end))
            one.how, one.batches = end.get("how"), end.get("batches")
            one.trained |= bool(end.get("trained"))
    by_process = defaultdict(list)
    for (process, _), one in sorted(passes.items(), key=lambda item: item[1].start):
        by_process[process].append(one)
    ends = script_ends(recording)
    for process, own in by_process.items():
        _close_unended(own, ends[process])
        _name_phases(own, stages.get(process, []))
        _count_skipped(own)
    return dict(by_process)


def script_ends(recording: Recording) -> list[float]:
    """For each process, the last moment at which it is known to have been at work."""
    ends = recording.processes.end.fillna(recording.duration).to_numpy(float, copy=True)
    for fact in recording.facts_of("script_end"):
        ends[fact["process"]] = fact["time"]
    return [float(end) for end in ends]


def epoch_starts(passes: list[Pass]) -> list[tuple[int, float]]:
    """The number and start of each epoch of one process.

    One loader leads, so that loaders that are zipped, nested or take turns make one epoch. The lead passes on when
    its loader is done for good and another still recurs, as between two stages of training.
    """
    candidates = _leading_passes(passes)
    remaining = Counter(one.label for one in candidates)
    starts: list[tuple[int, float]] = []
    lead = None
    for one in candidates:
        remaining[one.label] -= 1
        retired = lead is not None and not remaining[lead.label] and lead.end <= one.start
        if lead is None:
            starts.append((0, one.start))
        elif one.label == lead.label:
            starts.append((starts[-1][0] + 1 + one.skipped - lead.skipped, one.start))
        elif retired and remaining[one.label]:
            starts.append((starts[-1][0] + 1, one.start))
        else:
            continue
        lead = one
    return starts


def _key(fact: events.OfPass) -> tuple[int, int]:
    return fact["process"], fact["pass"]


def _close_unended(passes: list[Pass], script_end: float) -> None:
    next_start: dict[int, float] = {}
    for one in reversed(passes):
        if one.how is None:
            one.end = max(one.start, next_start.get(one.label, script_end))
        next_start[one.label] = one.start


def _name_phases(passes: list[Pass], stages: list[Stage]) -> None:
    training = {one.label for one in passes if one.trained}
    for one, stage in zip(passes, stages_at(stages, [one.start for one in passes])):
        # A pass that was cut off before its first step is taken to be like the others of its loader.
        if one.trained or (one.how is None and one.label in training and not one.evaluating):
            one.phase = TRAIN
        elif stage is not None and not one.evaluating:
            # A trainer peeks at its loader, or has too few batches to be seen to train. A callback may run one through.
            is_whole = one.how == "exhausted" and (one.batches or 0) > 1
            one.phase = EVAL if is_whole else stage.phase
        elif one.evaluating or (training and not (one.label in training and _is_unproven(one))):
            one.phase = EVAL


def _is_unproven(one: Pass) -> bool:
    """Whether it was left before its second batch, which is the first that can show it to train."""
    return one.how != "exhausted" and one.batches in (0, 1)


def _leading_passes(passes: list[Pass]) -> list[Pass]:
    training = [one for one in passes if one.phase == TRAIN]
    counts = Counter(one.label for one in passes)
    return training or [one for one in passes if counts[one.label] > 1] or passes[:1]


def _count_skipped(passes: list[Pass]) -> None:
    seen: Counter[int] = Counter()
    most: Counter[int] = Counter()
    for one in passes:
        one.skipped = most[one.label] = max(most[one.label], one.number - seen[one.label])
        seen[one.label] += 1
