"""The tests that each process ran, from the agent's facts about a test runner."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from leaktrace.trace import events
from leaktrace.trace.recording import Recording

TEST = "test"
SESSION = "session"


@dataclass(eq=False)
class Test:
    """One run of a test with its own fixtures, or the set-up of a fixture with a wider `scope`."""

    process: int
    name: str
    start: float
    end: float
    scope: str | None = None
    has_raised: bool = False

    @property
    def family(self) -> str:
        """What its parametrisations have in common."""
        file, mark, rest = self.name.partition("::")
        return file + mark + rest.partition("[")[0]

    @property
    def function(self) -> str:
        return self.family.rpartition("::")[2].removeprefix("fixture ")


@dataclass
class Suite:
    """Those of one process, in order."""

    tests: list[Test] = field(default_factory=list)
    by_label: dict[int, Test] = field(default_factory=dict)  # fixtures too
    tests_end: events.OfProcess | None = None  # None if it never got there
    end: events.OfProcess | None = None  # the runner has cleaned up


def find_suites(recording: Recording, script_ends: list[float]) -> dict[int, Suite]:
    suites: dict[int, Suite] = defaultdict(Suite)
    for fact in recording.facts_of("test"):
        suite, process = suites[fact["process"]], fact["process"]
        if suite.tests:
            suite.tests[-1].end = fact["time"]
        suite.tests.append(Test(process, fact["name"], fact["time"], max(script_ends[process], fact["time"])))
        suite.by_label[fact["label"]] = suite.tests[-1]
    for fact in recording.facts_of("fixture"):
        if fact["process"] in suites:
            set_up = Test(fact["process"], f"fixture {fact['name']}", fact["time"], fact["time"], fact["scope"])
            suites[fact["process"]].by_label[fact["label"]] = set_up
    for fact in recording.facts_of("test_failed"):
        if fact["process"] in suites and (test := suites[fact["process"]].by_label.get(fact["label"])):
            test.has_raised = True
    for edge in (*recording.facts_of("tests_end"), *recording.facts_of("suite_end")):
        own = suites.get(edge["process"])
        if own is None or edge["time"] < own.tests[-1].start:
            continue
        if edge["kind"] == "tests_end":
            own.tests_end, own.tests[-1].end = edge, edge["time"]
        else:
            own.end = edge
    return dict(suites)
