"""Turns the branch that was chosen into a holder."""

from __future__ import annotations

from dataclasses import dataclass

from leaktrace.analysis.leaks.holders.growing import FEWEST_BLOCKS, Growing
from leaktrace.analysis.leaks.holders.naming import name_of, within_layers
from leaktrace.analysis.leaks.holders.tree import Tree
from leaktrace.analysis.results import GARBAGE, NATIVE, Holder, Reference
from leaktrace.frameworks import FRAMEWORKS

_PARAMETERS = {name for framework in FRAMEWORKS for name in framework.parameter_types}
_CODE = ("function", "type", "module", "frame")  # the interpreter keeps these, and no extension


@dataclass(frozen=True)
class Chosen:
    tree: Tree
    branch: int
    amounts: list[float]  # of each branch
    share: float | None  # of the growth, if that was seen
    items: float  # that it gains each second


def describe(chosen: Chosen, site: Growing, process: int) -> Holder | None:
    """None where the branch is nothing that a user could act on."""
    tree, branch, items = chosen.tree, chosen.branch, chosen.items
    route, beyond = tree.route_to(branch), tree.heaviest_from(branch, chosen.amounts)
    references = tuple(tree.references[one] for one in route + beyond)
    root = references[0]
    if _only_runs(root, site.resource):
        return None
    position = len(route) - 1 if items > 0 else within_layers(references, len(route) - 1)
    name = name_of(references[: position + 1], is_one_of_several=position >= len(route))
    if root.edge == "garbage" or (root.edge == "native" and not name.text):
        return _garbage_or_native(references, chosen.share)
    if not name.text or (len(route) == 1 and root.edge != "atexit"):
        return None
    own = references[position]
    has_items = items > 0 and (own.type == "lru_cache" or any(tree.references[one].is_item for one in beyond[:1]))
    capacity = own.capacity or tree.references[tree.parents[branch]].capacity or 0  # a queue has its deque's
    is_filling = has_items and own.length < capacity
    return Holder(
        path=str(name),
        type=own.type or root.edge,
        items_per_second=items * sum(site.processes.values()) / site.processes[process] if has_items else None,
        holds_graph=tree.unseen("nodes")[branch] > 0,
        references=references,
        position=position,
        file=name.file,
        share=chosen.share,
        capacity=capacity if is_filling else None,
        full_at=tree.time + (capacity - own.length) / items if is_filling else None,
        is_chain=tree.chain_in(beyond, chosen.amounts) is not None,
        holds_models=tree.sums((at, one.type in _PARAMETERS) for at, one in enumerate(tree.references))[branch] > 0,
        holds_views=tree.unseen("views")[branch] >= FEWEST_BLOCKS,
    )


def _only_runs(root: Reference, resource: str) -> bool:
    """A library has a table of the threads and children that it started, and each thread has its own variables."""
    if root.is_users or root.edge in ("atexit", "garbage"):
        return False
    return resource in ("thread", "process") or (root.edge == "frame" and root.objects > 1)


def _garbage_or_native(references: tuple[Reference, ...], share: float | None) -> Holder | None:
    kind = GARBAGE if references[0].edge == "garbage" else NATIVE
    first = references[1].type if len(references) > 1 else None
    if kind == NATIVE and first in _CODE:
        return None
    return Holder("", first or "", kind=kind, share=share, references=references)
