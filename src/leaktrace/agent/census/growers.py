"""Remembers how large each path has been, and reports new highs."""

from __future__ import annotations

from time import monotonic

from .. import facts, visits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Name = tuple[str, str]  # a path, and the function whose variable it begins with, if any
    # From the number of new items: how many were examined, and what they showed.
    Gather = Callable[[int], tuple[int, dict[str, object]]]

MOST_KNOWN = 1000
FEWEST_TO_ALERT = 4


class Grower:
    def __init__(self, items: int) -> None:
        self.items = items
        self.time = monotonic()
        self.rises = 0
        self.emptied = False
        self.examined = 0  # since the last report: items that showed nothing count in the next one's average
        self.allowance = facts.Allowance(burst=100, seconds_each=600)


_known: dict[tuple[Name, str], Grower] = {}
_allowance = facts.Allowance(burst=1000, seconds_each=60)


def forget() -> None:
    _known.clear()


def observe(name: Name, type_name: str, counts: str, items: int, gather: Gather, beyond: bool = False) -> None:
    """`counts` says what `items` is a count of. `beyond` says that it has grown past what can be counted."""
    grower = _known.get((name, counts))
    if grower is None:
        if len(_known) >= MOST_KNOWN:
            del _known[min(_known, key=lambda key: _known[key].rises)]
        _known[name, counts] = Grower(items)
        _alert(counts, items)
        return
    grower.emptied |= items < grower.items / 2
    if (items <= grower.items and not beyond) or not grower.allowance.take():
        return
    examined, evidence = gather(items - grower.items)
    grower.examined += examined
    now = monotonic()
    if evidence and _allowance.take():
        fields = {
            "path": name[0],
            "emptied": grower.emptied,
            "type": type_name,
            "counts": counts,
            "items": items,
            "examined": grower.examined,
        }
        facts.send("holder", {**fields, "gained": items - grower.items, "seconds": now - grower.time, **evidence})
        grower.examined = 0
        _alert(counts, items)
    grower.items, grower.time = items, now
    grower.rises += 1


def _alert(counts: str, items: int) -> None:
    """A layer's `x` and a wrapper's `args` are larger at every other look. An array that grows shows in the heap."""
    if counts != "elements" and items >= FEWEST_TO_ALERT:
        visits.alert()
