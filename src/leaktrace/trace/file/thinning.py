"""Keeps what is known of a long trace to a fixed size, so that judging it costs the same on any day.

The latest snapshots all stay. Of the older ones, each stretch of time keeps those with the least host and device
memory, which is where the verdict finds its floors, and the run keeps its peaks. So every figure that remains is one
that was recorded.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.trace.file.contents import Contents
from leaktrace.trace.file.tables import Table
from leaktrace.trace.file.thinning_facts import largest_missed, thin_facts
from leaktrace.trace.resources import LONGEST_READING_PAUSE, is_counted, resource_of
from leaktrace.trace.sums import AMOUNTS, Columns, in_order, joined, rows_of, summed

# Sizes are in rows of `changes`. The others count by how long the analysis takes over one.
_SNAPSHOT_SIZE, _FACT_SIZE = 100, 15
_REGROWTH = 1.25  # of what could not be thinned any further, before the next try
# Of a bound's size. The rest is left to fill up again.
_LATEST_SHARE, _OLDER_SHARE, _FACTS_SHARE = 0.15, 0.45, 0.15
_FEWEST_STRETCHES = 24  # whatever they cost: a verdict needs rounds
_MOST_STRETCHES = 1024  # five for each round
_READING = ["process", "account", "label"]  # the keys of a row that has no stack


@dataclass(frozen=True)
class Bound:
    size: int
    latest: int  # snapshots that all stay, if they fit
    leeway: int  # times the size, while the trace is first read: thinning more rarely takes less time and more memory


# As much as the collector writes before it holds itself to a rate, with snapshots for the rounds of a last climb.
RUNNING = Bound(size=600_000, latest=200, leeway=2)
# Here the latest snapshots must span those that are written again, more finely, at a death.
FINAL = Bound(size=1_200_000, latest=1800, leeway=3)


def keep_small(file: Contents, bound: Bound | None, catching_up: bool = False) -> None:
    if bound and _size(file) > max(bound.size, _REGROWTH * file.thinned.size) * (bound.leeway if catching_up else 1):
        _thin(file, bound)
        file.thinned.size = _size(file)


def _thin(file: Contents, bound: Bound) -> None:
    snapshots = file.tables["snapshots"].columns()
    snapshots = rows_of(snapshots, np.unique(snapshots["snapshot"], return_index=True)[1])
    changes = in_order(file.tables["changes"].columns(), "snapshot")
    ends = np.searchsorted(changes["snapshot"], snapshots["snapshot"], "right")  # of each snapshot's rows
    sizes = np.diff(ends, prepend=0) + _SNAPSHOT_SIZE
    count = len(ends) - int(np.searchsorted(np.cumsum(sizes[::-1][: bound.latest]), _LATEST_SHARE * bound.size))
    if count < 2:
        return
    older = rows_of(changes, slice(ends[count - 1]))
    kept, sums = _choose(file, bound, rows_of(snapshots, slice(count)), older)
    changes = joined([_with_first_readings(file, older, sums), rows_of(changes, slice(ends[count - 1], None))])
    del older, sums  # they keep the table's old rows
    file.tables["changes"].set(changes)
    file.tables["snapshots"].set(rows_of(snapshots, np.append(kept, np.arange(count, len(ends)))))
    file.thinned.snapshots += count - len(kept)
    moments = snapshots["time"][kept]
    holding = set(pd.unique(changes["process"]).tolist())
    heirs = thin_facts(file, moments.tolist(), holding, int(_FACTS_SHARE * bound.size / _FACT_SIZE))
    _thin_totals(file, moments)
    _thin_churn(file.tables["churn"], moments[-1], heirs)


def _choose(file: Contents, bound: Bound, snapshots: Columns, changes: Columns) -> tuple[np.ndarray, Columns]:
    """The rows of as many snapshots as fit, and the changes from each of those to the next."""
    thinned = file.thinned
    numbers, times = snapshots["snapshot"], snapshots["time"]
    host, device, *others = _levels(file, changes, numbers)
    needed = [0, len(numbers) - 1, *(int(levels.argmax()) for levels in (host, device, *others))]
    needed += _beside_holes(file, numbers) + _around_missed_peaks(file, times)
    floors = pd.DataFrame({"host": host, "device": device} if device.any() else {"host": host})
    # In powers of two, a stretch is two earlier ones, and what was dropped from those cannot have been its lowest.
    thinned.stretch = max(thinned.stretch, 2.0 ** np.ceil(np.log2(max(np.ptp(times), 1.0) / _MOST_STRETCHES)))
    while True:
        lowest = floors.groupby(times // thinned.stretch).idxmin().to_numpy()
        kept = np.union1d(lowest, needed)
        changes = joined(_sums_up_to(changes, numbers[kept]))
        fits = len(changes["snapshot"]) + _SNAPSHOT_SIZE * len(kept) <= _OLDER_SHARE * bound.size
        if fits or len(lowest) < 2 * _FEWEST_STRETCHES:
            return kept, changes
        thinned.stretch *= 2


def _size(file: Contents) -> int:
    rows = sum(len(file.tables[name]) for name in ("changes", "churn", "totals"))
    facts = len(file.processes) + sum(map(len, file.facts.values()))
    return rows + _SNAPSHOT_SIZE * len(file.tables["snapshots"]) + _FACT_SIZE * facts


def _sums_up_to(changes: Columns, snapshots: np.ndarray) -> Iterator[Columns]:
    ends = np.searchsorted(changes["snapshot"], snapshots, "right").tolist()
    for snapshot, start, end in zip(snapshots, [0, *ends], ends):
        rows = rows_of(changes, slice(start, end))
        if start < end and rows["snapshot"][0] != snapshot:
            rows = summed(rows)
            rows["snapshot"][:] = snapshot
        yield rows


def _levels(file: Contents, changes: Columns, snapshots: np.ndarray) -> Iterator[np.ndarray]:
    """At each snapshot: the host memory that the hooks saw, all devices', the kernel's, and each traced resource."""
    steps = summed({name: changes[name] for name in ("snapshot", "account", *AMOUNTS)}, ["snapshot", "account"])
    rows = np.searchsorted(snapshots, steps["snapshot"])

    def of(chosen: list[int], column: str = "bytes") -> np.ndarray:
        own = np.isin(steps["account"], chosen)
        return np.bincount(rows[own], steps[column][own], len(snapshots)).cumsum()

    known = [(number, resource_of(name), level) for number, (name, _, level) in file.accounts.items()]
    yield of([number for number, resource, level in known if level == resource.host_level])
    yield of([number for number, resource, level in known if (resource.name, level) == ("device", "live")])
    yield of([number for number, resource, _ in known if resource.name in ("anonymous", "shared")])
    for number, resource, _ in known:
        if resource.traced:
            yield of([number], "count" if resource.counted else "bytes")


def _beside_holes(file: Contents, numbers: np.ndarray) -> list[int]:
    """The snapshots from which the sums after a hole are worked out."""
    wanted = [number for hole in file.holes for number in (hole.after, hole.after + 1)]
    wanted += [number for hole in file.holes if hole.levels for number in hole.levels["snapshot"][:1].tolist()]
    return [int(row) for row in np.searchsorted(numbers, wanted) if row < len(numbers)]


def _around_missed_peaks(file: Contents, times: np.ndarray) -> list[int]:
    spans = (np.searchsorted(times, [one["time"] - LONGEST_READING_PAUSE, one["time"]]) for one in largest_missed(file))
    return [row for first, read in spans for row in range(first, min(read + 1, len(times)))]


def _with_first_readings(file: Contents, changes: Columns, sums: Columns) -> Columns:
    """A fork's first row of each of the kernel's figures tells what it inherited, so that stays a row of its own."""
    forks = [number for number in pd.unique(sums["process"]).tolist() if file.processes.get(number, {}).get("forked")]
    pairs = _first_readings(changes, forks).merge(_first_readings(sums, forks), on=_READING)
    firsts, begins = rows_of(changes, pairs.row_x.to_numpy()), pairs.row_y.to_numpy()
    firsts["snapshot"] = sums["snapshot"][begins]
    for name in AMOUNTS:
        sums[name][begins] -= firsts[name]
    rest = rows_of(sums, (sums["bytes"] != 0) | (sums["count"] != 0))
    return in_order(joined([firsts, rest]), "snapshot")


def _first_readings(rows: Columns, processes: list[int]) -> pd.DataFrame:
    chosen = np.flatnonzero(rows["stack"] == 0)
    chosen = chosen[np.isin(rows["process"][chosen], processes)]
    readings = pd.DataFrame({"row": chosen, **{name: rows[name][chosen] for name in _READING}})
    return readings.drop_duplicates(_READING)


def _thin_totals(file: Contents, moments: np.ndarray) -> None:
    """Up to each moment, the lowest reading of an account, its highest and its last."""
    table = file.tables["totals"]
    counted = [number for number, (name, _, _) in file.accounts.items() if is_counted(name)]
    totals = in_order(table.columns(), "time")
    count = int(np.searchsorted(totals["time"], moments[-1], "right"))
    older = rows_of(totals, slice(count))
    stretches = pd.Series(np.where(np.isin(older["account"], counted), older["count"], older["bytes"])).groupby(
        [np.searchsorted(moments, older["time"]), older["account"]]
    )
    kept = np.unique([*stretches.idxmin(), *stretches.idxmax(), *stretches.tail(1).index]).astype(np.int64)
    table.set(rows_of(totals, np.append(kept, np.arange(count, len(totals["time"])))))


def _thin_churn(table: Table, until: float, heirs: dict[int, int]) -> None:
    """Sums the older rows. That of a forgotten process goes to its heir, as the collector has it in a long run."""
    churn = in_order(table.columns(), "time")
    codes, processes = pd.factorize(churn["process"])
    churn["process"] = np.array([heirs.get(number, number) for number in processes.tolist()], np.int64)[codes]
    count = int(np.searchsorted(churn["time"], until, "right"))
    sums = summed(rows_of(churn, slice(count)), ["process", "account", "stack"])
    table.set(joined([in_order(sums, "time"), rows_of(churn, slice(count, None))]))
