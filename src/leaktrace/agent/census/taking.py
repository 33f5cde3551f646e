"""One census: walk, name what has grown, and weigh it."""

from __future__ import annotations

import sys
from itertools import count
from time import thread_time

from .. import native
from ..places import type_name
from . import evidence, exit_handlers, growers, modules, roots, tensors
from .paths import path_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

LONGEST_SECONDS = 0.04  # no further find is looked at after this
MOST_ROUTES = 4000
FEWEST_ITEMS = 8  # the newest are often a variable's too, and then show nothing
SHORTEST_CHAIN = 12
IMPORTING = 20  # modules since the last census

# By route, or by path.
_elements: dict[int, int] = {}
_chains_seen: dict[int, int] = {}
_restarted_chains: set[int] = set()
_lengths: dict[str, int] = {}
_module_counts: dict[str, int] = {}
_turns = count()


def take_near() -> None:
    """Looks at what the job's own variables lead to."""
    if _is_importing("near"):
        return
    deadline = thread_time() + LONGEST_SECONDS
    for memory in (_elements, _restarted_chains, _lengths):
        if len(memory) > MOST_ROUTES:
            memory.clear()
    found = roots.find()
    chains_before = dict(_chains_seen)
    _chains_seen.clear()
    try:
        for size, route, chain in _finds(native.walk(False, found.namespaces, found.routes, tensors.types()), deadline):
            function = found.functions.get(id(chain[0]))
            if size:
                _consider_container(chain, function, size)
            else:
                _consider_tensor(chain, function, route)
        _consider_exit_handlers()
        # A sum that starts again in each epoch is no leak, however long its graph gets in between.
        _restarted_chains.update(route for route, nodes in chains_before.items() if _chains_seen.get(route, 0) < nodes)
    finally:
        native.end_walk()


def take_wide() -> None:
    """Looks at the libraries, but for the largest, for registries such as pyplot's figures."""
    if not _is_importing("wide"):
        _walk_packages(modules.packages(large=False))


def take_large() -> None:
    """Looks at one of the largest libraries, each of which costs as much as all the rest."""
    if not _is_importing("large"):
        packages = modules.packages(large=True)
        if packages:
            _walk_packages([packages[next(_turns) % len(packages)]])


def _walk_packages(packages: list[list[str]]) -> None:
    deadline = thread_time() + LONGEST_SECONDS
    try:
        for size, _, chain in _finds(native.walk(True, sys.modules, packages, tensors.types()), deadline):
            modules.note_growth_in(chain[0].get("__name__"))
            _consider_container(chain, None, size)
    finally:
        native.end_walk()


def _is_importing(walk: str) -> bool:
    """Everything grows during imports, and the time is better spent later."""
    modules.refresh()
    before, _module_counts[walk] = _module_counts.get(walk, 0), len(sys.modules)
    return len(sys.modules) - before > IMPORTING


def _finds(flat: list[Any], deadline: float) -> Iterator[tuple[int, int, list[Any]]]:
    start = 0
    while start < len(flat) and thread_time() < deadline:
        size, route, links = flat[start : start + 3]
        start += 3 + links
        yield size, route, flat[start - links : start][::-1]


def _consider_container(chain: list[Any], function: CodeType | None, size: int) -> None:
    path = path_of(chain, function)
    if path is None:
        return
    name = path, function.co_name if function else ""
    holder = chain[-1]
    length = native.length(holder)
    nested = _lengths.get(path) == length and size > length
    _lengths[path] = length

    def gather(new: int) -> tuple[int, dict[str, object]]:
        return evidence.gather(holder, max(new, FEWEST_ITEMS), nested)

    kind = "lru_cache" if path.endswith("(lru_cache)") else type_name(holder)
    if nested:
        growers.observe(name, kind, "inner items", size - length, gather)
    else:
        growers.observe(name, kind, "items" if evidence.has_items(holder) else "elements", length, gather)


def _consider_tensor(chain: list[Any], function: CodeType | None, route: int) -> None:
    tensor = chain[-1]
    elements = tensors.ask(tensor, lambda framework, one: framework.elements(one))
    nodes = tensors.ask(tensor, lambda framework, one: framework.chain_length(one))
    larger = elements > _elements.get(route, elements)
    _elements[route] = elements
    if nodes >= SHORTEST_CHAIN:
        _chains_seen[route] = nodes
    path = path_of(chain, function) if larger or nodes >= SHORTEST_CHAIN else None
    if path is None:
        return
    name = path, function.co_name if function else ""
    if larger:
        growers.observe(
            name, "Tensor", "elements", elements, lambda _: (elements, evidence.gather(tensor, 1, False)[1])
        )
    if nodes >= SHORTEST_CHAIN:
        endless = nodes >= tensors.LONGEST_CHAIN and route not in _restarted_chains
        growers.observe(name, "Tensor", "nodes", nodes, lambda _: (1, {"graphs": 1}), beyond=endless)


def _consider_exit_handlers() -> None:
    def gather(new: int) -> tuple[int, dict[str, object]]:
        return evidence.gather(exit_handlers.newest(), max(new, FEWEST_ITEMS), False)

    growers.observe(("atexit", ""), "atexit", "items", exit_handlers.count(), gather)
