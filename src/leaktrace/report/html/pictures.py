"""The small pictures on a card: the way to a holder, and how an amount divides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from leaktrace.analysis.results import OTHER, USES, Finding, Holder, Peak, Reconciliation
from leaktrace.analysis.weights import SLIGHT
from leaktrace.report.words import units
from leaktrace.report.words.finding import rank_name
from leaktrace.report.words.text import short_path, shorten, visible

MOST_RANKS = 16
_LONGEST_WAY = 12  # references

_PARTS = {
    "heap": "live blocks from malloc, and Python objects",
    "mmap": "anonymous mappings",
    "shm": "segments, each counted once",
    "pinned": "host memory locked for a device",
    "fragmentation": "the allocator holds it, and nobody uses it",
    "copy-on-write": "pages that forked workers have copied",
    "untouched": "allocated but never written, so not resident",
    "unexplained": "what the parts above do not account for",
}


@dataclass(frozen=True)
class Link:
    """One box on the way from a root to the memory."""

    name: str
    detail: str = ""
    is_holder: bool = False


@dataclass(frozen=True)
class Bar:
    """`left` and `width` are in percent of the room."""

    name: str
    amount: str
    width: float
    left: float = 0.0
    meaning: str = ""
    colour: int | str = 0


def holder_way(holder: Holder | None, folder: str) -> list[Link]:
    """A long way keeps its ends and the holder."""
    if holder is None:
        return []
    references, links = holder.shown, list[Link]()
    for place, one in enumerate(references):
        is_holder = bool(holder.path) and place == holder.position
        if not is_holder and _LONGEST_WAY // 2 <= place < len(references) - _LONGEST_WAY // 2:
            links += [] if links[-1] == Link("...") else [Link("...")]
            continue
        details = [
            "" if one.edge == "unnamed" else one.type or "",
            units.plural(one.length, "item") if one.length and is_holder else "",
            f"in {short_path(one.file, folder)}" if one.file else "",
        ]
        links.append(Link(_short(one.text), _short(", ".join(filter(None, details))), is_holder))
    return links if len(links) > 1 else []


def rank_bars(finding: Finding) -> list[Bar]:
    """Those that have added next to nothing share a bar, and so do the least of very many."""
    largest = sorted(finding.ranks, key=lambda pair: -pair[1])
    shown = [pair for pair in largest[:MOST_RANKS] if pair[1] >= SLIGHT * largest[0][1]]
    shown = largest if len(largest) == len(shown) + 1 else shown
    parts = [(rank_name(rank), part) for rank, part in finding.ranks if (rank, part) in shown]
    if rest := largest[len(shown) :]:
        parts.append((f"{len(rest):,} others", sum(part for _, part in rest)))
    most = max((part for _, part in parts), default=1)
    return [Bar(name, units.signed(finding.total * part, finding.resource), 100 * part / most) for name, part in parts]


def use_colour(use: str) -> int | str:
    return "rest" if use == OTHER else USES.index(use)


def use_bars(peak: Peak) -> list[Bar]:
    uses = [(use, amount) for use, amount in peak.uses if amount > 0]
    return [Bar(use, units.size(amount), 100 * amount / peak.amount, colour=use_colour(use)) for use, amount in uses]


def reconciliation_bars(split: Reconciliation) -> dict[str, Any]:
    """Bars run right or left from a common zero."""
    amounts = [0, split.resident, *(amount for _, amount in split.parts)]
    low, span = min(amounts), max(amounts) - min(amounts) or 1

    def bar(name: str, meaning: str, amount: int) -> Bar:
        left, width = 100 * (min(amount, 0) - low) / span, 100 * abs(amount) / span
        return Bar(name, units.signed(amount, "heap"), width, left, meaning)

    return {
        "period": units.period(split.start, split.end),
        "parts": [
            bar(units.resource_name(name), _PARTS.get(name, ""), amount) for name, amount in split.parts if amount
        ],
        "total": bar("resident memory", "as the kernel saw it", split.resident),
    }


def _short(text: str) -> str:
    return shorten(visible(text), 80)
