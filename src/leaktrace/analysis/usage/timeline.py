"""The public `timeline`: what each process held of each resource at each snapshot of its life."""

from __future__ import annotations

import numpy as np
import pandas as pd

from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.usage.levels import last_snapshots
from leaktrace.trace.recording import Recording

_KEYS = ["process", "account", "snapshot"]
_MACHINE = ("cgroup", "host", "dev-shm")


def timeline(recording: Recording, schedule: Schedule) -> pd.DataFrame:
    rows = pd.concat([_filled(recording, _steps(recording)), *_machine_rows(recording)], ignore_index=True)
    times = recording.snapshots.time.to_numpy()
    # Of two snapshots with one time only the later is shown, or a sum by time would count twice.
    rows = rows[np.append(times[1:] > times[:-1], True)[rows.snapshot.to_numpy()]]
    rows = rows.sort_values("snapshot", kind="stable", ignore_index=True)
    time = times[rows.snapshot.to_numpy()]
    epochs, phases = schedule.locate(rows.process.to_numpy(), time)
    accounts = recording.accounts
    return pd.DataFrame(
        {
            "time": time,
            "epoch": pd.arrays.IntegerArray(epochs.astype(np.int64), epochs < 0),
            "phase": pd.Categorical(phases),
            "process": rows.process.astype(np.int64),
            **{name: _categories(accounts[name], rows.account) for name in ("resource", "device", "level")},
            "bytes": rows["bytes"],
            "count": rows["count"],
        }
    )


def _steps(recording: Recording) -> pd.DataFrame:
    """The changes, summed over stacks, in order of process, account and snapshot."""
    columns = [*_KEYS, "bytes", "count"]
    parts = [pd.DataFrame({name: block[name] for name in columns}) for block in recording.blocks()]
    sums = [part.astype({"count": np.int64}).groupby(_KEYS, as_index=False).sum() for part in parts]
    none = recording.changes.iloc[:0][columns].astype({"count": np.int64})
    return pd.concat([none, *sums]).groupby(_KEYS, as_index=False).sum()


def _filled(recording: Recording, steps: pd.DataFrame) -> pd.DataFrame:
    """Repeats each level until its next change, so that the rows of one time add up to the job's total."""
    levels = steps.groupby(["process", "account"])[["bytes", "count"]].cumsum()
    process, account, snapshot = (steps[key].to_numpy() for key in _KEYS)
    goes_on = np.append((process[1:] == process[:-1]) & (account[1:] == account[:-1]), False)[: len(steps)]
    holds = (levels["bytes"] != 0).to_numpy() | (levels["count"] != 0).to_numpy()
    after_last = np.where(holds, len(recording.snapshots), last_snapshots(recording)[process] + 1)
    lengths = (np.where(goes_on, np.roll(snapshot, -1), after_last) - snapshot).clip(min=0)
    offsets = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    columns = {"process": process, "account": account, "snapshot": snapshot, **levels}
    rows = {name: np.repeat(np.asarray(column), lengths) for name, column in columns.items()}
    return pd.DataFrame({**rows, "snapshot": rows["snapshot"] + offsets})


def _machine_rows(recording: Recording) -> list[pd.DataFrame]:
    """The use of limits that belong to no process is shown under the job's command."""
    totals = recording.totals[recording.totals.account.isin(recording.accounts_of(_MACHINE))]
    times = recording.snapshots.time.to_numpy()
    tables = []
    for _, readings in totals.groupby(["job", "account"]):
        number, account = int(readings.job.to_numpy()[0]), readings.account.to_numpy()[0]
        job = recording.jobs[number]
        latest = np.searchsorted(readings.time.to_numpy(), times, side="right") - 1
        snapshots = np.flatnonzero((latest >= 0) & (times <= job.end))
        if job.process is not None:
            values = {name: readings[name].to_numpy(np.int64)[latest[snapshots]] for name in ("bytes", "count")}
            tables.append(pd.DataFrame({"process": job.process, "account": account, "snapshot": snapshots, **values}))
    return tables


def _categories(by_account: pd.Series, accounts: pd.Series) -> pd.Categorical:
    return pd.Categorical(by_account).take(accounts.to_numpy())
