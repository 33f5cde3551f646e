"""How much of what was asked for had been written, and so was resident."""

from __future__ import annotations

import numpy as np
import pandas as pd

from leaktrace.analysis.usage.levels import account_flags, host_accounts, level_by_snapshot, live_at
from leaktrace.trace import events
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import LONGEST_READING_PAUSE, MOST_MISSED_PEAKS
from leaktrace.trace.sums import Columns, rows_of

_LARGE_BLOCK = 1 << 20  # a smaller one shares its pages, or is soon written
_SLACK = 0.05  # of the heap: what sampling, and the time between two readings, may account for


def written_rows(recording: Recording, snapshot: int, processes: np.ndarray | None = None) -> pd.DataFrame:
    """The host's rows of the flagged processes, or of all, with `bytes` resident and the rest `untouched`."""
    until = np.where(True if processes is None else processes, snapshot, -1)
    rows = live_at(recording, until, host_accounts(recording))
    rows["resource"] = recording.accounts.resource.to_numpy()[rows.account]
    time = float(recording.snapshots.time.iat[snapshot]) if snapshot >= 0 else 0.0
    measured = {fact["process"]: fact for fact in recording.facts_of("untouched") if fact["time"] <= time}
    large = rows[rows.resource.isin(("heap", "mmap")) & (rows["bytes"] >= _LARGE_BLOCK)]
    readings = _Readings(recording, snapshot, large.process.unique())
    columns, untouched = {name: rows[name].to_numpy() for name in rows.columns}, np.zeros(len(rows), np.int64)
    for process in readings.processes:
        own = np.flatnonzero(columns["process"] == process)
        untouched[own] = readings.untouched(process, rows_of(columns, own), measured.get(process))
    return rows.assign(untouched=untouched, bytes=rows["bytes"] - untouched)


def missed_peaks(recording: Recording) -> list[tuple[int, int, int]]:
    """Peaks that no reading saw: the snapshot of each, that of the reading after it, and how far it was above that.

    The kernel's high-water mark counts files too, so the hooks must have seen as much come and go.
    """
    found = []
    facts = sorted(recording.facts_of("missed_peak"), key=lambda fact: -fact["above"])[:MOST_MISSED_PEAKS]
    times = recording.snapshots.time.to_numpy()
    for process in {fact["process"] for fact in facts}:
        held = level_by_snapshot(recording, host_accounts(recording), process=process)
        for fact in (fact for fact in facts if fact["process"] == process):
            first, read = np.searchsorted(times, [fact["time"] - LONGEST_READING_PAUSE, fact["time"]])
            if first < read < len(times):
                # Where blocks stay level they are being written, so the last such snapshot had the most.
                fallen = held[first:read] - held[read]
                top = int(first + np.flatnonzero(fallen >= fallen.max() - _SLACK * abs(fallen.max()))[-1])
                found.append((top, int(read), min(fact["above"], int(held[top] - held[read]))))
    return found


def _as_measured(rows: Columns, fact: events.Untouched | None) -> np.ndarray:
    """A stack may have a row for each label."""
    untouched = np.zeros(len(rows["bytes"]))
    for block in fact["blocks"] if fact else ():
        own = (rows["stack"] == block["stack"]) & (rows["resource"] == block["resource"])
        untouched[own] = rows["bytes"][own] * min(block["bytes"] / max(rows["bytes"][own].sum(), 1), 1)
    return untouched


class _Readings:
    """The most that the kernel saw of each process at a snapshot or soon after, since a reading lags the hooks."""

    def __init__(self, recording: Recording, snapshot: int, processes: np.ndarray) -> None:
        self.processes: list[int] = processes.tolist()
        changes, times = recording.changes, recording.snapshots.time.to_numpy()
        last = int(np.searchsorted(times, times[snapshot] + LONGEST_READING_PAUSE)) if self.processes else -1
        is_reading = account_flags(recording, recording.accounts_of("anonymous-rss"))
        chosen = np.flatnonzero(is_reading[changes.account.to_numpy()[: recording.rows_until(last)]])
        rows = changes.iloc[chosen[np.isin(changes.process.to_numpy()[chosen], processes)]]
        self._resident: dict[int, float] = {}
        for process, own in rows.groupby("process"):
            levels, at = own["bytes"].to_numpy().cumsum(), int(np.searchsorted(own.snapshot, snapshot, "right"))
            inherited = levels[0] if recording.processes.forked.iat[process] else 0
            self._resident[process] = float(levels[max(at - 1, 0) : at + 1].max() - inherited)
        for fact in recording.facts_of("missed_peak") if self.processes else ():
            if 0 <= fact["time"] - times[snapshot] <= LONGEST_READING_PAUSE and fact["process"] in self._resident:
                self._resident[fact["process"]] += fact["above"]

    def untouched(self, process: int, rows: Columns, measured: events.Untouched | None) -> np.ndarray:
        """What was measured, and then what is asked for beyond resident memory: in mappings, then in large blocks."""
        untouched = _as_measured(rows, measured)
        if process not in self._resident:
            return untouched
        written, in_heap, is_mapped = rows["bytes"] - untouched, rows["resource"] == "heap", rows["resource"] == "mmap"
        beyond = written[in_heap | is_mapped].sum() - self._resident[process]
        in_mappings = written * (is_mapped & (measured is None))
        in_blocks = written * (in_heap & (rows["bytes"] >= _LARGE_BLOCK * rows["count"]))
        for share, slack in ((in_mappings, 0.0), (in_blocks, _SLACK * written[in_heap].sum())):
            if beyond > slack and share.sum() > 0:
                untouched = untouched + share * min(beyond / share.sum(), 1)
                beyond -= share.sum()
        return untouched
