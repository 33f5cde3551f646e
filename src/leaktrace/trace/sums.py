"""Adds up rows of bytes and counts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from leaktrace.trace.adding import add_up

Columns = dict[str, np.ndarray]

KEYS = ["process", "account", "label", "stack"]  # of a row of `changes`
AMOUNTS = ["bytes", "count"]


def summed(rows: Columns, keys: Sequence[str] = KEYS) -> Columns:
    """One row for all that have the same keys, unless they cancel. Its other columns are those of the last of them."""
    columns = [np.ascontiguousarray(rows[name]) for name in (*keys, *AMOUNTS)]
    places = [(column.ctypes.data, column.itemsize) for column in columns]
    packed = add_up(places[: len(keys)], places[len(keys) :], len(columns[0]))
    last, *sums = np.frombuffer(packed, np.int64).reshape(-1, 3).T
    amounts = dict(zip(AMOUNTS, sums))
    return {name: amounts[name].copy() if name in amounts else column[last] for name, column in rows.items()}


def rows_of(rows: Columns, chosen: slice | np.ndarray) -> Columns:
    return {name: column[chosen] for name, column in rows.items()}


def joined(parts: Iterable[Columns]) -> Columns:
    first, *others = parts
    return {name: np.concatenate([one[name] for one in (first, *others)]) for name in first}


def negated(rows: Columns) -> Columns:
    return {**rows, **{name: -rows[name].astype(np.int64) for name in AMOUNTS}}


def in_order(rows: Columns, key: str) -> Columns:
    """Sorts `rows` itself, one column at a time, to hold one spare column and not a spare table."""
    if np.all(rows[key][1:] >= rows[key][:-1]):
        return rows
    order = np.argsort(rows[key], kind="stable")
    for name in rows:
        rows[name] = rows[name][order]
    return rows
