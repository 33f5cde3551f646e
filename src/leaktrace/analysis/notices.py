"""The notices that come straight from the trace: what could not be seen, and what went wrong without ending the job."""

from __future__ import annotations

import math
import signal
from collections import defaultdict

from leaktrace.analysis.late_start import late_start
from leaktrace.analysis.leaks.sight import find_gaps
from leaktrace.analysis.postmortem.ending import describe_process
from leaktrace.analysis.postmortem.failures import SURFACING_SECONDS, Failure, find_failures, leads_up_to
from leaktrace.analysis.results import Ending, Notice
from leaktrace.analysis.schedule.deaths import find_casualties
from leaktrace.analysis.usage.sites import site_of
from leaktrace.trace.recording import Recording

_ONE_REQUEST_SECONDS = 0.1
_MOST_NAMED = 3
_BRIEF_SECONDS = 2.0  # no leak could be found in a process that lives for less


def find_notices(recording: Recording, ending: Ending) -> list[Notice]:
    notices = [
        *late_start(recording),
        *_told(recording),
        *_untraced(recording),
        *_lost_records(recording),
        *_survived_failures(recording, ending),
        *_survived_kills(recording, ending),
        *_left_behind(recording),
        *_thinned(recording),
    ]
    return list(dict.fromkeys(notices))


def _notice(recording: Recording, kind: str, message: str, stack: int | None, time: float | None = None) -> Notice:
    site = site_of(recording, stack or 0)
    return Notice(kind, message, site.file, site.line, time=time)


def _told(recording: Recording) -> list[Notice]:
    facts = recording.facts_of("notice")
    # Launchers and helper scripts lack the function of --epoch-at, which matters only if every process does.
    if any(fact.get("source") == "function" for fact in recording.facts_of("epoch")):
        facts = [fact for fact in facts if fact["notice"] != "epoch-at"]
    # A notice that is counted is written again as its count rises.
    times = {(fact["job"], fact["message"]): fact.get("times") or 0 for fact in facts}
    notices = []
    for fact in facts:
        count = sum(times.get((job, fact["message"]), 0) for job in range(len(recording.jobs)))
        again = f" This happened {count:,} times." if count > 1 else ""
        notices.append(_notice(recording, fact["notice"], fact["message"] + again, fact.get("stack")))
    return notices


def _untraced(recording: Recording) -> list[Notice]:
    untraced = recording.processes[~recording.processes.traced]
    if untraced.empty or (recording.began_late and not recording.processes.traced.any()):
        return []
    programs = [command.split(" ")[0] or "?" for command in untraced.command]
    message = (
        f"{_count(len(untraced), 'process', 'processes')} ran untraced ({_some(programs)}): "
        "only the kernel's figures are known, and no sites."
    )
    # Such as the `ldconfig` that ctypes runs. A process that has not ended has a NaN here.
    brief = ((untraced.end - untraced.start < _BRIEF_SECONDS) & untraced.parent.notna()).all()
    return [Notice("untraced processes", message, minor=bool(brief))]


def _lost_records(recording: Recording) -> list[Notice]:
    if not recording.lost_records:
        return []
    message = (
        f"{_count(recording.lost_records, 'record was', 'records were')} lost because the collector fell behind. "
        f"{_unseen(recording)}"
    )
    first = min((start for gaps in find_gaps(recording).values() for start, _ in gaps), default=None)
    return [Notice("lost records", message, time=first)]


def _unseen(recording: Recording) -> str:
    seconds = {
        process: sum(max(min(end, recording.duration) - start, 0) for start, end in gaps)
        for process, gaps in find_gaps(recording).items()
    }
    longest = sorted(seconds, key=lambda process: -seconds[process])
    named = [
        f"{describe_process(recording, process)} for {seconds[process]:.1f} s" for process in longest[:_MOST_NAMED]
    ]
    if len(longest) > len(named):
        named.append(f"and {len(longest) - len(named):,} more")
    return f"Not seen: {', '.join(named) or 'some processes'}. A leak there may be missed, or its rate be too low."


def _survived_failures(recording: Recording, ending: Ending) -> list[Notice]:
    failures = find_failures(recording)
    if ending.time is not None:
        fatal = next((one for one in failures if (one.process, one.time) == (ending.process, ending.time)), None)
        earlier = (one for one in failures if one.time < ending.time)
        failures = [one for one in earlier if not (fatal and leads_up_to(recording, one, fatal))]
    by_site: dict[tuple[str, int], list[Failure]] = defaultdict(list)
    sites = recording.stacks.site.to_numpy()
    for failure in failures:
        alike = by_site[failure.resource, sites[failure.stack]]
        if alike and failure.shortage.pooled and failure.time - alike[-1].time < _ONE_REQUEST_SECONDS:
            alike.pop()  # the driver's refusals, and then the pool's
        alike.append(failure)
    notices = []
    for first, *later in sorted(by_site.values(), key=len, reverse=True)[:_MOST_NAMED]:
        again = f", and again at least {_count(len(later), 'time', 'times')}" if later else ""
        message = f"At {first.time:.1f} s, {first.describe()}{again}. {_sequel(ending, [first, *later][-1])}"
        notices.append(_notice(recording, "survived failure", message, first.stack, first.time))
    return notices


def _sequel(ending: Ending, failure: Failure) -> str:
    seconds = ending.time - failure.time if ending.died and ending.time is not None else math.inf
    if failure.recovered or seconds > SURFACING_SECONDS:
        return "The job went on."
    return f"The job failed {seconds:.1f} s later, but nothing shows that this was why."


def _survived_kills(recording: Recording, ending: Ending) -> list[Notice]:
    """Processes that the kernel killed for memory, in a job that outlived them."""
    if not recording.facts_of("oom_kill"):
        return []
    processes = recording.processes
    killed = processes[(processes.exit == -signal.SIGKILL).fillna(False)].drop(
        find_casualties(recording), errors="ignore"
    )
    victims = [
        process
        for process, job, end in zip(killed.process, killed.job, killed.end)
        if any(kill["job"] == job and abs(kill["time"] - end) <= 2 for kill in recording.facts_of("oom_kill"))
    ]
    if not victims:
        return []
    names = _some([describe_process(recording, process) for process in victims[: _MOST_NAMED + 1]])
    message = f"The kernel killed {names} for want of memory."
    message += "" if ending.cause == "unknown" else " The job went on."
    return [Notice("survived failure", message, time=float(processes.end[victims].min()))]


def _left_behind(recording: Recording) -> list[Notice]:
    segments = [segment for fact in recording.facts_of("left_behind") for segment in fact["segments"]]
    if not segments:
        return []
    segments.sort(key=lambda segment: -segment[1])
    mebibytes = sum(segment[1] for segment in segments) / (1 << 20)
    message = (
        f"The job left {_count(len(segments), 'segment', 'segments')} of {mebibytes:,.1f} MiB in all in /dev/shm "
        f"({_some([segment[0] for segment in segments])}). They take memory until they are deleted."
    )
    return [_notice(recording, "segments left behind", message, segments[0][3])]


def _thinned(recording: Recording) -> list[Notice]:
    forgotten, kept = sum(job.forgotten_snapshots for job in recording.jobs), len(recording.snapshots)
    message = (
        f"The trace is long, so {kept:,} of its {kept + forgotten:,} snapshots were judged: the peaks, the low points "
        "and the latest. `leaktrace report --whole` judges all."
    )
    return [Notice("thinned trace", message, minor=True)] if forgotten else []


def _count(number: int, one: str, several: str) -> str:
    return f"{number:,} {one if number == 1 else several}"


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:_MOST_NAMED]) + (" and others" if len(distinct) > _MOST_NAMED else "")
