"""What a holder's items keep alive, in terms that the analysis can match with a finding."""

from __future__ import annotations

import os
import sys
from _collections import deque

from .. import native
from ..places import class_attribute
from . import tensors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_STACKS = 60
MOST_LIBRARIES = 12
_RESOURCES = ("heap", "pinned", "device")
_GC_HEADER = sys.getsizeof([]) - [].__sizeof__()
_E = 2.718281828459045
_HEAP_TYPE = 1 << 9
_libraries: dict[tuple[object, object], str | None] = {}


def gather(holder: object, wanted: int, nested: bool) -> tuple[int, dict[str, object]]:
    """How many of the newest items were examined, and what they showed."""
    results: tuple[list[Any], ...] = ([], [], [], [], [])
    examined = native.weigh(holder, wanted, nested, _GC_HEADER, tensors.types(), results)
    blocks, held, addresses, descriptors, types = results
    for address in {tensors.ask(tensor, lambda framework, one: framework.address(one)) for tensor in held} - {0}:
        known = len(blocks)
        native.find_block(address, blocks)
        if len(blocks) == known:
            addresses.append(address)  # it may be shared memory, which the collector keeps track of
    evidence = {
        "blocks": _by_stack(blocks),
        "addresses": addresses,
        "descriptors": descriptors,
        "files": len(descriptors),
        "tensors": len(held),
        "graphs": sum(tensors.ask(tensor, lambda framework, one: framework.node(one) is not None) for tensor in held),
        "libraries": sorted(set(filter(None, map(_library_of, types))))[:MOST_LIBRARIES],
    }
    return examined, {key: value for key, value in evidence.items() if value}


def has_items(holder: object) -> bool:
    """Whether its length counts objects, and not numbers or characters."""
    return issubclass(type(holder), (dict, list, tuple, set, frozenset, deque))


def _by_stack(blocks: list[int]) -> list[dict[str, object]]:
    weights: dict[tuple[int, int], float] = {}
    for stack, resource, size, interval in zip(*[iter(blocks)] * 4):
        weight = size / (1 - _E ** (-size / interval)) if interval and size else size
        weights[stack, resource] = weights.get((stack, resource), 0) + weight
    heaviest = sorted(weights.items(), key=lambda entry: -entry[1])[:MOST_STACKS]
    return [
        {"stack": f"{stack:016x}", "resource": _RESOURCES[resource], "bytes": int(weight)}
        for (stack, resource), weight in heaviest
    ]


def _library_of(kind: type) -> str | None:
    """The extension module that defines a type. Its instances may hold memory that cannot be seen from outside."""
    key = class_attribute(kind, "__module__"), class_attribute(kind, "__name__")
    if type(key[0]) is not str:
        return None
    if key not in _libraries and len(_libraries) < 2000:
        files = [_file_of(base) for base in class_attribute(kind, "__mro__") or ()]
        names = [os.path.basename(file) for file in files if type(file) is str and file.endswith(".so")]
        _libraries[key] = names[0] if names else None
    return _libraries.get(key)


def _file_of(kind: type) -> object:
    if not class_attribute(kind, "__flags__") & _HEAP_TYPE:
        return None if kind is object else native.library_of(kind).decode(errors="replace")
    name = class_attribute(kind, "__module__")
    return native.attributes(sys.modules.get(name)).get("__file__") if type(name) is str else None
