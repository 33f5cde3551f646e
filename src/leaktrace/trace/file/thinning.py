"""Keeps what is known of a growing trace to a fixed size, so that judging it costs the same on any day.

The latest snapshots all stay. Of the older ones, each stretch of time keeps that with the least host memory, which is
where the verdict finds its floors, and the run keeps its peaks. So every figure that remains is one that was recorded.
"""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from leaktrace.trace.file.contents import Contents
from leaktrace.trace.file.tables import Columns, Table
from leaktrace.trace.file.thinning_facts import thin_facts
from leaktrace.trace.resources import resource_of

# Sizes are in rows of `changes`. The others count by how long the analysis takes over one.
MOST_SIZE = 600_000  # as much as the collector writes before it holds itself to a rate
_SNAPSHOT_SIZE, _FACT_SIZE = 100, 15
_REGROWTH = 1.25  # of what could not be thinned any further, before the next try
_LEEWAY = 2  # times the size, while a long trace is first read: it is then thinned a quarter as often
# Of `MOST_SIZE`. The rest is left to fill up again.
_LATEST_SHARE, _OLDER_SHARE, _FACTS_SHARE = 0.15, 0.45, 0.15
_MOST_LATEST = 200  # snapshots: over three hours of a long run, and enough for the rounds of a last climb
_FEWEST_STRETCHES = 24  # whatever they cost: a verdict needs rounds
_MOST_STRETCHES = 1024  # five for each round

_KEYS = ["process", "account", "label", "stack"]
_AMOUNTS = ["bytes", "count"]


class Thinner:
    def __init__(self) -> None:
        self._thinned_to: WeakKeyDictionary[Contents, int] = WeakKeyDictionary()

    def keep_small(self, file: Contents, catching_up: bool = False) -> None:
        most = max(MOST_SIZE, _REGROWTH * self._thinned_to.get(file, 0))
        if _size(file) > most * (_LEEWAY if catching_up else 1):
            _thin(file)
            self._thinned_to[file] = _size(file)


def _size(file: Contents) -> int:
    rows = sum(len(file.tables[name]) for name in ("changes", "churn", "totals"))
    facts = len(file.processes) + sum(map(len, file.facts.values()))
    return rows + _SNAPSHOT_SIZE * len(file.tables["snapshots"]) + _FACT_SIZE * facts


def _thin(file: Contents) -> None:
    snapshots, changes = (_frame(file.tables[name], "snapshot") for name in ("snapshots", "changes"))
    snapshots = snapshots.drop_duplicates("snapshot", ignore_index=True)
    changes["row"] = np.searchsorted(snapshots.snapshot, changes.snapshot)  # of `snapshots`
    sizes = np.bincount(changes.row, minlength=len(snapshots))[: len(snapshots)] + _SNAPSHOT_SIZE
    latest = int(np.searchsorted(np.cumsum(sizes[::-1][:_MOST_LATEST]), _LATEST_SHARE * MOST_SIZE))
    count = len(snapshots) - latest  # of the older ones
    if count < 2:
        return
    older, newer = changes[changes.row < count], changes[changes.row >= count]
    kept, sums = _choose(file, snapshots.iloc[:count], older)
    sums["snapshot"] = snapshots.snapshot.to_numpy()[sums.row]
    changes = pd.concat([_with_first_readings(file, older, sums), newer])
    _set(file.tables["changes"], changes)
    _set(file.tables["snapshots"], pd.concat([snapshots.iloc[kept], snapshots.iloc[count:]]))
    moments = snapshots.time.to_numpy()[kept]
    most_facts = int(_FACTS_SHARE * MOST_SIZE / _FACT_SIZE)
    heirs = thin_facts(file, moments.tolist(), set(changes.process.unique().tolist()), most_facts)
    _thin_totals(file.tables["totals"], moments)
    _thin_churn(file.tables["churn"], moments[-1], heirs)


def _choose(file: Contents, snapshots: pd.DataFrame, changes: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The rows of as many snapshots as fit, and the changes from each of those to the next."""
    host, *others = _levels(file, changes, len(snapshots))
    needed = [0, len(snapshots) - 1, *(int(levels.argmax()) for levels in (host, *others))]
    needed += _beside_holes(file, snapshots.snapshot.to_numpy())
    times = snapshots.time.to_numpy()
    # In powers of two, a stretch is two earlier ones, and what was dropped from those cannot have been its lowest.
    length = 2.0 ** np.ceil(np.log2(max(np.ptp(times), 1.0) / _MOST_STRETCHES))
    while True:
        lowest = pd.Series(host).groupby(times // length).idxmin().to_numpy()
        kept = np.union1d(lowest, needed)
        changes = _summed(changes.assign(row=kept[np.searchsorted(kept, changes.row)]), ["row", *_KEYS])
        fits = len(changes) + _SNAPSHOT_SIZE * len(kept) <= _OLDER_SHARE * MOST_SIZE
        if fits or len(lowest) < 2 * _FEWEST_STRETCHES:
            return kept, changes
        length *= 2


def _levels(file: Contents, changes: pd.DataFrame, snapshots: int) -> Iterator[np.ndarray]:
    """At each snapshot: the host memory that the hooks saw, the kernel's, and then each traced resource."""
    rows, accounts = changes.row.to_numpy(), changes.account.to_numpy()

    def of(chosen: list[int], column: str = "bytes") -> np.ndarray:
        own = np.isin(accounts, chosen)
        return np.bincount(rows[own], changes[column].to_numpy()[own], snapshots).cumsum()

    known = [(number, resource_of(name), level) for number, (name, _, level) in file.accounts.items()]
    yield of([number for number, resource, level in known if level == resource.host_level])
    yield of([number for number, resource, _ in known if resource.name in ("anonymous", "shared")])
    for number, resource, level in known:
        if resource.traced and level == "live":
            yield of([number], "count" if resource.counted else "bytes")


def _beside_holes(file: Contents, numbers: np.ndarray) -> list[int]:
    """The snapshots from which the sums after a hole are worked out."""
    wanted = [number for hole in file.holes for number in (hole.after, hole.after + 1)]
    wanted += [number for hole in file.holes if hole.levels for number in hole.levels["snapshot"][:1].tolist()]
    return [int(row) for row in np.searchsorted(numbers, wanted) if row < len(numbers)]


def _with_first_readings(file: Contents, changes: pd.DataFrame, sums: pd.DataFrame) -> pd.DataFrame:
    """A fork's first row of each of the kernel's figures tells what it inherited, so that stays a row of its own."""
    forks = [number for number, process in file.processes.items() if process.get("forked")]
    firsts, begins = (
        rows[(rows["stack"] == 0) & rows.process.isin(forks)].drop_duplicates(["process", "account"])
        for rows in (changes, sums)
    )
    firsts = firsts[_KEYS + _AMOUNTS].merge(begins[["process", "account", "snapshot"]])
    taken_back = firsts.assign(**{name: -firsts[name] for name in _AMOUNTS})
    rest = _summed(pd.concat([sums[firsts.columns], taken_back]), ["snapshot", *_KEYS])
    return pd.concat([firsts, rest]).sort_values("snapshot", kind="stable")


def _thin_totals(table: Table, moments: np.ndarray) -> None:
    """Up to each moment, the highest reading of an account and its last."""
    totals = _frame(table, "time")
    older = totals[totals.time <= moments[-1]]
    stretches = (older["bytes"] + older["count"]).groupby([np.searchsorted(moments, older.time), older.account])
    kept = np.union1d(stretches.idxmax(), stretches.tail(1).index).astype(np.int64)
    _set(table, pd.concat([totals.loc[kept], totals.iloc[len(older) :]]))


def _thin_churn(table: Table, until: float, heirs: dict[int, int]) -> None:
    """Sums the older rows. That of a forgotten process goes to its heir, as the collector has it in a long run."""
    churn = _frame(table, "time")
    churn["process"] = churn.process.map(heirs).fillna(churn.process).astype(np.int64)
    groups = churn[churn.time <= until].groupby(["process", "account", "stack"], as_index=False)
    sums = groups.agg({"time": "max", "bytes": "sum", "count": "sum"})
    _set(table, pd.concat([sums.sort_values("time", kind="stable"), churn[churn.time > until]]))


def _summed(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    sums = rows.groupby(keys, as_index=False)[_AMOUNTS].sum()
    return sums[(sums["bytes"] != 0) | (sums["count"] != 0)].copy()


def _frame(table: Table, order: str) -> pd.DataFrame:
    rows = pd.DataFrame(table.columns()).sort_values(order, kind="stable", ignore_index=True)
    return rows.astype({"count": np.int64}) if "count" in rows else rows


def _set(table: Table, rows: pd.DataFrame) -> None:
    columns: Columns = {name: rows[name].to_numpy() for name in table.columns()}
    table.replace(0, len(table), columns)
