"""Sums changes into what was live."""

from __future__ import annotations

import numpy as np
import pandas as pd

from leaktrace.trace import events
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import COUNTED_RESOURCES
from leaktrace.trace.sums import AMOUNTS, KEYS, joined, rows_of, summed

ROUNDING = 2e-6  # seconds: facts and tables round the same moment differently


def live_at(recording: Recording, snapshot: int | np.ndarray, accounts: np.ndarray | None = None) -> pd.DataFrame:
    """What was live at a snapshot: process, account, label, stack, bytes, count.

    `snapshot` may be an array with one for each process, where -1 leaves a process out.
    """
    until = np.broadcast_to(snapshot, len(recording.processes)).astype(np.int32)
    last = int(until.max(initial=-1))
    wanted = np.ones(len(recording.accounts), bool) if accounts is None else account_flags(recording, accounts)
    until[_gone_by(recording, until)] = -1
    sums = []
    for block in recording.blocks(stop=recording.rows_until(last)):
        chosen = np.flatnonzero((block["snapshot"] <= until[block["process"]]) & wanted[block["account"]])
        sums.append(summed({name: block[name][chosen] for name in KEYS + AMOUNTS}))
    rows = summed(joined(sums))
    return pd.DataFrame(rows_of(rows, np.lexsort([rows[key] for key in KEYS[::-1]])), copy=False)


def snapshot_of(recording: Recording, fact: events.Fact) -> int:
    """The snapshot that was taken for a fact, or else the last one before it."""
    if fact.get("snapshot") is not None:
        return int(fact["snapshot"])
    return snapshot_by(recording, fact["time"])


def snapshot_by(recording: Recording, time: float) -> int:
    """The last snapshot up to the time of a fact, which is rounded."""
    return recording.snapshot_at(time + ROUNDING)


def last_snapshots(recording: Recording) -> np.ndarray:
    """For each process, the last snapshot before its rows went, or the very last if it has not ended; -1 if none."""
    ends = recording.processes.end.fillna(np.inf).to_numpy()
    return np.searchsorted(recording.snapshots.time.to_numpy(), ends + ROUNDING, side="right") - 1


def level_by_snapshot(
    recording: Recording, accounts: np.ndarray, column: str = "bytes", process: int | None = None
) -> np.ndarray:
    """The sum of some accounts at each snapshot, over all processes or in one."""
    wanted = account_flags(recording, accounts)
    steps = np.zeros(len(recording.snapshots))
    for block in recording.blocks():
        chosen = wanted[block["account"]]
        if process is not None:
            chosen &= block["process"] == process
        steps += np.bincount(block["snapshot"][chosen], block[column][chosen], len(steps))
    return np.cumsum(steps.clip(-(2.0**62), 2.0**62).astype(np.int64))


def host_accounts(recording: Recording) -> np.ndarray:
    """The accounts that add up to the host memory that the hooks saw, with nothing counted twice."""
    pinned = recording.accounts_of("pinned", "reserved")
    pinned = pinned if len(pinned) else recording.accounts_of("pinned")
    return np.concatenate([recording.accounts_of(["heap", "mmap", "shm"]), pinned])


def knows_shares(recording: Recording) -> bool:
    """Whether every kernel said which pages processes share. Without that, they do not add up to resident memory."""
    return all(fact.get("shares") for fact in recording.facts_of("kernel"))


def accounts_in_use(recording: Recording, resource: str) -> np.ndarray:
    """The live accounts of a resource or, where its pool is unknown, the reserved ones."""
    live = recording.accounts_of(resource)
    return live if len(live) else recording.accounts_of(resource, "reserved")


def peak_snapshot(recording: Recording, resource: str | None = None) -> int:
    """The first snapshot with the most host memory, or the most of `resource`; -1 if there is none."""
    accounts = host_accounts(recording) if resource is None else accounts_in_use(recording, resource)
    levels = level_by_snapshot(recording, accounts, amount_column(resource))
    return int(levels.argmax()) if len(levels) else -1


def amount_column(resource: str | None) -> str:
    return "count" if resource in COUNTED_RESOURCES else "bytes"


def total_by_time(
    recording: Recording, accounts: np.ndarray, column: str = "bytes", job: int | None = None
) -> pd.Series:
    """The sum of some accounts of `totals`, over all jobs or in one, at each time that it changed."""
    totals = recording.totals
    chosen = account_flags(recording, accounts)[totals.account.to_numpy()]
    if job is not None:
        chosen &= totals.job.to_numpy() == job
    times, values = totals.time.to_numpy()[chosen], totals[column].to_numpy()[chosen].astype(np.int64)
    series = totals.job.to_numpy()[chosen].astype(np.int32) << 16 | totals.account.to_numpy()[chosen]
    for key in pd.unique(series):
        rows = np.flatnonzero(series == key)
        values[rows] = np.diff(values[rows], prepend=0)
    is_last = np.append(times[1:] != times[:-1], True)[: len(times)]
    return pd.Series(np.cumsum(values)[is_last], pd.Index(times[is_last], name="time"), name=column)


def _gone_by(recording: Recording, until: np.ndarray) -> np.ndarray:
    """Processes whose rows have returned to 0. In a long run they own most rows, which need not be summed."""
    gone = np.zeros(len(until), bool)
    ends, jobs = recording.processes.end.to_numpy(), recording.processes.job.to_numpy()
    times, jobs_of_snapshots = recording.snapshots.time.to_numpy(), recording.snapshots.job.to_numpy()
    for job in range(len(recording.jobs)):
        snapshots = np.flatnonzero(jobs_of_snapshots == job)
        # The collector may learn of an end a moment after it happened.
        after = np.searchsorted(times[snapshots], ends + 10.0) + 1
        numbers = np.append(snapshots, [len(times)] * 2)
        gone |= (jobs == job) & (numbers[after] <= until)
    return gone


def account_flags(recording: Recording, accounts: np.ndarray) -> np.ndarray:
    mask = np.zeros(len(recording.accounts), bool)
    mask[np.asarray(accounts, int)] = True
    return mask
