"""Finds the leaks among what tests left: a cause that leaves something again and again, in many tests or in one."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from leaktrace.analysis.code import CodeReader
from leaktrace.analysis.leaks import growth
from leaktrace.analysis.leaks.candidates import least_of
from leaktrace.analysis.leaks.grouping import CAUSES_FIRST
from leaktrace.analysis.leaks.holders.growing import NEARLY_ALL
from leaktrace.analysis.leaks.suites.left import Left
from leaktrace.analysis.leaks.suites.levels import Levels, variance_of
from leaktrace.analysis.leaks.suites.reading import Reader
from leaktrace.analysis.leaks.suites.runner import Stacks
from leaktrace.analysis.schedule.suites import SESSION, Suite, Test
from leaktrace.analysis.usage.levels import ROUNDING, amount_column
from leaktrace.trace.recording import Recording

_REPEATS = growth.FEWEST_ROUNDS - 1  # as many rises as the shortest run that is judged
_ROUNDS = 12  # in which a rise is read: enough to see it slow down
_SECONDS = 1.0  # a rise that is over sooner may be one call that makes one large thing
_EARLY = 0.25  # of a test's cases. A leak has begun by then, even if only one case in many is sampled.
_SMALL = 1 / 16  # of the least growth. A cause with less is not worth reading, even as a part of another.

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(eq=False)
class Leak:
    left: list[Left]  # those of the resource that heads it come first
    recurs: bool  # from test to test, and not only within one
    among: int = 0  # if so, all the cases of the tests that are seen to have left it

    @property
    def own(self) -> list[Left]:
        return [one for one in self.left if one.account == self.left[0].account]


def grouped(left: Iterable[Left], key: Callable[[Left], _Key]) -> dict[_Key, list[Left]]:
    """The largest group first."""
    groups = defaultdict(list)
    for one in left:
        groups[key(one)].append(one)
    return dict(sorted(groups.items(), key=lambda pair: -total(pair[1])))


def total(left: Iterable[Left]) -> int:
    return sum(one.amount for one in left)


def find_leaks(recording: Recording, suites: dict[int, Suite], left: list[Left], stacks: Stacks) -> list[Leak]:
    """The largest first."""
    judge = _Judge(recording, suites, stacks)
    unbounded = (one for one in left if not _is_bounded(one))
    causes = grouped(unbounded, lambda one: (one.account, one.container or one.line)).values()
    found = [leak for cause in causes if _size(cause) >= _SMALL and (leak := judge.leak_in(cause))]
    joined: list[Leak] = []
    for leak in sorted(found, key=lambda leak: CAUSES_FIRST[leak.left[0].resource]):
        whole = next((other for other in joined if _belongs(leak, other)), None)
        if whole is None:
            joined.append(leak)
        else:
            whole.left += leak.left
    return sorted((leak for leak in map(judge.large_part, joined) if leak.left), key=lambda leak: -_size(leak.own))


def _size(left: list[Left]) -> float:
    """In units of the least that is an alarm."""
    return total(left) / least_of(left[0].resource)


def _is_bounded(left: Left) -> bool:
    return left.holder is not None and any(one.capacity for one in left.holder.route)


def _belongs(part: Leak, whole: Leak) -> bool:
    """The same tests left both, at one line or in one holder; or nothing is known to keep them apart."""
    families = {one.test.family for one in whole.left}
    if total(one for one in part.left if one.test.family in families) < NEARLY_ALL * total(part.left):
        return False
    lead, own = whole.left[0], part.left[0]
    if lead.account == own.account:
        return not (lead.kept_by and own.kept_by) and part.recurs == whole.recurs
    return lead.line[1] == own.line[1] or bool(lead.container and lead.container == own.container)


class _Judge:
    def __init__(self, recording: Recording, suites: dict[int, Suite], stacks: Stacks) -> None:
        self._recording, self._suites = recording, suites
        self._reader, self._levels, self._code = Reader(recording, stacks), Levels(recording), CodeReader(recording)
        tests = {test for suite in suites.values() for test in suite.by_label.values() if test.scope != SESSION}
        self._tests = sorted(tests, key=lambda test: (test.start, test.name))
        self._place = {test: at for at, test in enumerate(self._tests)}
        self._families: dict[str, list[Test]] = defaultdict(list)
        for test in self._tests:
            self._families[test.family].append(test)
        self._work = _moments_of_work(recording)

    def leak_in(self, cause: list[Left]) -> Leak | None:
        first = min(self._place[one.test] for one in cause)
        last = max(self._place[self._families[one.test.family][-1]] for one in cause)
        families = grouped(cause, lambda one: one.test.family)
        if self._recurs(cause, self._tests[first : last + 1]):
            return Leak(cause, True, sum(len(self._families[name]) for name in families))
        if recurring := [name for name, own in families.items() if self._recurs(own, self._families[name])]:
            among = sum(len(self._families[name]) for name in recurring)
            return Leak([one for name in recurring for one in families[name]], True, among)
        tests = grouped((one for one in cause if not one.test.scope), lambda one: one.test).values()
        built = [one for own in tests if _size(own) >= _SMALL for one in self._built_up(own)]
        return Leak(built, False) if built else None

    def large_part(self, leak: Leak) -> Leak:
        """What a single test built up counts if it is the least that is an alarm, by two sampling errors."""
        if leak.recurs:
            return leak
        large = {
            test
            for (test, _), own in grouped(leak.left, lambda one: (one.test, one.account)).items()
            if total(own) - growth.SIGMAS * math.sqrt(variance_of(self._recording, own)) >= least_of(own[0].resource)
        }
        return Leak([one for one in leak.left if one.test in large], False)

    def _recurs(self, left: list[Left], tests: list[Test]) -> bool:
        """Whether the sum rises from test to test as a leak does from round to round."""
        by_test = {test: total(own) for test, own in grouped(left, lambda one: one.test).items()}
        if len(by_test) <= _REPEATS or _size(left) < 1:
            return False
        # Each process fills a cache once.
        firsts = {test.process: test for test in sorted(by_test, key=lambda test: -self._place[test])}
        later = [test for test in tests if firsts.get(test.process) is not test]
        if len(by_test) - len(firsts) < _REPEATS:
            return False
        most = max(Counter(test.process for test in by_test).values())
        if most <= _REPEATS and self._reader.is_remembered(max(left, key=lambda one: one.amount)):
            return False  # each may have the same few entries
        sums = np.cumsum([0, *(by_test.get(test, 0) for test in later)])
        edges = np.unique(np.linspace(0, len(later), _ROUNDS + 1).round().astype(int))
        rises = self._rises(left, sums[edges], edges, least_of(left[0].resource))
        # What a buffer holds that keeps only the latest also came one after another.
        return rises and not self._only_the_latest(left) and not self._replaces(left, tests)

    def _rises(self, left: list[Left], levels: np.ndarray, positions: np.ndarray, least: float) -> bool:
        """All of these levels are after warm-up, so one is put before them for that."""
        floors = np.append(levels[0], levels).astype(float)
        variances = floors * variance_of(self._recording, left) / total(left)
        positions = np.append(2 * positions[0] - positions[1], positions).astype(float)
        rise = growth.find_rise(growth.Series(floors, variances, positions), least)
        return rise is not None and rise.certain

    def _only_the_latest(self, left: list[Left]) -> bool:
        """Whether earlier cases of the same test allocated at the same stacks, and none of that is there."""
        family = self._families[max(left, key=lambda one: one.amount).test.family]
        keeping = {one.test for one in left}
        first = next(at for at, test in enumerate(family) if test in keeping)
        churn = self._recording.churn
        made = churn["bytes"][(churn.account == left[0].account) & churn["stack"].isin({one.stack for one in left})]
        return bool(first >= _EARLY * len(family) and made.sum() * (1 - _EARLY) >= total(left))

    def _replaces(self, left: list[Left], tests: list[Test]) -> bool:
        """Whether the tests just before these left as much at the same lines, which went as this came."""
        recording, levels, first = self._recording, self._levels, self._place[tests[0]]
        earlier = set(self._tests[max(first - 2 * len(tests), 0) : first])
        labels = (pair for suite in self._suites.values() for pair in suite.by_label.items())
        seen = {label: levels.seen_after(test.end) for label, test in labels if test in earlier}
        rows = levels.rows_of(seen)
        sites = recording.stacks.site.to_numpy()[rows["stack"].to_numpy()]
        rows = rows[(rows.account == left[0].account) & np.isin(sites, [one.line[1] for one in left])]
        times = levels.times[rows.snapshot.to_numpy()]
        is_late = (
            (times > rows.label.map(seen)) & (times > tests[0].start) & (times <= levels.seen_after(tests[-1].end))
        )
        return bool(-2 * rows[amount_column(left[0].resource)][is_late].sum() > total(left))

    def _built_up(self, left: list[Left]) -> list[Left]:
        """Of what one test left for one cause, the part that came piece by piece."""
        left = [one for one in left if not self._reader.is_made_once(one)]
        if not left or self._took_its_time(left):
            return left
        stacks = grouped((one for one in left if self._reader.is_looped(one)), lambda one: one.line).values()
        return [one for own in stacks if sum(one.blocks for one in own) >= _REPEATS for one in own if self._is_own(one)]

    def _is_own(self, left: Left) -> bool:
        """A pool starts all its threads or processes at its first use, or one for each of its first tasks."""
        if left.resource not in ("thread", "process"):
            return True
        code = self._code.read(left.stack)
        is_pythons = left.resource == "process" or "/threading.py " in code.text
        return is_pythons and not any(
            pool in code.text for pool in ("/concurrent/futures/", "/multiprocessing/pool.py")
        )

    def _took_its_time(self, left: list[Left]) -> bool:
        """Whether it rose steadily through many snapshots, for a while or through steps of work."""
        levels, times = self._levels.of(left), self._levels.times
        rises = np.flatnonzero(np.diff(levels, prepend=0) > 0)
        if len(rises) < _REPEATS:
            return False
        when = times[rises]
        done = np.searchsorted(self._work.get(left[0].test.process, []), when + ROUNDING)
        if done[-1] - done[0] >= _REPEATS - 1:
            when = done  # which no busy machine stretches
        elif when[-1] - when[0] < _SECONDS:
            return False
        moments = np.linspace(when[0], when[-1], min(len(rises), _ROUNDS + 1))
        return self._rises(left, np.interp(moments, when, levels[rises]), moments, 1)


def _moments_of_work(recording: Recording) -> dict[int, list[float]]:
    """By process, when it ended a step or a request, or began an epoch or a pass."""
    moments = defaultdict(set)
    for fact in (*recording.facts_of("count"), *recording.facts_of("epoch"), *recording.facts_of("pass_start")):
        if "snapshot" in fact:
            moments[fact["process"]].add(fact["time"])
    return {process: sorted(times) for process, times in moments.items()}
