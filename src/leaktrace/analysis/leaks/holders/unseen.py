"""Holders of memory that cannot be seen from Python, from the objects that would keep it out of sight."""

from __future__ import annotations

import bisect
import os
from collections.abc import Callable
from functools import cached_property

from leaktrace.analysis.leaks.holders.describing import Chosen, describe
from leaktrace.analysis.leaks.holders.growing import LEAST_SHARE, NEARLY_ALL, SMALL_TENSOR_BYTES, Growing, is_common
from leaktrace.analysis.leaks.holders.tree import TOP, Tree
from leaktrace.analysis.results import Holder
from leaktrace.frameworks import framework_of, package_of

_LEAST_RISE = {"nodes": 16, "objects": 4, "tensors": 4}  # in number, by the kind of `unseen`


class Unseen:
    """For one site in one process."""

    def __init__(self, site: Growing, process: int, trees: list[Tree]) -> None:
        self._site, self._process, self._trees = site, process, trees

    def holder(self) -> Holder | None:
        """The one place at which such objects became ever more."""
        found = (self._holder_of(of, test) for of, test in self._hiding_places)
        return next(filter(None, found), None)

    def may_hide_it(self, tree: Tree) -> bool:
        return any(tree.unseen(of, test)[TOP] >= _LEAST_RISE[of] for of, test in self._hiding_places)

    @cached_property
    def _during(self) -> list[Tree]:
        """The searches of the rise, with the one before it, and the last ones of the process if they follow it."""
        times = [tree.time for tree in self._trees]
        first = max(bisect.bisect(times, self._site.start) - 1, 0)
        after = bisect.bisect(times, self._site.end)
        return self._trees[first : after if after < len(times) - 2 else None]

    @cached_property
    def _hiding_places(self) -> list[tuple[str, Callable[[str], bool]]]:
        """The kinds of `unseen` that could keep what this site allocates."""
        site = self._site
        places: list[tuple[str, Callable[[str], bool]]] = []
        if site.resource not in ("heap", "pinned", "device", "mmap", "fd"):
            return places
        in_operators = site.resource != "fd" and site.share_in_operators() >= LEAST_SHARE
        if in_operators:
            places.append(("nodes", lambda library: True))
        libraries = {row.get("library") or "" for tree in self._trees for row in tree.fact["unseen"]}
        fitting = {one for one in libraries if one and site.share_in_libraries(_is_beside(one)) >= LEAST_SHARE}
        if fitting:
            places.append(("objects", fitting.__contains__))
        if in_operators and site.resource == "heap" and site.share_in_operators(small_blocks=True) >= LEAST_SHARE:
            places.append(("tensors", lambda library: True))
        return places

    def _holder_of(self, of: str, test: Callable[[str], bool]) -> Holder | None:
        counted = [(tree, counts) for tree in self._during if (counts := tree.unseen(of, test))[TOP]]
        risen = [pair for pair in reversed(counted) if pair[0].time > self._site.start]
        if not risen:
            return None
        late, amounts = max(risen, key=lambda pair: pair[1][TOP])
        # A count that was cut short is a lower bound.
        whole = [pair for pair in counted if of != "nodes" or pair[0].fact["graphs"] == "counted"]
        for early, before in (pair for pair in whole if pair[0].time < late.time):
            gains = late.gains_since(early, before, amounts, new_counts=False)
            least = max(NEARLY_ALL * sum(max(gains[root], 0) for root in late.children[TOP]), _LEAST_RISE[of])
            branch = late.meeting_point(gains, amounts, lambda one: gains[one] >= least)  # noqa: B023
            if branch == TOP:
                continue
            rate = self._site.processes[self._process]
            key, seconds = late.keys[branch], late.time - early.time
            series = [counts[tree.by_key[key]] for tree, counts in whole if key in tree.by_key]
            too_few = of == "tensors" and gains[branch] / seconds * SMALL_TENSOR_BYTES < rate
            if series != sorted(series) or too_few:
                return None
            gained = late.references[branch].length - early.references[early.by_key[key]].length
            # A search from before the holder had anything leads only to its module, and a later one may do better.
            if holder := describe(Chosen(late, branch, amounts, None, gained / seconds), self._site, self._process):
                return holder
        return None


def _is_beside(library: str) -> Callable[[str], bool]:
    """Tests whether another library is this one, or of its package."""
    package = package_of(library)
    framework = framework_of(package)
    if is_common(os.path.basename(library)) or (framework and framework.core_libraries):  # its arrays are seen into
        return lambda other: False
    return lambda other: other == library or (package is not None and package_of(other) == package)
