"""Picks the lines of the timeline out of a recording: one panel for each resource and device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.analysis.run import Run
from leaktrace.analysis.usage import levels, limits
from leaktrace.report.words import units
from leaktrace.report.words.text import visible
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import TRACED_RESOURCES, limit_of

RESIDENT = "resident"
_LIMITS = {"cgroup": "cgroup limit", "host": "machine", "dev-shm": "/dev/shm"}
_OWN_MEMORY = ("address-space", "data")
_HOST_GROWTH = ("fragmentation", "copy-on-write", "unexplained")


@dataclass(frozen=True)
class Limit:
    name: str
    value: int
    used: int | None = None  # what counted against it last, if that is more than the panel's first line


@dataclass(frozen=True)
class Panel:
    resource: str
    device: str | None
    lines: dict[str, pd.Series]  # by time; the first is the one that matters
    limit: Limit | None = None

    @property
    def title(self) -> str:
        return visible(units.resource_name(self.resource, self.device))

    @property
    def main(self) -> pd.Series:
        return next(iter(self.lines.values()))

    @property
    def peak(self) -> float:
        return max(float(line.max()) for line in self.lines.values())

    @property
    def limit_is_near(self) -> bool:
        """A line for a far limit would flatten all else."""
        return self.limit is not None and self.limit.value <= 5 * self.peak


def timeline_panels(run: Run) -> list[Panel]:
    """What ran out or leaks comes first."""
    first = concerns(run)
    panels = [panel for panel in _panels(run) if len(panel.main) and panel.peak > 0]
    keys = dict.fromkeys([*first, *((panel.resource, panel.device) for panel in panels)])
    return sorted(panels, key=lambda panel: list(keys).index((panel.resource, panel.device)))


def concerns(run: Run) -> list[tuple[str, str | None]]:
    """The resource and device of each panel that shows a death or a leak."""
    diagnosis = run.diagnosis
    ending = diagnosis.ending
    met = [ending.limit, *(finding.forecast.limit for finding in diagnosis.findings if finding.forecast)]
    keys: list[tuple[str, str | None]] = [(name, None) for name in _OWN_MEMORY if name in met]
    keys += [(site.resource, site.device) for site in ending.largest[:1] if ending.ran_out]
    keys += [(finding.resource, finding.device) for finding in diagnosis.findings]
    keys += [(part.resource, part.device) for finding in diagnosis.findings for part in finding.parts]
    return [(RESIDENT, None) if resource in _HOST_GROWTH else (resource, device) for resource, device in keys]


def host_by_group(recording: Recording, group_of: np.ndarray, groups: int) -> np.ndarray:
    """Host memory with a row for each group of processes and a column for each snapshot."""
    changes, snapshots = recording.changes, len(recording.snapshots)
    chosen = np.isin(changes.account.to_numpy(), _host_accounts(recording))
    cells = group_of[changes.process.to_numpy()[chosen]] * snapshots + changes.snapshot.to_numpy()[chosen]
    steps = np.bincount(cells, changes["bytes"].to_numpy()[chosen], groups * snapshots)
    return steps.reshape(groups, snapshots).cumsum(axis=1)


def thinned(line: pd.Series, bins: int) -> pd.Series:
    """Keeps the ends, and the lowest and highest point of each stretch of time, so that no peak or floor is lost."""
    if len(line) <= 2 * bins:
        return line
    values = pd.Series(line.to_numpy())
    stretches = values.groupby(np.digitize(line.index, np.linspace(line.index[0], line.index[-1], bins)))
    return line.iloc[np.unique([0, *stretches.idxmin(), *stretches.idxmax(), len(line) - 1])]


def _panels(run: Run) -> Iterator[Panel]:
    recording = run.recording
    host = _line(recording, _host_accounts(recording), RESIDENT)
    ending = run.diagnosis.ending
    # Beside a death at some other limit on memory, the machine's size would be taken for that limit.
    elsewhere = ending.cause == "host out of memory" and ending.limit not in ("cgroup", "host")
    yield Panel(RESIDENT, None, {"whole job": host}, None if elsewhere else _limit(recording, "cgroup", "host"))
    yield from (_own_memory(run, name) for name in _OWN_MEMORY if len(recording.accounts_of(name)))
    fragmented = any(finding.resource == "fragmentation" for finding in run.diagnosis.findings)
    for resource in TRACED_RESOURCES:
        accounts = recording.accounts[recording.accounts.resource == resource]
        if resource == "heap" and not fragmented:
            accounts = accounts[accounts.level == "live"]  # each forked worker counts its parent's arenas again
        for device, own in accounts.groupby(accounts.device.fillna("")):
            lines = {
                level: _line(recording, of_level.account.to_numpy(), resource)
                for level, of_level in own.groupby(own.level.astype(str))
            }
            if resource == "fd":
                yield _descriptors(run, lines["live"])
            else:
                shared = {"shm": ("dev-shm",), "thread": ("pids", "nproc")}.get(resource)
                limit = _limit(recording, *shared) if shared else _capacity(recording, str(device), lines)
                yield Panel(resource, str(device) or None, lines, limit)


def _host_accounts(recording: Recording) -> np.ndarray:
    resident = recording.accounts_of(["anonymous", "shared"])
    return resident if len(resident) else levels.host_accounts(recording)


def _line(recording: Recording, accounts: np.ndarray, resource: str, process: int | None = None) -> pd.Series:
    column = levels.amount_column(resource)
    line = pd.Series(
        levels.level_by_snapshot(recording, accounts, column, process), recording.snapshots.time.to_numpy()
    )
    if all(job.complete for job in recording.jobs):
        return line.iloc[:-1] if len(line) > 1 else line  # in the final snapshot everything has gone
    if process is not None or line.empty:
        return line
    # Snapshots come up to a minute apart, and the totals tell what has happened since.
    totals = levels.total_by_time(recording, accounts, column)
    return pd.concat([line, totals[totals.index > line.index[-1]]])


def _own_memory(run: Run, name: str) -> Panel:
    """What counts against RLIMIT_AS or RLIMIT_DATA in the process that matters most."""
    recording = run.recording
    process = _nearest_its_limit(run, name)
    value = recording.limit(name, process)
    lines = {f"process {process}": _line(recording, recording.accounts_of(name), name, process)}
    return Panel(name, None, lines, Limit(limit_of(name).setting or name, value) if value else None)


def _descriptors(run: Run, whole_job: pd.Series) -> Panel:
    """Their limit is each process's own, so the process that matters most gets a line."""
    recording, accounts = run.recording, run.recording.accounts_of("fd")
    process = _nearest_its_limit(run, "fd")
    if process is None:
        return Panel("fd", None, {"live": whole_job})
    value = recording.limit("fd", process)
    lines = {"live": whole_job}
    if len(recording.processes) > 1:
        lines = {f"process {process}": _line(recording, accounts, "fd", process), "whole job": whole_job}
    return Panel("fd", None, lines, Limit("limit", value) if value else None)


def _nearest_its_limit(run: Run, name: str) -> int | None:
    ending = run.diagnosis.ending
    return ending.process if ending.limit == name else limits.heaviest_user(run.recording, name)


def _limit(recording: Recording, *names: str) -> Limit | None:
    """The tightest of some limits. The job's sum over several machines has no one limit."""
    if len({job.host for job in recording.jobs}) > 1:
        return None
    known = {name: value for name in names if (value := recording.limit(name))}
    if not known:
        return None
    name = min(known, key=known.__getitem__)
    used = next((one.used for one in limits.last_usage(recording, 0) if one.limit == name), None)
    return Limit(_LIMITS.get(name) or limit_of(name).setting or name, known[name], used)


def _capacity(recording: Recording, device: str, lines: dict[str, pd.Series]) -> Limit | None:
    values = [fact["value"] for fact in recording.facts_of("limit") if fact["limit"] == device]
    if not values or not values[-1] or len(recording.jobs) > 1:
        return None
    return Limit("capacity", values[-1], int(max((line.iloc[-1] for line in lines.values() if len(line)), default=0)))
