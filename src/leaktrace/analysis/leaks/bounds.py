"""Where the growth of a bounded holder, such as a replay buffer that is still filling, will stop."""

from __future__ import annotations

from dataclasses import replace

from leaktrace.analysis.leaks.holders.growing import NEARLY_ALL
from leaktrace.analysis.leaks.rounds import Rounds
from leaktrace.analysis.results import Bound, Finding

_LAST_PART = 1 / 6  # of the rise. Growth that went on for longer after the holder was full has another cause.


def with_bound(finding: Finding, rounds: Rounds) -> Finding:
    """Adds where the growth will stop, and whether that fits. `finding` must have its forecast already."""
    holder, end = finding.holder, float(rounds.edges[-1])
    if holder is None or holder.full_at is None or not holder.capacity or not holder.items_per_second:
        return finding
    if (holder.share or 0) < NEARLY_ALL or holder.full_at < end - _LAST_PART * (
        end - rounds.edges[finding.first_round]
    ):
        return replace(finding, holder=replace(holder, capacity=None, full_at=None))
    seconds = max(holder.full_at - end, 0.0)
    amount = finding.growth / rounds.unit_seconds / holder.items_per_second * holder.capacity * len(finding.processes)
    fits = finding.forecast is None or seconds < finding.forecast.seconds
    advice = (
        f"{holder.path} has room for {holder.capacity:,} items, more than fit. Lower that bound, or store less in each."
    )
    return replace(
        finding, bound=Bound(amount, seconds, fits, rounds.work_in(seconds)), advice=None if fits else advice
    )
