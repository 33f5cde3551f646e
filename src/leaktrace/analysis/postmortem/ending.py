"""How the job ended: who failed first, of what, and where things stood then."""

from __future__ import annotations

import signal
from collections.abc import Iterable

import numpy as np
import pandas as pd

from leaktrace.analysis.postmortem import device_memory
from leaktrace.analysis.postmortem.causes import Cause, find_cause
from leaktrace.analysis.postmortem.failures import HOST, SHORTAGES, Failure
from leaktrace.analysis.results import Ending, LargeSite, Site
from leaktrace.analysis.schedule.deaths import Death, find_chain, stopping_signal
from leaktrace.analysis.usage import levels, limits
from leaktrace.analysis.usage.beside import beside_rows, beside_stacks
from leaktrace.analysis.usage.sites import site_of
from leaktrace.analysis.usage.written import written_rows
from leaktrace.analysis.via import via_frames, via_of
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import COUNT_UNTOUCHED, NEARLY_FULL, limit_of, resource_of

_MOST_SITES = 5
_LONGEST_ERROR = 200
_LARGE_SITE = ["account", "stack", "bytes", "count", "untouched"]


def find_ending(recording: Recording) -> Ending:
    """Of several jobs, the ending is that of the first to fail."""
    chains = [chain for job in range(len(recording.jobs)) if (chain := find_chain(recording, job))]
    if chains:
        return _post_mortem(recording, min(chains, key=lambda chain: chain[-1].time))
    statuses = [job.exit for job in recording.jobs]
    if failed := next(filter(None, statuses), None):
        return Ending(failed, "killed" if failed < 0 else "error", f"The job {_how(failed)}.")
    if None in statuses:
        return _without_end(recording, statuses.index(None))
    return Ending(0, "finished", "The job finished.")


def ran_out_of(
    recording: Recording, ending: Ending, resource: str, device: str | None, processes: Iterable[int]
) -> bool:
    """Whether what these processes hold of a resource counts against what the job died for want of."""
    shortage = next((one for one in SHORTAGES if one.cause == ending.cause), None)
    if shortage is None or ending.process is None:
        return False
    if shortage.pooled:
        # A finding on a device may also be its pool's fragmentation.
        on_device = "device" in shortage.resources
        counts = device is not None and ending.limit in (device, None) if on_device else resource == "pinned"
    else:
        # Where the limit is unknown, the first that could have refused the call stands for it.
        counts = not device and (ending.limit or shortage.limits[0]) in resource_of(resource).limits
    table, chosen = recording.processes, list(processes)
    # Workers of one loader, and the ranks of one job, do the same. Which of them meets its limit first is chance.
    keys = ["job", "role"] if _is_own_limit(ending.cause, ending.limit) else ["job"]
    alike = (table[keys] == table[keys].iloc[ending.process]).all(axis=1).to_numpy()
    return counts and (not chosen or bool(alike[chosen].any()))


def _is_own_limit(cause: str, limit: str | None) -> bool:
    return limit_of(limit).per_process if limit else cause == HOST.cause


def _without_end(recording: Recording, job: int) -> Ending:
    """A container that runs out of memory may be killed whole, with the collector. Its last readings are a clue."""
    cause, message = "unknown", "The trace has no end: the job is still running, or the trace was cut."
    if recording.jobs[job].was_left:
        cause, message = "running", "The job ran on after the trace."
    elif recording.jobs[job].complete and recording.jobs[job].age is not None:
        message = "The job ended, and this kernel tells its status only to its parent."
    usage = limits.last_usage(recording, job)
    if cause == "unknown" and usage and usage[0].share >= NEARLY_FULL:
        message += f" When it stopped, {limit_of(usage[0].limit).label} was {usage[0].share:.0%} full."
    return Ending(None, cause, message, usage=usage)


def _post_mortem(recording: Recording, chain: list[Death]) -> Ending:
    death = chain[-1]
    cause = find_cause(recording, death)
    failure = cause.failure
    stop = None if cause.shortage else stopping_signal(recording, chain)
    pooled = device_memory.describe(recording, failure) if failure and failure.shortage.pooled else None
    return Ending(
        exit=chain[0].status,
        cause=cause.name,
        message=_message(recording, death, cause, pooled.explanation if pooled else ""),
        process=cause.process,
        time=cause.time,
        site=_failing_call(recording, death, failure),
        largest=_largest(recording, cause),
        usage=cause.usage,
        out_of_memory=pooled,
        via=via_of(recording, failure.stack) if failure else None,
        limit=cause.limit,
        requested=failure.requested if failure and not resource_of(failure.resource).counted else None,
        stopped_by=stop.name if stop else None,
    )


def _failing_call(recording: Recording, death: Death, failure: Failure | None) -> Site:
    stack = failure.stack if failure else 0
    error = death.error or {}
    if recording.stacks.user.iat[stack] or not error.get("file"):
        return site_of(recording, stack)
    frames = recording.frames
    sources = frames.source[(frames.file == error["file"]) & (frames.line == error.get("line"))].dropna()
    return Site(error["file"], error.get("line"), error.get("function"), next(iter(sources), None))


def _largest(recording: Recording, cause: Cause) -> tuple[LargeSite, ...]:
    """By what counted against the limit that was met. If that is unknown, by what was resident."""
    failure = cause.failure
    shortage = failure.shortage if failure else cause.shortage
    key = "process" if _is_own_limit(cause.name, cause.limit) else "job"
    concerned = (recording.processes[key] == recording.processes[key].iat[cause.process]).to_numpy()
    if shortage is None or shortage is HOST:
        rows, amount = written_rows(recording, cause.snapshot, concerned), "bytes"
        if cause.limit in COUNT_UNTOUCHED:
            rows["bytes"] += rows.untouched
    else:
        accounts = np.concatenate([levels.accounts_in_use(recording, name) for name in shortage.resources])
        if failure and failure.resource == "device" and failure.device:
            accounts = accounts[recording.accounts.device.to_numpy()[accounts] == failure.device]
        until = np.where(concerned, cause.snapshot, -1)
        beside = beside_rows(recording, until, shortage.resources[0], failure.device if failure else None)
        rows = pd.concat([levels.live_at(recording, until, accounts), beside], ignore_index=True).assign(untouched=0)
        amount = levels.amount_column(shortage.resources[0])
    rows["site"], rows["via"] = recording.stacks.site.to_numpy()[rows["stack"]], via_frames(recording)[rows["stack"]]
    sites = rows.groupby(["account", "site", "via"], as_index=False)
    sums = sites.agg({"stack": "first", "bytes": "sum", "count": "sum", "untouched": "sum"})
    sums = sums[sums[amount] > 0].nlargest(_MOST_SITES, amount)
    names = recording.accounts[["resource", "device"]].to_numpy()
    return tuple(
        LargeSite(
            names[account, 0],
            names[account, 1],
            site_of(recording, stack),
            size,
            count,
            via_of(recording, stack),
            untouched,
            account in beside_stacks(recording),
        )
        for account, stack, size, count, untouched in sums[_LARGE_SITE].to_numpy().tolist()
    )


def _message(recording: Recording, death: Death, cause: Cause, explanation: str) -> str:
    who = describe_process(recording, death.process)
    if error := death.error:
        line = next(iter((error.get("message") or "").strip().splitlines()), "")
        said = f": {line[:_LONGEST_ERROR].rstrip('.')}" if line else ""
        first = f"{who} raised {error.get('type')}{said}{'...' if len(line) > _LONGEST_ERROR else '.'}"
    else:
        first = f"{who} {_how(death.status)}."
    sentences = [first[0].upper() + first[1:]]
    if failure := cause.failure:
        where = f" in {describe_process(recording, failure.process)}" if failure.process != death.process else ""
        sentences.append(f"Before that, {failure.describe()}{where}.")
    return " ".join(filter(None, (*sentences, explanation, cause.evidence)))


def describe_process(recording: Recording, process: int) -> str:
    """Such as "a worker of rank 1 (pid 4312 on node7)"."""
    row = recording.processes.iloc[process]
    name = {"main": "the main process", "worker": "a worker", "launcher": "the launcher"}.get(row.role, "a process")
    if not pd.isna(row["rank"]):
        name = f"rank {row['rank']}" if row.role == "main" else f"{name} of rank {row['rank']}"
    return f"{name} (pid {row.pid}{f' on {row.host}' if len(recording.jobs) > 1 else ''})"


def _how(status: int | None) -> str:
    if status is None:
        return "ended"
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
