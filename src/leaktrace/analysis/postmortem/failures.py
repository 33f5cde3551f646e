"""Calls that failed for want of a resource, on the host or a device, and which of them ended a process."""

from __future__ import annotations

import errno
import os
import re
from dataclasses import dataclass, field

from leaktrace.analysis.schedule.deaths import Death
from leaktrace.analysis.usage.levels import snapshot_of
from leaktrace.trace import events
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import resource_of

# An exception may take this long to surface: Paddle retries for ten seconds, and a loader polls its workers.
SURFACING_SECONDS = 30.0
_SECOND_HAND_SECONDS = 10.0  # two of a loader's polls
_AT_ONCE_SECONDS = 2.0  # an abort, or an exception on its way up one stack
_ROUNDING_SECONDS = 0.001
_LARGEST_ERRNO = 4095
# How a loader or pool tells of a failure in another thread or process, without saying which.
_SECOND_HAND = re.compile(r"loader|worker|blocking queue|pin memory thread|EOFError|Connection|BrokenP", re.IGNORECASE)


@dataclass(frozen=True)
class Shortage:
    """One way to run out."""

    cause: str  # `Ending.cause`
    resources: tuple[str, ...]  # that can fill it
    words: str  # a pattern for how exceptions tell of it
    limits: tuple[str, ...] = ()  # that can refuse such a call
    pooled: bool = False  # a framework's pool asks, tries again, and can handle the error without more of it

    def is_told_by(self, error: events.Error) -> bool:
        return bool(re.search(self.words, error_text(error), re.IGNORECASE))


_OUT_OF_MEMORY = r"out.?of.?memory|MemoryError|Exhausted|bad_?alloc|\bOOM\b"
_CANNOT_ALLOCATE = r"(n't|not|unable to|fail\w* to) alloc|alloc\w* fail|failed to map segment|cannot map zero-fill"
_CANNOT_START = r"(start|create|spawn) (a )?(new )?thread|thread creation|pthread_create|temporarily unavailable"
MEMORY_LIMITS = ("address-space", "data", "commit", "maps")

HOST = Shortage("host out of memory", ("heap", "mmap"), f"{_OUT_OF_MEMORY}|{_CANNOT_ALLOCATE}", MEMORY_LIMITS)
DEVICE = Shortage("device out of memory", ("device",), _OUT_OF_MEMORY, pooled=True)
PINNED = Shortage("pinned out of memory", ("pinned",), _OUT_OF_MEMORY, pooled=True)
SHM = Shortage("shm full", ("shm",), r"No space left|shared memory|\bshm\b|bus error", ("dev-shm",))
FILES = Shortage("too many open files", ("fd",), r"Too many open files|items of ancdata", ("fd",))
# A thread needs memory for its stack too.
TASKS = Shortage("too many threads", ("thread", "process"), _CANNOT_START, ("pids", "nproc", *MEMORY_LIMITS))
SHORTAGES = (HOST, DEVICE, PINNED, SHM, FILES, TASKS)


@dataclass(frozen=True)
class Failure:
    shortage: Shortage
    call: str
    resource: str
    device: str | None
    requested: int
    errno: int | None
    process: int
    stack: int
    time: float
    snapshot: int  # taken before an exception could free anything
    recovered: bool  # a pool got the memory when it tried again
    fact: events.Failure = field(compare=False)  # with a pool's figures

    def describe(self) -> str:
        """Such as "malloc of 4,096 bytes failed (Cannot allocate memory)"."""
        size = f" of {self.requested:,} bytes" if self.requested and not resource_of(self.resource).counted else ""
        device = f" on {self.device}" if self.device else ""
        reason = f" ({os.strerror(self.errno)})" if self.errno and 0 < self.errno <= _LARGEST_ERRNO else ""
        return f"{self.call}{size} failed{device}{reason}"


def find_failures(recording: Recording) -> list[Failure]:
    """In order of time."""
    facts = (*recording.facts_of("failure"), *recording.facts_of("out_of_memory"))
    return sorted(filter(None, (_failure(recording, fact) for fact in facts)), key=lambda failure: failure.time)


def fatal_failure(recording: Recording, death: Death) -> Failure | None:
    """The failed call, of the process or of one of its workers, that it did not survive."""
    recent = [
        failure
        for failure in find_failures(recording)
        if _is_own_or_workers(recording, failure.process, death.process) and _explains(recording, failure, death)
    ]
    # Once something has run out, handling the error fails too. The call that the exception names is the one.
    named = [failure for failure in recent if death.error and _passes_through(recording, failure, death.error)]
    return (named or recent)[-1] if recent else None


def leads_up_to(recording: Recording, failure: Failure, fatal: Failure) -> bool:
    """Whether a failure is an earlier sign of the shortage that `fatal` ended in."""
    # A pool that is refused gives memory back and asks again, in parts. Some of those succeed before it gives up.
    longest = _AT_ONCE_SECONDS if failure.recovered else SURFACING_SECONDS
    if failure.shortage is not fatal.shortage or fatal.time - failure.time > longest:
        return False
    sites = recording.stacks.site.to_numpy()
    return not fatal.shortage.pooled or sites[failure.stack] == sites[fatal.stack]


def error_text(error: events.Error) -> str:
    return f"{error.get('type')}: {error.get('message')}"


def _failure(recording: Recording, fact: events.Failure) -> Failure | None:
    resource, process = fact.get("resource") or "", fact.get("process")
    shortage = next((one for one in SHORTAGES if resource in one.resources), None)
    if shortage is None or process is None:
        return None
    # A failure that the shim held back arrives at exit, and says when it happened.
    time = recording.jobs[fact["job"]].start + fact["happened"] if "happened" in fact else fact["time"]
    timed = fact.copy()
    timed["time"] = time
    return Failure(
        shortage=HOST if shortage is SHM and fact.get("errno") == errno.ENOMEM else shortage,
        call=fact.get("call") or "a request",
        resource=resource,
        device=fact.get("device"),
        requested=fact.get("requested") or 0,
        errno=fact.get("errno"),
        process=process,
        stack=fact.get("stack") or 0,
        time=time,
        snapshot=snapshot_of(recording, timed),
        recovered=any(
            later["process"] == process and later["first"] <= fact.get("number", -1) <= later["last"]
            for later in recording.facts_of("memory_recovered")
        ),
        fact=fact,
    )


def _is_own_or_workers(recording: Recording, process: int, owner: int) -> bool:
    processes = recording.processes
    is_worker = processes.role.iat[process] == "worker"
    return process == owner or (is_worker and processes.parent.iloc[[process]].fillna(-1).iat[0] == owner)


def _explains(recording: Recording, failure: Failure, death: Death) -> bool:
    error, script_end = death.error, death.script_end
    # A script that caught the error, as Hydra does, fails with a status of its own. Teardown may then take long.
    end = script_end["time"] if script_end and not death.signal else death.time
    waited = end - failure.time
    if failure.recovered or waited > SURFACING_SECONDS or _went_on(recording, failure, end):
        return False
    if waited < -_ROUNDING_SECONDS:
        return False
    if not error:
        # Scripts catch a device's error as a matter of course, to find a batch size for one, so that proves nothing.
        if script_end and (death.signal or failure.shortage.pooled) and failure.time < script_end["time"]:
            return False
        return waited <= _AT_ONCE_SECONDS or failure.shortage.pooled  # a large process on a device is slow to die
    if failure.shortage.is_told_by(error):
        return True
    if error.get("errno"):
        return error["errno"] == failure.errno
    if _SECOND_HAND.search(error_text(error)) and waited <= _SECOND_HAND_SECONDS:
        return True
    # A custom device's exception has neither a telling type nor a size.
    return (failure.shortage.pooled or waited <= _AT_ONCE_SECONDS) and _passes_through(recording, failure, error)


def _went_on(recording: Recording, failure: Failure, end: float) -> bool:
    """A process that began another pass or epoch had got over the failure."""
    marks = (*recording.facts_of("pass_start"), *recording.facts_of("epoch"))
    return any(mark["process"] == failure.process and failure.time < mark["time"] <= end for mark in marks)


def _passes_through(recording: Recording, failure: Failure, error: events.Error) -> bool:
    """Whether the failed call was made under the line that raised."""
    frames = recording.frames.iloc[recording.frames_of(failure.stack)]
    name = (error.get("file") or "").rpartition("/")[2]
    return any(
        line == error.get("line") and file and file.rpartition("/")[2] == name
        for file, line in zip(frames.file, frames.line)
    )
