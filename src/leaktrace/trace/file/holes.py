"""Works out what was live after a hole, a stretch of the file whose changes are lost.

Changes are differences, so each row is then off by an unknown constant. The next table of `levels` gives that constant.
Without one, the row is given the least that keeps it from ever going below 0. That is never too much, and it is exact
for a process whose start or end is in sight, since all its rows are 0 then.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.trace import events
from leaktrace.trace.recording import Stretch
from leaktrace.trace.sums import AMOUNTS, KEYS, Columns, joined, negated, summed


@dataclass
class Hole:
    after: int  # the last snapshot before it, or -1
    time: float  # of that snapshot
    levels: Columns | None = None  # the first such table between it and the next hole


@dataclass(frozen=True)
class Mended:
    changes: Columns
    lost: list[Stretch]  # from the last snapshot before each hole to the first after it
    low: dict[int, list[Stretch]]  # by process, where its rows are lower bounds


def mend(
    changes: Columns, snapshots: Columns, holes: list[Hole], processes: dict[int, events.Process], ended: bool
) -> Mended:
    """Adds to the first snapshot after each hole the changes that the hole took. `ended`: the job's end is known."""
    if not holes:
        return Mended(changes, [], {})
    numbers, rows = np.unique(snapshots["snapshot"], return_index=True)
    times = [0.0, *snapshots["time"][rows].tolist(), math.inf]  # snapshot N has times[N + 1]
    firsts = np.searchsorted(numbers, [hole.after for hole in holes], side="right").tolist()
    table = pd.DataFrame(changes, copy=False)
    if not table.snapshot.is_monotonic_increasing:
        table = table.sort_values("snapshot", kind="stable")
    cuts = np.searchsorted(table.snapshot.to_numpy(np.int64), [hole.after for hole in holes], side="right").tolist()
    pieces, lost = [table.iloc[: cuts[0]]], sorted({(times[first], times[first + 1]) for first in firsts})
    live = _summed(pieces[0])
    low: dict[int, list[Stretch]] = {}
    for hole, first, stop, start_row, stop_row in zip(
        holes, firsts, [*firsts[1:], len(numbers)], cuts, [*cuts[1:], len(table)]
    ):
        if first >= stop:
            continue
        own = table.iloc[start_row:stop_row]
        if hole.levels is None:
            base = _least_base(own)
            stretch = (times[first + 1], times[stop])
            # The hole may have taken a process's start, or its end. A job's end leaves no process without changes.
            active = set(table.process.iloc[start_row:].unique().tolist())
            for process in active if ended else active | processes.keys():
                if _outlives(processes.get(process, {}), *stretch):
                    low.setdefault(process, []).append(stretch)
        else:
            levels = pd.DataFrame(hole.levels)
            base = _summed(levels, minus=own[own.snapshot <= levels.snapshot.max()])
        missed = _summed(base, minus=live).assign(snapshot=numbers[first])
        pieces += [_narrowed(missed, table), own]
        live = _summed(pd.concat([base, own]))
    return Mended({name: np.concatenate([piece[name] for piece in pieces]) for name in changes}, lost, low)


def _outlives(process: events.Process, start: float, end: float) -> bool:
    """Whether a process may have lived from before a stretch until after it."""
    ended = process.get("end")
    return bool(process.get("start", 0.0) <= start and (ended is None or ended >= end))


def _least_base(rows: pd.DataFrame) -> pd.DataFrame:
    sums = rows.astype({"count": np.int64}).groupby([*KEYS, "snapshot"])[AMOUNTS].sum()
    lowest = sums.groupby(KEYS).cumsum().groupby(KEYS).min()
    return (-lowest).clip(lower=0).reset_index()


def _summed(rows: pd.DataFrame, minus: pd.DataFrame | None = None) -> pd.DataFrame:
    parts = [_columns(rows)] if minus is None else [_columns(rows), negated(_columns(minus))]
    return pd.DataFrame(summed(joined(parts)))


def _columns(rows: pd.DataFrame) -> Columns:
    return {name: rows[name].to_numpy() for name in KEYS + AMOUNTS}


def _narrowed(rows: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    """Keeps the table's narrow types, where the rows fit them."""
    fitting = {name: kind for name, kind in like.dtypes.items() if (rows[name].astype(kind) == rows[name]).all()}
    return rows.astype(fitting)
