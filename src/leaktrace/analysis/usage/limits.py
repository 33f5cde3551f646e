"""The limits that a process ran under, and what counted against each."""

from __future__ import annotations

import re
from pathlib import PurePath

import numpy as np

from leaktrace.analysis.results import Peak, Usage
from leaktrace.analysis.schedule.deaths import Death
from leaktrace.analysis.usage.levels import level_by_snapshot, live_at, peak_snapshot, total_by_time
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import LIMITS, limit_of, resource_of

_MOMENT_SECONDS = 2.0  # the longest time between two readings of the machine
_PRLIMIT_OPTION = re.compile(r"(--as=|-v|--data=|-d)\d.*")


def usage_at(
    recording: Recording, process: int, snapshot: int, time: float, since: float | None = None
) -> tuple[Usage, ...]:
    """Each limit of `process` whose use is known, the fullest first. `since` is when it began to die."""
    job = int(recording.processes.job.iat[process])
    used = _shared_use(recording, job, time, since)
    if snapshot >= 0:
        used |= _own_use(recording, process, snapshot) | _task_use(recording, process, snapshot, time)
    usage = {name: Usage(name, use, value) for name, use in used.items() if (value := recording.limit(name, process))}
    # What the shim read as a call failed is exact, and newer than any poll.
    for fact in recording.facts_of("limit"):
        exact = fact.get("used")
        if fact.get("process") == process and exact and time - _MOMENT_SECONDS <= fact["time"] <= time:
            usage[fact["limit"]] = Usage(fact["limit"], exact, fact.get("value") or 0)
    return fullest_first([one for one in usage.values() if one.value])


def nearest_limit(recording: Recording, peak: Peak, resource: str, process: int) -> Usage | None:
    """The fullest of those that a peak of bytes counts against. Of a limit that is shared, it has the job's own use."""
    if peak.device:
        value = recording.limit(peak.device, process)
        return Usage(peak.device, int(peak.amount), value) if value else None
    names = [name for name in resource_of(resource).limits if not limit_of(name).noun]
    own = [name for name in names if limit_of(name).per_process and recording.limit(name, process)]
    usage = []
    if own and resource == "heap" and peak.snapshot is not None:
        usage += [one for one in usage_at(recording, process, peak.snapshot, peak.time) if one.limit in own]
    # The peak of several machines is their sum.
    for name in ("cgroup", "host") if resource == "heap" else ("dev-shm",):
        if name in names and len(recording.jobs) == 1 and (value := recording.limit(name, process)):
            usage.append(Usage(name, int(peak.amount), value))
    return next(iter(fullest_first(usage)), None)


def last_usage(recording: Recording, job: int) -> tuple[Usage, ...]:
    """The last readings of the limits that a job's processes share."""
    used = _shared_use(recording, job, np.inf)
    return fullest_first(
        [Usage(name, use, value) for name, use in used.items() if (value := recording.limit(name, job=job))]
    )


def fullest_first(usage: list[Usage]) -> tuple[Usage, ...]:
    return tuple(sorted(usage, key=lambda one: -one.share))


def most_used(recording: Recording, name: str, process: int, snapshots: slice, start: float, end: float) -> int:
    """The most that counted against a limit in a stretch of the run, or that the process took of a device."""
    if limit_of(name).per_process:
        return int(_own_levels(recording, name, process)[snapshots].max(initial=0))
    if len(on_device := np.flatnonzero(recording.accounts.device == name)):
        levels = (level_by_snapshot(recording, np.array([account]), process=process) for account in on_device)
        return max(int(own[snapshots].max(initial=0)) for own in levels)
    job = int(recording.processes.job.iat[process])
    totals = total_by_time(recording, recording.accounts_of(name), _column(name), job)
    # Totals come every few seconds, so the one before the stretch and the one after it count too.
    first, stop = np.searchsorted(totals.index, [start, end])
    return int(totals.to_numpy()[max(first - 1, 0) : stop + 1].max(initial=0))


def heaviest_user(recording: Recording, name: str) -> int | None:
    """The process that holds most against a limit of its own: now, or at the peak of a job that has ended."""
    running = not all(job.complete for job in recording.jobs)
    snapshot = len(recording.snapshots) - 1 if running else peak_snapshot(recording, name)
    held = live_at(recording, snapshot, recording.accounts_of(name))
    # A short-lived worker inherits more than its parent keeps.
    lifetimes = (recording.processes.end.fillna(recording.duration) - recording.processes.start).to_numpy()
    return int(np.bincount(held.process, held[_column(name)] * lifetimes[held.process]).argmax()) if len(held) else None


def shm_use(recording: Recording, death: Death, bus_error: bool) -> int:
    """The most that was seen in /dev/shm around a death, which frees the segments that have no name."""
    job = int(recording.processes.job.iat[death.process])
    mounted = total_by_time(recording, recording.accounts_of("dev-shm"), job=job)
    start = max(0, mounted.index.searchsorted(death.time - _MOMENT_SECONDS, side="right") - 1)
    use = int(mounted.iloc[start:].loc[: death.time + _MOMENT_SECONDS].to_numpy().max(initial=0))
    if not bus_error:
        return use
    held = level_by_snapshot(recording, recording.accounts_of("shm"), process=death.process)
    around = held[max(0, recording.snapshot_at(death.time - _MOMENT_SECONDS)) : recording.snapshot_at(death.time) + 1]
    return max(use, min(int(around.max(initial=0)), recording.limit("dev-shm", death.process) or 0))


def knows_own_limits(recording: Recording) -> bool:
    """Release 0.1.0 recorded neither RLIMIT_AS nor RLIMIT_DATA."""
    return any(fact["limit"] in ("address-space", "data") for fact in recording.facts_of("limit"))


def limits_in_command(recording: Recording, process: int) -> dict[str, str]:
    """By limit, the option that sets it, if the job's command is `prlimit`."""
    program, *words = recording.jobs[recording.processes.job.iat[process]].command or [""]
    if PurePath(program).name != "prlimit":
        return {}
    options = words[: next((index for index, word in enumerate(words) if not word.startswith("-")), len(words))]
    found = filter(None, map(_PRLIMIT_OPTION.fullmatch, options))
    return {"data" if "d" in match[1] else "address-space": match[0] for match in found}


def _column(name: str) -> str:
    return "count" if limit_of(name).noun else "bytes"


def _shared_use(recording: Recording, job: int, time: float, since: float | None = None) -> dict[str, int]:
    used = {}
    for name in (name for name, limit in LIMITS.items() if not limit.per_process):
        readings = total_by_time(recording, recording.accounts_of(name), _column(name), job).loc[:time]
        if len(readings):
            # The last readings may have come while the kernel took the memory back.
            recent = readings.loc[since:] if since is not None else readings.iloc[:0]
            used[name] = int(readings.iloc[-2 - len(recent) :].max())
    return used


def _own_levels(recording: Recording, name: str, process: int) -> np.ndarray:
    return level_by_snapshot(recording, recording.accounts_of(name), _column(name), process)


def _own_use(recording: Recording, process: int, snapshot: int) -> dict[str, int]:
    """Every process has some of each, so a level of 0 was never read."""
    used = {}
    for name, limit in LIMITS.items():
        value = recording.limit(name, process) if limit.per_process else None
        if value and (levels := _own_levels(recording, name, process))[snapshot]:
            used[name] = int(levels[snapshot])
            if not limit.noun:  # add what the hooks have seen since this was read
                read_at = np.flatnonzero(np.diff(levels[: snapshot + 1], prepend=0))[-1]
                held = level_by_snapshot(recording, recording.accounts_of(["heap", "mmap"]), process=process)
                used[name] += max(0, min(int(held[snapshot] - held[read_at]), value - used[name]))
    return used


def _task_use(recording: Recording, process: int, snapshot: int, time: float) -> dict[str, int]:
    """Threads can be started faster than readings come, so add the job's own count to what others last had."""
    jobs, threads = recording.processes.job, recording.accounts_of("thread")
    job, used = int(jobs.iat[process]), {}
    for name in ("pids", "nproc"):
        if value := recording.limit(name, process):
            own = live_at(recording, np.where(jobs == job, snapshot, -1), threads)["count"].sum()
            readings = total_by_time(recording, recording.accounts_of(name), "count", job).loc[:time].iloc[-2:]
            own_then = total_by_time(recording, threads, "count", job).reindex(readings.index, method="ffill")
            # The two are not read at one moment, so in a burst some of the job's own would count twice.
            others = max(0, min(readings - own_then.fillna(0), default=0))
            used[name] = int(max(min(own + others, value), own, *readings))
    return used
