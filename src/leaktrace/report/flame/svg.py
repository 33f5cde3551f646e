"""A flame graph as a picture with no script in it, for a bug report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rich.cells import cell_len, set_cell_size

from leaktrace.report.flame.profile import Profile
from leaktrace.report.flame.tree import NOTE, Box
from leaktrace.report.html.render import render
from leaktrace.report.words import units

WIDTH, ROW, CHARACTER, NARROWEST = 1200, 18, 6.7, 0.5  # pixels


@dataclass
class _Node:
    box: Box
    amount: int = 0
    children: dict[Box, _Node] = field(default_factory=dict)


def svg(profile: Profile) -> str:
    boxes = list(_place(_gather(profile), profile))
    height = max(box["y"] for box in boxes) + ROW
    return render("flame.svg", title=profile.title, boxes=boxes, width=WIDTH, height=height, row=ROW)


def _gather(profile: Profile) -> _Node:
    root = _Node(Box(NOTE, "all"), profile.total)
    for path, amount in profile.samples:
        node = root
        for box in path:
            node = node.children.setdefault(box, _Node(box))
            node.amount += amount
    return root


def _place(root: _Node, profile: Profile) -> Iterator[dict[str, Any]]:
    scale = WIDTH / root.amount
    waiting = [(root, 0.0, 0)]
    while waiting:
        node, x, y = waiting.pop()
        label, width = node.box.label(profile.folder), node.amount * scale
        share = f"{units.amount(node.amount, profile.resource)}, {node.amount / root.amount:.1%}"
        tip = "\n".join(filter(None, (label, node.box.source, share)))
        yield {"x": x, "y": y, "width": width, "kind": node.box.kind, "tip": tip, "label": _fit(label, width)}
        for child in sorted(node.children.values(), key=lambda child: -child.amount):
            if child.amount * scale >= NARROWEST:
                waiting.append((child, x, y + ROW))
            x += child.amount * scale


def _fit(label: str, width: float) -> str:
    room = int((width - 6) / CHARACTER)
    if cell_len(label) <= room:
        return label
    return set_cell_size(label, room - 1) + "…" if room > 3 else ""
