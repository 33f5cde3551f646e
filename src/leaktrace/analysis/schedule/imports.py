"""Tells the imports that start a job up from one that runs it."""

from __future__ import annotations

import signal
from collections.abc import Callable

import numpy as np
import pandas as pd

from leaktrace.analysis.schedule.activity import RECURS, SHORTEST_WORK, usual_silence
from leaktrace.trace.frame_kinds import IMPORT
from leaktrace.trace.numbering import nearest
from leaktrace.trace.recording import Recording

_NO_IMPORT = -1
# The status of a process, and that of the shell around it.
_STOPPED = [status for one in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL) for status in (-one, 128 + one)]


def importing_stacks(recording: Recording, rises_at: Callable[[np.ndarray], pd.DataFrame], end: float) -> np.ndarray:
    """For each stack, whether it is beneath an import that does not run the job, whose work goes on until `end`.

    `rises_at` gives the rises of the flagged stacks.
    """
    frames, nodes = recording.frames, recording.nodes
    parents, leaves = nodes.parent.to_numpy(), recording.stacks.node.to_numpy()

    def innermost(flags: pd.Series) -> np.ndarray:
        return nearest(parents, np.append(flags.to_numpy(bool), False)[nodes.frame.to_numpy()])

    is_import = frames.kind == IMPORT
    importer, code = innermost(is_import)[leaves], innermost((frames.language == "python") & ~is_import)
    churn = recording.churn
    on_heap = churn["bytes"] * churn.account.isin(recording.accounts_of("heap"))
    # A node's number is above its parent's, so the greater of two on one path is the inner one.
    stacks = pd.DataFrame(
        {
            "statement": np.where(importer > 0, code[importer], _NO_IMPORT),
            "runs": code[leaves] > importer,
            "user": innermost(frames.user)[leaves] > importer,
            "allocated": np.bincount(churn["stack"], on_heap, len(leaves)),
        }
    )
    counted = any(recording.facts_of(kind) for kind in ("pass_start", "epoch", "count"))
    running = []
    if counted or not _crashed(recording):
        running = _running_the_job(stacks, rises_at(stacks.statement.to_numpy() != _NO_IMPORT), end)
    return np.asarray(~stacks.statement.isin([_NO_IMPORT, *running]))


def _running_the_job(stacks: pd.DataFrame, rises: pd.DataFrame, end: float) -> list[int]:
    """The import statements whose modules allocate again and again, until the end, and more than the script does.

    A job may be stopped in any module of a library, so one of those must also outlast all other imports.
    """
    rises = rises.join(stacks, on="stack")
    moments, allocated = rises.groupby("statement").time.nunique(), stacks.groupby("statement").allocated.sum()
    found = []
    for statement in moments.index[moments >= RECURS]:
        own = rises[rises.statement == statement]
        times = own.time.unique()
        lasts = end - times[-1] <= max(SHORTEST_WORK, np.diff(times).max())
        leads = own.user.any() or (own.runs.any() and 2 * len(times) > rises.time.nunique())
        if lasts and leads and allocated[statement] >= allocated.get(_NO_IMPORT, 0):
            found.append(int(statement))
    return found


def _crashed(recording: Recording) -> bool:
    """Whether the job failed by a fault of its own: it was not stopped, and ran out of nothing."""
    if any(recording.facts_of(kind) for kind in ("failure", "out_of_memory")):
        return False
    return any(job.exit and job.exit not in _STOPPED for job in recording.jobs)


def while_importing(signs: np.ndarray, imports: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether the time before each sign went to imports, given when imports allocated and when other code did."""
    if not len(imports):
        return np.zeros(len(signs), bool)
    edges = np.concatenate([[min(signs[0], imports[0])], imports, [max(signs[-1], imports[-1])]])
    alone = np.searchsorted(others, edges[:-1], "right") >= np.searchsorted(others, edges[1:], "left")
    patience = usual_silence(imports) if len(imports) > RECURS + 1 else 0.0
    bridged = alone & (np.diff(edges) <= patience)
    return np.asarray(np.isin(signs, imports) | bridged[np.searchsorted(imports, signs)])
