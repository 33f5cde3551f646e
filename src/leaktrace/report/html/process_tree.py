"""The process tree for the page: what has no rank, then the ranks side by side."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.analysis.run import Run
from leaktrace.analysis.weights import leaking_groups
from leaktrace.report.process_groups import Group, group_processes
from leaktrace.report.series import host_by_group
from leaktrace.report.words import units
from leaktrace.report.words.text import shorten, visible

SINGLE_PROCESSES = 8
_SIGNALS = {-known.value: known.name for known in signal.Signals}


@dataclass(frozen=True)
class Branch:
    name: str
    depth: int
    command: str
    endings: str
    peak: str
    group: int  # the row of its host memory
    marks: list[str]


def process_tree(run: Run) -> tuple[dict[str, list[Branch]], np.ndarray]:
    """Branches under the title of their rank, or under the empty title; and each one's host memory by snapshot."""
    recording = run.recording
    groups, group_of = group_processes(recording, SINGLE_PROCESSES)
    memory = host_by_group(recording, group_of, len(groups))
    complete = np.array([job.complete for job in recording.jobs])
    parents = recording.processes.parent.fillna(-1).to_numpy(dtype="int64")
    above = [int(group_of[parent]) if (parent := parents[group.processes[0]]) >= 0 else -1 for group in groups]
    leaking = leaking_groups(run.diagnosis.findings, group_of)
    columns: dict[tuple[int, str], list[Branch]] = {}
    for number, depth in _walk(groups, above):
        group = groups[number]
        members = recording.processes.iloc[group.processes]
        branch = Branch(
            name=group.who,
            depth=depth,
            command="" if members.forked.iat[0] else shorten(visible(members.command.iat[0]), 160),
            endings=_endings(members, complete[members.job.to_numpy()]),
            peak=units.size(memory[number].max(initial=0)),
            group=number,
            marks=_marks(run, group, number in leaking),
        )
        columns.setdefault((-1 if group.rank is None else group.rank, group.where), []).append(branch)
    return {title: branches for (_, title), branches in sorted(columns.items())}, memory


def _walk(groups: list[Group], above: list[int], parent: int = -1, depth: int = 0) -> Iterator[tuple[int, int]]:
    """Parents before their children. Each column's tree starts at its own left edge."""
    for number, group in enumerate(groups):
        if (above[number] if above[number] < number else -1) == parent:
            own_depth = depth if parent >= 0 and groups[parent].where == group.where else 0
            yield number, own_depth
            yield from _walk(groups, above, number, own_depth + 1)


def _endings(members: pd.DataFrame, job_ended: np.ndarray) -> str:
    counts = Counter(map(_exit_words, members.exit.dropna().tolist()))
    counts["ended"] = int((members.exit.isna() & members.end.notna()).sum())
    alive = (members.exit.isna() & members.end.isna()).to_numpy()
    counts["running"] = int((alive & ~job_ended).sum())
    counts["outlived the job's command"] = int((alive & job_ended).sum())
    return ", ".join(words if len(members) == 1 else f"{count:,} {words}" for words, count in counts.items() if count)


def _exit_words(status: int) -> str:
    if status < 0:
        return f"ended by {_SIGNALS.get(status, f'signal {-status}')}"
    return f"exited with {status}" if status else "finished"


def _marks(run: Run, group: Group, leaks: bool) -> list[str]:
    ending = run.diagnosis.ending
    failed = ending.died and ending.process in group.processes
    return [mark for mark, applies in (("leaks", leaks), ("failed first", failed)) if applies]
