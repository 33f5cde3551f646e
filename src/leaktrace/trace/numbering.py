"""Turns a file's numbers, which may have gaps or lack a definition, into row numbers."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from leaktrace.trace.recording import BLOCK_ROWS

_LARGEST_LOOKUP = 1 << 22


class Numbering:
    """Numbers from `first` on, in order, all that is defined or used. Those below `fixed` stay as they are."""

    def __init__(self, defined: Iterable[int], used: Iterable[np.ndarray], first: int = 0, fixed: int = 0) -> None:
        known = np.array(sorted({*defined, *range(fixed)}), np.int64)
        for column in used:
            if len(column) and not (_is_range(known) and column.min() >= 0 and column.max() < len(known)):
                for start in range(0, len(column), BLOCK_ROWS):
                    known = np.union1d(known, pd.unique(column[start : start + BLOCK_ROWS]))
        is_new = (known < 0) | (known >= fixed)
        self.known = known
        self.numbers = np.where(is_new, first + np.cumsum(is_new) - 1, known).astype(np.int32)
        self.added = known[is_new]  # the file's numbers of the rows from `first` on
        self._by_known: dict[int, int] | None = None

    def one(self, number: int | None) -> int | None:
        if self._by_known is None:
            self._by_known = dict(zip(self.known.tolist(), self.numbers.tolist()))
        return None if number is None else self._by_known[number]

    def __call__(self, column: np.ndarray) -> np.ndarray:
        return translate(column, self.known, self.numbers)


def translate(column: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Replaces each of the sorted `old` by its `new`, with no temporary as large as the column."""
    if np.array_equal(old, new) or not len(column):
        return column.astype(new.dtype, copy=False)
    lookup = None
    if old[0] >= 0 and old[-1] < _LARGEST_LOOKUP:
        lookup = np.zeros(old[-1] + 1, new.dtype)
        lookup[old] = new
    result = np.empty(len(column), new.dtype)
    for start in range(0, len(column), BLOCK_ROWS):
        block = column[start : start + BLOCK_ROWS]
        result[start : start + BLOCK_ROWS] = new[np.searchsorted(old, block)] if lookup is None else lookup[block]
    return result


def nearest(parents: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each member of a tree, the nearest wanted one among itself and its ancestors, or else the root."""
    reached = np.where(wanted, np.arange(len(parents)), parents)
    for _ in range(len(parents).bit_length()):
        further = reached[reached]
        if np.array_equal(further, reached):
            break
        reached = further
    return reached


def in_or_below_cycle(parents: np.ndarray, roots: np.ndarray) -> np.ndarray:
    return ~roots[nearest(parents, roots)]


def _is_range(known: np.ndarray) -> bool:
    return bool(len(known) and known[0] == 0 and known[-1] == len(known) - 1)
