"""Chooses the holder of what a site had at a peak, which it may have taken at once and need not keep."""

from __future__ import annotations

from collections.abc import Iterable

from leaktrace.analysis.leaks.holders.describing import Chosen, describe
from leaktrace.analysis.leaks.holders.growing import LEAST_SHARE, NEARLY_ALL, Growing
from leaktrace.analysis.leaks.holders.tree import TOP, Tree
from leaktrace.analysis.results import VARIABLE, Holder
from leaktrace.frameworks import any_of
from leaktrace.trace import events

_MOST_TRIED = 3


def holder_at_peak(site: Growing, searches: Iterable[events.Search]) -> Holder | None:
    """From the searches that saw the site with the most. One of an earlier peak, or of another worker, will do."""
    stacks, rise = set(site.stacks), max(site.processes.values()) * (site.end - site.start)

    def own(rows: list[events.Held]) -> list[events.Held]:
        return [row for row in rows if row["resource"] == site.resource and row["stack"] in stacks]

    looks = [(sum(row["bytes"] for row in own(fact["sought"])), fact) for fact in searches]
    looks = sorted((one for one in looks if one[0] >= LEAST_SHARE * rise), key=lambda one: -one[0])
    for live, fact in looks[:_MOST_TRIED]:
        tree = Tree(fact)
        amounts = tree.sums((row["branch"], row["bytes"]) for row in own(fact["held"]))
        # What the site usually has may be in any one branch.
        gains = [amount - max(live - rise, 0) for amount in amounts]
        gain = min(live, rise)
        branch = tree.meeting_point(gains, amounts, lambda one: gains[one] >= NEARLY_ALL * gain)  # noqa: B023
        if branch == TOP:
            continue
        holder = describe(Chosen(tree, branch, amounts, min(gains[branch] / gain, 1), 0), site, fact["process"])
        if holder and holder.kind == VARIABLE and not _is_an_operators(holder):
            return holder
    return None


def _is_an_operators(holder: Holder) -> bool:
    """A variable of the function that is making the block, such as a layer's `input`."""
    root = holder.references[0]
    return root.edge == "frame" and bool(any_of("operator_files").search(root.file or ""))
