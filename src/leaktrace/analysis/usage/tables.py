"""The public frames. docs/frames.md describes their columns, which can be added to but never changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.usage.live import At, live_rows
from leaktrace.analysis.via import via_frames
from leaktrace.trace.recording import Recording

_PROCESS_COLUMNS = ["process", "parent", "host", "pid", "role", "rank", "command", "start", "end", "exit"]
_KEYS = ["process", "account", "stack"]


def processes(recording: Recording) -> pd.DataFrame:
    table = recording.processes[_PROCESS_COLUMNS].astype({"process": np.int64})
    return table.assign(**{name: text(table[name]) for name in ("host", "role", "command")})


def live(recording: Recording, schedule: Schedule, at: At, resource: str | None, epoch: int | None) -> pd.DataFrame:
    return _by_stack(recording, live_rows(recording, schedule, at, resource, epoch))


def diff(recording: Recording, schedule: Schedule, start: At, end: At, resource: str | None) -> pd.DataFrame:
    before, after = (live_rows(recording, schedule, at, resource) for at in (start, end))
    before[["bytes", "count"]] *= -1
    return _by_stack(recording, pd.concat([before, after]))


def stacks(recording: Recording) -> pd.DataFrame:
    """Depth 0 is the outermost frame, of the origin if there is one."""
    numbers, heights, frames = _walk_outwards(recording)
    depths = np.bincount(numbers, minlength=len(recording.stacks))[numbers] - 1 - heights
    order = np.lexsort((depths, numbers))
    known = recording.frames
    described = pd.DataFrame(
        {
            "language": text(known.language),
            "file": text(known.file),
            "line": known.line.astype("Int64").mask(known.line <= 0),
            **{name: text(known[name]) for name in ("function", "library", "source")},
            "user": known.user,
        }
    )
    places = pd.DataFrame({"stack": numbers[order], "depth": depths[order]})
    return places.join(described.take(frames[order]).reset_index(drop=True))


def epochs(schedule: Schedule) -> pd.DataFrame:
    table = schedule.frame()
    return table.assign(epoch=table.epoch.astype("Int64").mask(table.epoch < 0), phase=text(table.phase))


def descriptors(recording: Recording) -> pd.DataFrame:
    keys = {"time": "float64", "process": "Int64", "number": "Int64", "type": str, "target": str, "stack": "Int64"}
    return _with_sites(recording, _table(recording.facts_of("descriptor"), keys).rename(columns={"type": "kind"}))


def segments(recording: Recording) -> pd.DataFrame:
    """Examples of segments that a stack held, then every named one that the job left behind."""
    left = [
        {"time": fact["time"], "name": name, "bytes": size, "creator": creator, "left_behind": True}
        | dict.fromkeys(("stack", "creator_stack"), stack)
        for fact in recording.facts_of("left_behind")
        for name, size, creator, stack in fact["segments"]
    ]
    held = [{**fact, "bytes": None, "left_behind": False} for fact in recording.facts_of("segment")]
    keys = {"time": "float64", "process": "Int64", "name": str, "creator": "Int64", "creator_stack": "Int64"}
    keys |= {"left_behind": "bool", "bytes": "Int64", "stack": "Int64"}
    return _with_sites(recording, _table(held + left, keys))


def holders(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    keys = {"finding": "int64", "kept_by": str, "kind": str, "path": object, "file": str}
    return _table(rows, {**keys, "share": "float64", "capacity": "Int64"})


def peaks(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    keys: dict[str, Any] = {"resource": str, "device": str, **dict.fromkeys(("amount", "time", "baseline"), "float64")}
    keys |= {"epoch": "Int64", "step": "Int64", "phase": str, "rank": "Int64", "sites": object, "uses": object}
    return _table(rows, {**keys, "advice": str, "limit": object, "fatal": "bool", "beside_pool": object})


def text(values: Any) -> pd.Series:
    """Strings in the type that this version of pandas gives them, even if all are missing."""
    return pd.Series(values, dtype=object).astype(pd.Series([""]).dtype)


def _table(facts: Sequence[Mapping[str, Any]], types: dict[str, Any]) -> pd.DataFrame:
    columns = {key: [fact.get(key) for fact in facts] for key in types}
    return pd.DataFrame(
        {
            key: text(column) if types[key] is str else pd.Series(column, dtype=types[key])
            for key, column in columns.items()
        }
    )


def _by_stack(recording: Recording, rows: pd.DataFrame) -> pd.DataFrame:
    sums = rows.groupby(_KEYS, as_index=False)[["bytes", "count"]].sum().astype(np.int64)
    sums = sums[(sums["bytes"] != 0) | (sums["count"] != 0)]
    sums = sums.sort_values(["bytes", "count"], ascending=False, kind="stable", ignore_index=True)
    accounts = {
        name: text(recording.accounts[name].to_numpy()[sums.account]) for name in ("resource", "device", "level")
    }
    table = _with_sites(recording, sums.assign(**accounts))
    table = table[["process", "resource", "device", "level", "file", "line", "function", "stack", "bytes", "count"]]
    # No frame has the number `NO_FRAME`, so its row is one of missing values.
    via = recording.frames.reindex(via_frames(recording)[sums["stack"].to_numpy()]).reset_index(drop=True)
    line = via.line.where(via.line > 0).astype("Int64")
    return table.assign(via_file=text(via.file), via_line=line, via_function=text(via.function))


def _with_sites(recording: Recording, table: pd.DataFrame) -> pd.DataFrame:
    sites = recording.stacks.take(table["stack"].fillna(0).to_numpy(np.int64)).reset_index(drop=True)
    return table.assign(file=text(sites.file), line=sites.line, function=text(sites.function))


def _walk_outwards(recording: Recording) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every frame of every stack: the stack, the frame's distance from the innermost, and the frame."""
    origin_of, node_of = recording.stacks.origin.to_numpy(), recording.stacks.node.to_numpy()
    parent_of, frame_of = recording.nodes.parent.to_numpy(), recording.nodes.frame.to_numpy()
    numbers = np.arange(len(node_of), dtype=np.int64)
    parts, nodes, heights = numbers, node_of, np.zeros_like(numbers)
    found = []
    while len(numbers):
        inside = nodes != 0
        found.append((numbers[inside], heights[inside], frame_of[nodes[inside]]))
        heights = heights + inside
        parts = np.where(inside, parts, origin_of[parts])
        nodes = np.where(inside, parent_of[nodes], node_of[parts])
        numbers, parts, nodes, heights = (column[parts != 0] for column in (numbers, parts, nodes, heights))
    numbers, heights, frames = map(np.concatenate, zip(*found))
    return numbers, heights, frames
