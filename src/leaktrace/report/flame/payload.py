"""The data behind the interactive flame graph: every view and resource, by group of processes, in bounded space."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from leaktrace.analysis.run import Run
from leaktrace.report.flame.tree import ROOT, Box, Tree
from leaktrace.report.flame.weights import VIEWS
from leaktrace.report.process_groups import Group, group_processes
from leaktrace.report.words import units
from leaktrace.report.words.text import shorten, visible

MOST_BYTES = 2_600_000  # of a whole page, leaving a margin below 3 MB
MOST_NODES = 40_000
SINGLE_PROCESSES = 32
FEWEST_MOMENTS = 48
_BYTES_PER_CHANGE = 14  # about: a group, a node and an amount


@dataclass(frozen=True)
class Layer:
    """One choice of view and resource, with rows of process, stack and amount."""

    view: str
    resource: str
    device: str | None
    rows: pd.DataFrame


@dataclass(frozen=True)
class Changes:
    """One resource over time, with rows of moment, group, stack and amount, as `History.changes` gives them."""

    resource: str
    device: str | None
    rows: pd.DataFrame


@dataclass(frozen=True)
class Past:
    """What the graph of any moment or stretch is drawn from."""

    changes: list[Changes]
    moments: np.ndarray  # for each moment of the rows, its place among the charts' moments
    marked: np.ndarray  # the places that must stay


def flame_groups(run: Run) -> tuple[list[Group], np.ndarray]:
    return group_processes(run.recording, SINGLE_PROCESSES)


def payload(
    run: Run, layers: list[Layer], all_frames: bool = False, room: int = MOST_BYTES, past: Past | None = None
) -> dict[str, Any]:
    """If all does not fit, the narrowest boxes are merged into their parents, so no box that stays loses width."""
    groups, group_of = flame_groups(run)
    tree = Tree(run.recording, all_frames)
    cells = [_cells(layer.rows, group_of, tree) for layer in layers]
    changes = [replace(one, rows=_with_nodes(one.rows, tree)) for one in past.changes] if past else []
    widest_first = np.argsort(-_widths(tree, [*cells, *(_most_held(one.rows) for one in changes)]), kind="stable")

    def nearest(count: int) -> np.ndarray:
        return _nearest_kept(tree, np.sort(widest_first[:count]))

    # The past has half of the room at most. It gives up moments first, and then boxes.
    in_past = min(len(widest_first), MOST_NODES)
    if past:
        past = _with_fewer_moments(replace(past, changes=changes), room // 2 // _BYTES_PER_CHANGE)
        in_past = _fitting(lambda count: _past(past, nearest(count)), in_past, room // 2)[0]

    def build(count: int) -> dict[str, Any]:
        kept, new = np.sort(widest_first[:count]), nearest(count)
        coarser = min(count, in_past)
        return {
            **_nodes(tree, kept, run.folder),
            "groups": [group.name for group in groups],
            "ranks": _ranks(groups),
            "layers": _layers(layers, cells, new),
            "past": past and _past(past, new[np.sort(widest_first[:coarser])][nearest(coarser)]),
            "views": VIEWS,
            "pruned": coarser < len(widest_first),
        }

    return _fitting(build, min(len(widest_first), MOST_NODES), room)[1]


def _fitting(build: Callable[[int], dict[str, Any]], count: int, room: int) -> tuple[int, dict[str, Any]]:
    """About the largest number of boxes, up to `count`, whose data fit; and those data."""
    while (size := _size(data := build(count))) > room and count > 1:
        count = max(1, int(count * min(0.9, room / size)))
    return count, data


def _size(data: dict[str, Any]) -> int:
    text = json.dumps(data, separators=(",", ":"), ensure_ascii=False)
    # Inside a page, each of these is written as an escape of six characters.
    return len(text.encode()) + 5 * sum(map(text.count, "<>&'"))


def _cells(rows: pd.DataFrame, group_of: np.ndarray, tree: Tree) -> pd.DataFrame:
    sums = rows.amount.groupby([group_of[rows.process.to_numpy()], rows["stack"].to_numpy()]).sum()
    return _with_nodes(sums.rename_axis(["group", "stack"]).reset_index(), tree)


def _with_nodes(cells: pd.DataFrame, tree: Tree) -> pd.DataFrame:
    stacks = cells["stack"].unique().tolist()
    return cells.assign(node=cells["stack"].map(dict(zip(stacks, tree.leaves(stacks)))))


def _widths(tree: Tree, layers: list[pd.DataFrame]) -> np.ndarray:
    """Each node's greatest share of any layer. It is never more than its parent's."""
    widest = np.zeros(len(tree.parents))
    for cells in layers:
        sums = np.bincount(cells.node, cells.amount, len(tree.parents)).tolist()
        for node in range(len(sums) - 1, ROOT, -1):
            sums[tree.parents[node]] += sums[node]
        widest = np.maximum(widest, np.array(sums) / (sums[ROOT] or 1))
    return widest


def _nearest_kept(tree: Tree, kept: np.ndarray) -> np.ndarray:
    """For each node, the new number of itself or else of its nearest ancestor that is kept."""
    new = {node: number for number, node in enumerate(kept.tolist())}
    nearest: list[int] = []
    for node, parent in enumerate(tree.parents):
        nearest.append(new[node] if node in new else nearest[parent])
    return np.array(nearest)


def _nodes(tree: Tree, kept: np.ndarray, folder: str) -> dict[str, Any]:
    boxes: dict[Box, int] = {}
    numbers = [boxes.setdefault(tree.boxes[node], len(boxes)) for node in kept]
    parents = np.searchsorted(kept, np.array(tree.parents)[kept])
    return {
        "boxes": [
            [box.kind, shorten(box.function, 200), shorten(box.place(folder), 200), shorten(box.source, 160)]
            for box in boxes
        ],
        "box": numbers,
        "back": (np.arange(len(kept)) - parents).tolist(),  # the distance to the parent, which is mostly 1
    }


def _ranks(groups: list[Group]) -> list[tuple[str, list[int]]]:
    ranks = sorted({group.rank for group in groups if group.rank is not None})
    members = {rank: [number for number, group in enumerate(groups) if group.rank == rank] for rank in ranks}
    return [(f"rank {rank}, all of it", numbers) for rank, numbers in members.items() if len(numbers) > 1]


def _layers(layers: list[Layer], cells: list[pd.DataFrame], nearest: np.ndarray) -> list[dict[str, Any]]:
    return [
        {
            "view": layer.view,
            **_resource_words(layer.resource, layer.device),
            "groups": _by_group(rows.amount.groupby([rows.group.to_numpy(), nearest[rows.node.to_numpy()]]).sum()),
        }
        for layer, rows in zip(layers, cells)
    ]


def _by_group(sums: pd.Series) -> list[tuple[int, list[int], list[int]]]:
    """Each group with the steps from one of its nodes to the next, and their amounts."""
    return [
        (group, np.diff(sums[group].index, prepend=0).tolist(), sums[group].tolist())
        for group in sums.index.unique(0).tolist()
    ]


def _with_fewer_moments(past: Past, most_rows: int) -> Past:
    """Drops every other moment that is not marked, until the rows are few enough."""
    while sum(len(one.rows) for one in past.changes) > most_rows:
        kept = np.isin(past.moments, past.marked)
        kept[np.flatnonzero(~kept)[::2]] = kept[-1] = True
        if kept.all() or kept.sum() < FEWEST_MOMENTS:
            break
        joins = np.searchsorted(np.flatnonzero(kept), np.arange(len(kept)))
        changes = [
            replace(one, rows=_summed(one.rows.assign(moment=joins[one.rows.moment.to_numpy()])))
            for one in past.changes
        ]
        past = replace(past, changes=changes, moments=past.moments[kept])
    return past


def _past(past: Past, nearest: np.ndarray) -> dict[str, Any]:
    """For each resource, three columns of changes, and how many of their rows there are up to each moment."""
    resources = []
    for one in past.changes:
        rows = _summed(one.rows.assign(node=nearest[one.rows.node.to_numpy()]))
        ends = np.searchsorted(rows.moment, np.arange(len(past.moments)), side="right")
        columns = {name: rows[name].tolist() for name in ("group", "node", "amount")}
        resources.append({**_resource_words(one.resource, one.device), "ends": ends.tolist(), **columns})
    return {"moments": past.moments.tolist(), "resources": resources}


def _summed(rows: pd.DataFrame) -> pd.DataFrame:
    sums = rows.groupby(["moment", "group", "node"], as_index=False).amount.sum()
    return sums[sums.amount != 0]


def _most_held(rows: pd.DataFrame) -> pd.DataFrame:
    """The most that each node held by itself at any moment."""
    steps = rows.groupby(["node", "moment"]).amount.sum()
    return steps.groupby(level="node").cumsum().groupby(level="node").max().clip(lower=0).reset_index()


def _resource_words(resource: str, device: str | None) -> dict[str, Any]:
    return {"resource": visible(units.menu_name(resource, device)), "nouns": units.nouns(resource)}
