"""Chooses a site's holder from the agent's `search` facts: where the paths to its blocks meet, and the growth is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property

from leaktrace.analysis.leaks.holders.describing import Chosen, describe
from leaktrace.analysis.leaks.holders.growing import FEWEST_BLOCKS, LEAST_SHARE, NEARLY_ALL, Growing
from leaktrace.analysis.leaks.holders.tree import TOP, Tree
from leaktrace.analysis.leaks.holders.unseen import Unseen
from leaktrace.analysis.results import NATIVE, Holder
from leaktrace.frameworks import package_of
from leaktrace.trace import events
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import COUNTED_RESOURCES

_MOST_PROCESSES = 4  # of a site; the rest run the same code
_EARLIEST = 0.1  # of the rise; before that, what comes and goes outweighs it
_LESSER_SHARE = 0.2  # of the growth, for one of several holders
_MOST_GAIN = 3  # times the growth. A branch that seems to gain more was only missed by the earlier search.


class Searches:
    def __init__(self, recording: Recording) -> None:
        self._facts: dict[int, list[events.Search]] = defaultdict(list)
        self._trees: dict[int, list[Tree]] = {}
        for fact in recording.facts_of("search"):
            if fact.get("purpose") not in ("peak", "tests"):
                self._facts[fact["process"]].append(fact)

    def find(self, site: Growing) -> Holder | None:
        searched = sorted(self._facts.keys() & site.processes.keys(), key=site.processes.__getitem__, reverse=True)
        chosen = [process for process in searched[:_MOST_PROCESSES] if site.processes[process] > 0]
        return next(filter(None, self._attempts(site, chosen)), None)

    def _attempts(self, site: Growing, processes: list[int]) -> Iterator[Holder | None]:
        """The surest first."""
        own = {stack for stack, rate in site.stacks.items() if rate > 0}
        choices = [_Choice(site, own, one, self._trees_of(one)) for one in processes]
        yield from (choice.seen() for choice in choices)
        if choices and site.kin != own:
            yield from (_Choice(site, site.kin, one, self._trees_of(one)).seen() for one in processes)
        yield from (choice.unseen.holder() for choice in choices)
        yield from (choice.unheld() for choice in choices)

    def _trees_of(self, process: int) -> list[Tree]:
        if process not in self._trees:
            self._trees[process] = [Tree(fact) for fact in self._facts[process]]
        return self._trees[process]


@dataclass
class _Look:
    """What one search saw of a site."""

    tree: Tree
    amounts: list[float]  # of each branch
    blocks: list[float]
    live: float  # all that the site had
    grown: float  # how much of that is growth, at the site's rate


class _Choice:
    """For one site in one process."""

    def __init__(self, site: Growing, stacks: Set[int], process: int, trees: list[Tree]) -> None:
        self._site, self._stacks, self._process, self._trees = site, stacks, process, trees
        self._rate, self.unseen = site.processes[process], Unseen(site, process, trees)

    def seen(self) -> Holder | None:
        """From the blocks themselves."""
        return self._seen if self._seen and self._seen.kind != NATIVE else None

    def unheld(self) -> Holder | None:
        """A search that finished found no path to the blocks, nor anything that might keep them out of sight."""
        look = next((one for one in self._telling if one.tree.fact["reach"] == "everything"), None)
        if look is None or self._site.resource not in ("heap", "pinned", "device"):
            return None
        if self.unseen.may_hide_it(look.tree):
            return None
        if self._seen:
            return self._seen
        share = min(look.live - look.amounts[TOP], look.grown) / look.grown
        # Python's own objects have parts that no search knows.
        is_a_librarys = self._site.share_in_libraries(lambda path: package_of(path) is not None) >= NEARLY_ALL
        if share < NEARLY_ALL or not is_a_librarys or look.amounts[TOP] > LEAST_SHARE * look.grown:
            return None
        return Holder("", "", kind=NATIVE, share=share)

    @cached_property
    def _seen(self) -> Holder | None:
        ways = (self._by_level, self._by_difference)
        return next(filter(None, (way(late) for late in self._telling for way in ways)), None)

    @cached_property
    def _looks(self) -> list[_Look]:
        site, looks = self._site, []
        measure = (lambda row: row["count"]) if site.resource in COUNTED_RESOURCES else (lambda row: row["bytes"])
        for tree in self._trees:
            held, sought = (
                [row for row in rows if row["resource"] == site.resource and row["stack"] in self._stacks]
                for rows in (tree.fact["held"], tree.fact["sought"])
            )
            amounts = tree.sums((row["branch"], measure(row)) for row in held)
            blocks = tree.sums((row["branch"], row["count"]) for row in held)
            grown = self._rate * (min(tree.time, site.end) - site.start)
            if live := sum(map(measure, sought)) or amounts[TOP]:
                looks.append(_Look(tree, amounts, blocks, live, grown))
        return looks

    @cached_property
    def _telling(self) -> list[_Look]:
        """The searches that came when the site had much, the latest first. One after the rise may see its teardown."""
        least = _EARLIEST * self._rate * (self._site.end - self._site.start)
        looks = [one for one in self._looks if one.grown > least and one.live >= LEAST_SHARE * one.grown]
        most = max((one.live for one in looks), default=0)
        telling = [one for one in reversed(looks) if one.live >= LEAST_SHARE * most and not self._saw_temporaries(one)]
        return sorted(telling, key=lambda one: one.tree.time > self._site.end)

    def _saw_temporaries(self, look: _Look) -> bool:
        """Whether a later search, which finished, could reach less than half as much, though the site had more."""
        later = (
            one for one in self._looks if one.tree.time > look.tree.time and one.tree.fact["reach"] == "everything"
        )
        return any(one.live > look.live and one.amounts[TOP] < look.amounts[TOP] / 2 for one in later)

    def _by_level(self, late: _Look) -> Holder | None:
        """All that the site had before it rose may be in any one branch, and is taken off each."""
        before = max(late.live - late.grown, 0)
        if before > late.grown:
            return None
        return self._holder_of_gains(late, [amount - before for amount in late.amounts], min(late.grown, late.live))

    def _by_difference(self, late: _Look) -> Holder | None:
        """From the first search. What comes and goes differs too, so only the largest gain is believed."""
        early = self._looks[0]
        growth = late.grown - max(early.grown, 0)
        if growth < LEAST_SHARE * late.grown:
            return None
        gains = late.tree.gains_since(early.tree, early.amounts, late.amounts, new_counts=True)
        holder = self._holder_of_gains(late, [gain * (gain <= _MOST_GAIN * growth) for gain in gains], growth)
        return holder and replace(holder, beside=())

    def _holder_of_gains(self, late: _Look, gains: list[float], growth: float) -> Holder | None:
        holders = list(self._each_holder(late, gains, growth))
        shares = [holder.share or 0 for holder in holders]
        if not holders or (shares[0] < LEAST_SHARE and sum(shares) < NEARLY_ALL):
            return None
        return replace(holders[0], beside=tuple(one for one in holders[1:] if one.kind != NATIVE))

    def _each_holder(self, late: _Look, gains: list[float], growth: float) -> Iterator[Holder]:
        """The largest first."""

        def fits(branch: int) -> bool:
            earlier = self._earlier(late, branch)
            rose = earlier is not None and 0 < earlier[0].amounts[earlier[1]] < late.amounts[branch]
            return gains[branch] >= _LESSER_SHARE * growth and (late.blocks[branch] >= FEWEST_BLOCKS or rose)

        tree, left = late.tree, 1.0
        while left >= _LESSER_SHARE and (branch := tree.meeting_point(gains, late.amounts, fits)) != TOP:
            share = min(gains[branch] / growth, left)
            chosen = Chosen(tree, branch, late.amounts, share, self._items(late, branch))
            holder = describe(chosen, self._site, self._process)
            if holder is None:
                return
            yield holder
            gains, left = tree.without(branch, gains), left - share

    def _earlier(self, late: _Look, branch: int) -> tuple[_Look, int] | None:
        """The first search before it that has the same branch."""
        key = late.tree.keys[branch]
        earlier = (one for one in self._looks if one.tree.time < late.tree.time and key in one.tree.by_key)
        return next(((one, one.tree.by_key[key]) for one in earlier), None)

    def _items(self, late: _Look, branch: int) -> float:
        """How many the holder gains each second."""
        length, amount = late.tree.references[branch].length, late.amounts[TOP]
        is_exact, seconds = late.blocks[branch] >= length / 2, late.tree.time - self._site.start
        if earlier := self._earlier(late, branch):
            look, same = earlier
            length, amount = length - look.tree.references[same].length, amount - look.amounts[TOP]
            seconds = min(late.tree.time, self._site.end) - max(look.tree.time, self._site.start)
        # Items that come in bursts are counted better by their bytes than by the clock.
        if is_exact and amount > 0:
            return length * self._rate / amount
        return length / seconds if seconds > 0 else 0
