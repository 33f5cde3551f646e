"""Names what a process died of, and the limit that it met.

A cause needs evidence: a failed call that it did not survive, the kernel's word, or an exception beside a full limit.
"""

from __future__ import annotations

import errno
import math
import re
import signal
from dataclasses import dataclass, replace

from leaktrace.analysis.postmortem.failures import (
    DEVICE,
    FILES,
    HOST,
    MEMORY_LIMITS,
    SHM,
    TASKS,
    Failure,
    Shortage,
    error_text,
    fatal_failure,
)
from leaktrace.analysis.postmortem.told import told_failure, with_told_figures
from leaktrace.analysis.results import Usage
from leaktrace.analysis.schedule.deaths import Death
from leaktrace.analysis.usage import levels, limits
from leaktrace.trace import events
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import NEARLY_FULL, limit_of, resource_of

_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP, signal.SIGSYS)
_DEVICE_ERROR = re.compile(r"(CUDA|HIP|XPU|NPU|MLU) out of memory|Out of memory error on (GPU|XPU|NPU)")
_KILL_SECONDS = 5.0  # between the kernel's count of a kill and the end of a large process
_OWN_LIMITS = ("address-space", "data")
_NO_KILL = "The kernel recorded no out-of-memory kill."
_UNCOUNTED = "This sandboxed kernel does not say whether it was for want of memory."
_NONE_NEAR = "None of the limits that this trace records was near."
_UNRECORDED = (
    "The machine had room, so what refused it was a limit on the process (RLIMIT_AS or RLIMIT_DATA: see ulimit -v "
    "and -d) or strict overcommit. This trace does not record which."
)


@dataclass(frozen=True)
class Cause:
    name: str  # `Ending.cause`
    process: int  # in which the call failed, or else the one that died
    time: float
    snapshot: int
    usage: tuple[Usage, ...]
    shortage: Shortage | None = None
    failure: Failure | None = None
    limit: str | None = None
    evidence: str = ""

    def of(self, shortage: Shortage, limit: str | None = None, evidence: str = "") -> Cause:
        return replace(self, name=shortage.cause, shortage=shortage, limit=limit, evidence=evidence)


def find_cause(recording: Recording, death: Death) -> Cause:
    if death.signal == signal.SIGKILL and not death.error:
        killed = _at_death(recording, death, "killed")
        if kill := _kernels_kill(recording, death):
            limit, where = ("cgroup", "the job's cgroup") if kill.get("source") == "cgroup" else ("host", "the machine")
            usage = limits.usage_at(recording, death.process, killed.snapshot, death.time, since=kill["time"])
            killed = replace(killed, usage=usage)
            return killed.of(HOST, limit, f"The kernel recorded an out-of-memory kill in {where} at that moment.")
        return replace(killed, evidence=_NO_KILL if levels.knows_shares(recording) else _UNCOUNTED)
    if death.signal and death.signal not in _CRASHES and (death.signal == signal.SIGINT or not death.error):
        return _at_death(recording, death, "killed")
    if failure := fatal_failure(recording, death) or told_failure(recording, death):
        failure = with_told_figures(failure, death)
        moment = failure.process, failure.time, failure.snapshot
        cause = Cause("error", *moment, _usage(recording, death, *moment), failure=failure)
        return _with_limit(recording, cause, failure.shortage)
    return _without_failed_call(recording, death, _at_death(recording, death, "error"))


def _at_death(recording: Recording, death: Death, name: str) -> Cause:
    if death.script_end and death.error:
        snapshot = levels.snapshot_of(recording, death.script_end)
    else:
        snapshot = int(levels.last_snapshots(recording)[death.process])
    moment = death.process, death.time, snapshot
    return Cause(name, *moment, _usage(recording, death, *moment))


def _usage(recording: Recording, death: Death, process: int, time: float, snapshot: int) -> tuple[Usage, ...]:
    in_shm = limits.shm_use(recording, death, bus_error=death.signal == signal.SIGBUS)
    usage = {one.limit: one for one in limits.usage_at(recording, process, snapshot, time)}
    if "dev-shm" in usage:
        usage["dev-shm"] = replace(usage["dev-shm"], used=in_shm)
    return limits.fullest_first(list(usage.values()))


def _kernels_kill(recording: Recording, death: Death) -> events.OomKill | None:
    job = recording.processes.job.iat[death.process]
    for kill in recording.facts_of("oom_kill"):
        is_near = kill["job"] == job and abs(kill["time"] - death.time) <= _KILL_SECONDS
        if is_near and not _another_was_killed(recording, death, kill):
            return kill
    return None


def _another_was_killed(recording: Recording, death: Death, kill: events.OomKill) -> bool:
    """Whether a kill that was counted well before this death is explained by an earlier one."""
    ends = recording.processes.end[(recording.processes.exit == -signal.SIGKILL).fillna(False)]
    return kill["time"] < death.time - 1 and bool(ends.between(kill["time"] - 1, death.time - 1).any())


def _without_failed_call(recording: Recording, death: Death, cause: Cause) -> Cause:
    """No hook sees the loader map a library, or a page fault. An exception must mean one thing, or a limit be full."""
    error = death.error or {}
    if error.get("errno") in (errno.EMFILE, errno.ENFILE) or "Too many open files" in error_text(error):
        return _with_limit(recording, cause, FILES)
    if _DEVICE_ERROR.search(error_text(error)):
        return cause.of(DEVICE)
    is_limited = any(one.limit in _OWN_LIMITS for one in cause.usage)
    # A small block that fails is seen only if it is sampled. The interpreter's own MemoryError has no message.
    is_interpreters = error.get("type") == "MemoryError" and not error.get("message")
    if error.get("errno") == errno.ENOMEM or is_interpreters or (is_limited and HOST.is_told_by(error)):
        return _with_limit(recording, cause, HOST)
    for shortage in (SHM, HOST, TASKS):
        is_told = shortage.is_told_by(error) or (shortage is SHM and death.signal == signal.SIGBUS)
        if is_told and _full_limit(cause, shortage):
            return _with_limit(recording, cause, shortage)
    return cause


def _with_limit(recording: Recording, cause: Cause, shortage: Shortage) -> Cause:
    failure = cause.failure
    if shortage.pooled:
        return cause.of(shortage, failure.device if failure else None)
    if len(shortage.limits) == 1:
        is_machines = failure is not None and failure.errno == errno.ENFILE
        return cause.of(shortage, None if is_machines else shortage.limits[0])
    if failure and failure.requested > (recording.limit("host", cause.process) or math.inf):
        return cause.of(HOST, "host", "That one request is larger than the machine's memory.")
    if limit := _full_limit(cause, shortage):
        return cause.of(HOST if limit in MEMORY_LIMITS else shortage, limit, _met(limit))
    if shortage is not HOST:
        return cause.of(shortage, None, _NONE_NEAR)
    return _refused_with_room(recording, cause)


def _full_limit(cause: Cause, shortage: Shortage) -> str | None:
    """Of the limits that can refuse the call, the one that it would have overrun most."""
    failure = cause.failure
    size = failure.requested if failure and not resource_of(failure.resource).counted else 0
    shares = {
        one.limit: (one.used + (0 if limit_of(one.limit).noun else size)) / one.value
        for one in cause.usage
        if one.limit in shortage.limits
    }
    fullest = max(shares, key=shares.__getitem__, default=None)
    return fullest if fullest and shares[fullest] >= NEARLY_FULL else None


def _refused_with_room(recording: Recording, cause: Cause) -> Cause:
    """Linux refuses memory for few reasons, so what is left when the others are ruled out is the one."""
    failure = cause.failure
    if failure and failure.call == "fork":
        return cause.of(HOST, None, "The kernel would not promise memory for a copy of the process.")
    if limit := next((one.limit for one in cause.usage if one.limit in _OWN_LIMITS), None):
        own = limit_of(limit)
        return cause.of(HOST, limit, f"What can have refused it is the limit on {own.label} ({own.setting}).")
    size = failure.requested if failure else 0
    if any(one.limit == "host" and one.used + size >= NEARLY_FULL * one.value for one in cause.usage):
        return cause.of(HOST, "host", "The machine had no room for it.")  # as Linux judged before 5.2
    if limits.knows_own_limits(recording):
        return cause.of(HOST, None, _NONE_NEAR)
    options = limits.limits_in_command(recording, cause.process)
    if len(options) == 1:
        ((limit, option),) = options.items()
        return cause.of(HOST, limit, f"It ran under prlimit {option} ({limit_of(limit).setting}).")
    return cause.of(HOST, None, _UNRECORDED)


def _met(name: str) -> str:
    limit = limit_of(name)
    return f"It met the limit on {limit.label} ({limit.setting})."
