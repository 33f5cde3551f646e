"""The verdict on a test suite. docs/ci.md explains it.

Tests are no rounds of the same work, so floors say little about them. What counts is what each one allocated and was
still there when the tests were over, and whether the code that left it would leave more each time that it ran.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leaktrace.analysis.leaks.doubt import smallest_total
from leaktrace.analysis.leaks.growth import FEWEST_ROUNDS
from leaktrace.analysis.leaks.sight import find_gaps
from leaktrace.analysis.leaks.suites.causes import find_leaks
from leaktrace.analysis.leaks.suites.findings import Writer
from leaktrace.analysis.leaks.suites.left import find_left
from leaktrace.analysis.leaks.suites.runner import Stacks
from leaktrace.analysis.results import Finding, GrowingSite
from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.schedule.suites import Suite
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import LEAST_BYTES

__all__ = ["SuiteJudgement", "judge_suites"]


@dataclass(frozen=True)
class SuiteJudgement:
    findings: tuple[Finding, ...]
    growing: tuple[GrowingSite, ...]  # left behind, but not again and again
    is_whole: bool  # every process that ran tests was seen to their end
    smallest: float  # the bytes that a leak needs in all


def judge_suites(recording: Recording, schedule: Schedule, by_floors: tuple[Finding, ...]) -> SuiteJudgement | None:
    """None if no suite was seen to its end. Findings `by_floors` are kept if they are not about its tests."""
    outermost = _outermost(recording, schedule.suites)
    gaps = find_gaps(recording)
    suites = {
        process: suite
        for process, suite in outermost.items()
        if suite.tests_end and not any(start <= suite.tests_end["time"] <= end for start, end in gaps.get(process, ()))
    }
    if not suites:
        return None
    stacks = Stacks(recording)
    left = find_left(recording, suites, stacks)
    leaks = find_leaks(recording, suites, left, stacks)
    writer = Writer(recording)
    fatal = {(one.resource, one.site) for one in by_floors if one.fatal}
    found = [one for one in map(writer.finding, leaks) if (one.resource, one.site) not in fatal]
    others = [one for one in by_floors if one.fatal or _is_beside(one, recording, outermost, suites, stacks)]
    leaking = {id(one) for leak in leaks for one in leak.left}
    return SuiteJudgement(
        tuple(sorted([*found, *others], key=lambda one: not one.fatal)),
        writer.largest([one for one in left if id(one) not in leaking]),
        len(suites) == len(outermost),
        smallest_total(LEAST_BYTES, max(job.sample_bytes for job in recording.jobs)),
    )


def _outermost(recording: Recording, suites: dict[int, Suite]) -> dict[int, Suite]:
    """A suite that a test runs in a child, as those of a plugin do, ends with that child."""
    return {process: suite for process, suite in suites.items() if not _ancestors(recording, process) & suites.keys()}


def _ancestors(recording: Recording, process: int) -> set[int]:
    parents, found = recording.processes.parent.fillna(-1).to_numpy(np.int64), set()
    while (process := int(parents[process])) >= 0 and process not in found:
        found.add(process)
    return found


def _is_beside(
    finding: Finding, recording: Recording, outermost: dict[int, Suite], judged: dict[int, Suite], stacks: Stacks
) -> bool:
    """Whether most of its growth is where the tests' labels say nothing: outside the runner, or in a lasting child."""
    runners = {fact["process"] for fact in recording.facts_of("suite_start")}
    starts, ends = recording.processes.start.to_numpy(), recording.processes.end.fillna(np.inf).to_numpy()

    def is_beside(process: int, stack: int) -> bool:
        if testing := _ancestors(recording, process) & outermost.keys():
            tests = outermost[testing.pop()].tests
            return sum(starts[process] < test.start < ends[process] for test in tests) >= FEWEST_ROUNDS
        if process in outermost and process not in judged:
            return not stacks.is_runners(stack)
        return process not in runners or stacks.is_outside_runner(stack)

    shares = finding.shares[:100]  # the largest
    return 2 * sum(one.growth for one in shares if is_beside(one.process, one.stack)) > sum(
        one.growth for one in shares
    )
