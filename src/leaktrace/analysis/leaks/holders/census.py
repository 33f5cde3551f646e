"""Chooses a site's holder from the `holder` facts of release 0.1.0, whose agent looked for containers that grow.

Innocent containers grow too, so growing at the same time proves nothing. A holder's items must account for much of
the site's growth. Where their memory cannot be seen from Python, the site must be of the kind that they would hold,
and no other holder may fit.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from leaktrace.analysis.leaks.holders.growing import LEAST_SHARE, NEARLY_ALL, SMALL_TENSOR_BYTES, Growing, is_common
from leaktrace.analysis.results import Holder
from leaktrace.frameworks import any_of
from leaktrace.trace import events
from leaktrace.trace.recording import Recording

COUNT_TOLERANCE = 1.5  # times, either way, that the files a holder gains may differ from the site's descriptors

_KEYS = {"process", "path", "type", "counts", "items", "gained", "seconds", "examined"}


@dataclass
class _Candidate:
    """One path's growth during a rise, summed over processes. Each figure is per second."""

    path: str
    type: str
    items: float = 0.0
    counts_items: bool = True
    bytes: dict[tuple[str, int], float] = field(default_factory=lambda: defaultdict(float))  # by resource and stack
    counts: dict[tuple[str, int], float] = field(default_factory=lambda: defaultdict(float))
    files: float = 0.0
    tensors: float = 0.0
    holds_graph: bool = False
    emptied: bool = False
    libraries: set[str] = field(default_factory=set)

    def holder(self) -> Holder:
        return Holder(self.path, self.type, self.items if self.counts_items else None, self.holds_graph)


class Censuses:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._facts: dict[int, dict[tuple[str, str], list[events.Holder]]] = defaultdict(lambda: defaultdict(list))
        for fact in recording.facts_of("holder"):
            if fact.keys() >= _KEYS:
                self._facts[fact["process"]][fact["path"], fact["counts"]].append(fact)

    def find(self, site: Growing) -> Holder | None:
        resource, stacks, growth = site.resource, site.stacks, site.rate
        candidates = self._candidates(site.processes, site.start, site.end)
        if not candidates or resource in ("thread", "process"):
            return None
        seen = [(self._seen_in(candidate, resource, stacks) / growth, candidate) for candidate in candidates]
        best = max(share for share, _ in seen)
        if best >= LEAST_SHARE:
            return _narrowest([candidate for share, candidate in seen if share >= NEARLY_ALL * best]).holder()
        fitting = [candidate for share, candidate in seen if share + _inferred_in(candidate, site) >= LEAST_SHARE]
        # Containers that are seen to share the site between them leave no room for a guess.
        if not fitting or sum(share for share, other in seen if other not in fitting) >= LEAST_SHARE:
            return None
        narrowest = _narrowest(fitting)
        return narrowest.holder() if all(narrowest.path.startswith(other.path) for other in fitting) else None

    def _candidates(self, processes: Collection[int], start: float, end: float) -> list[_Candidate]:
        candidates: dict[tuple[str, str], _Candidate] = {}
        for process in processes:
            for key, facts in self._facts.get(process, {}).items():
                during = [fact for fact in facts if fact["time"] > start and fact["time"] - fact["seconds"] < end]
                # A cache that filled early and then stood still is not what rises.
                if during and during[-1]["time"] >= start + (end - start) / 3:
                    _add(candidates.setdefault(key, _Candidate(key[0], facts[-1]["type"])), during, start)
        return list(candidates.values())

    def _seen_in(self, candidate: _Candidate, resource: str, stacks: Mapping[int, float]) -> float:
        """The growth that the candidate's items were found to hold."""
        if resource != "fd":
            return sum(rate for (held, stack), rate in candidate.bytes.items() if held == resource and stack in stacks)
        # PyTorch keeps a descriptor for each segment, which the same line receives and maps.
        site_of = self._recording.stacks.site.to_numpy()
        sites = {site_of[stack] for stack in stacks}
        return sum(
            rate
            for (held, stack), rate in candidate.counts.items()
            if (stack in stacks if held == "fd" else site_of[stack] in sites and self._passes_descriptors(stack))
        )

    def _passes_descriptors(self, stack: int) -> bool:
        return any(any_of("receiving_functions").search(name or "") for name in self._functions(stack))

    def _functions(self, stack: int) -> list[str]:
        return list(self._recording.frames.function.to_numpy()[self._recording.frames_of(stack, origins=False)])


def _inferred_in(candidate: _Candidate, site: Growing) -> float:
    """The share of the growth that the candidate's items would hold out of sight."""
    if site.resource == "shm" or candidate.emptied:
        return 0.0
    if site.resource == "fd" and candidate.files and not candidate.counts:
        return float(1 / COUNT_TOLERANCE <= candidate.files / site.rate <= COUNT_TOLERANCE)
    libraries = {library for library in candidate.libraries if not is_common(library)}
    inferred = site.share_in_libraries(lambda path: os.path.basename(path) in libraries) if libraries else 0.0
    if site.resource != "fd" and candidate.holds_graph:
        inferred += site.share_in_operators()
    elif site.resource == "heap" and site.rate <= candidate.tensors * SMALL_TENSOR_BYTES:
        inferred += site.share_in_operators(small_blocks=True)
    return inferred


def _add(candidate: _Candidate, facts: list[events.Holder], start: float) -> None:
    """Adds one process's figures: what the examined items held on average, times the items gained per second."""
    # A container that was first seen during the imports stood still until the rise began.
    seconds = sum(min(fact["seconds"], fact["time"] - start) for fact in facts)
    rate = sum(fact["gained"] for fact in facts) / max(seconds, 1e-6)
    # A list that is filled afresh in each epoch gains items as fast as a true holder, but has few to show for it.
    rate = min(rate, facts[-1]["items"] / (facts[-1]["time"] - start))
    candidate.emptied |= facts[-1].get("emptied", False)
    each = rate / max(sum(fact["examined"] for fact in facts), 1)
    candidate.items += rate
    candidate.counts_items = facts[0]["counts"] in ("items", "inner items")
    for fact in facts:
        for block in fact.get("blocks") or ():
            candidate.bytes[block["resource"], block["stack"]] += block["bytes"] * each
        for segments in fact.get("segments") or ():
            candidate.bytes["shm", segments["stack"]] += segments["bytes"] * each
            candidate.counts["shm", segments["stack"]] += segments["count"] * each
        for opened in fact.get("opened") or ():
            candidate.counts["fd", opened["stack"]] += opened["count"] * each
        candidate.files += fact.get("files", 0) * each
        candidate.tensors += fact.get("tensors", 0) * each
        candidate.holds_graph |= bool(fact.get("graphs"))
        candidate.libraries.update(fact.get("libraries", ()))


def _narrowest(candidates: list[_Candidate]) -> _Candidate:
    """Of holders that hold the same memory: `log['images']` before `log`, and then the shortest path."""
    paths = [candidate.path for candidate in candidates]
    inner = [one for one in candidates if not any(path.startswith(f"{one.path}[") for path in paths)]
    return min(inner, key=lambda candidate: (len(candidate.path), candidate.path))
