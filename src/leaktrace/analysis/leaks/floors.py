"""Floors from changes: the least that each of many keys held in each round."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leaktrace.trace.recording import BLOCK_ROWS


@dataclass(frozen=True)
class Changes:
    """Rows in order of snapshot. `amount` is what floors are taken of, and `beside` is read off at the same moment."""

    snapshot: np.ndarray
    key: np.ndarray
    amount: np.ndarray
    beside: np.ndarray
    keys: int


def find_floors(changes: Changes, rounds: Sequence[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
    """The floor of each key (rows) in each round (columns), and what stood beside it.

    A round is its first snapshot and the one after its last.
    """
    levels = _RunningLevels(changes)
    floors, beside = np.zeros((2, changes.keys, len(rounds)))
    for column, (first, stop) in enumerate(rounds):
        floors[:, column], beside[:, column] = levels.lowest(np.arange(first, stop, dtype=changes.snapshot.dtype))
    return floors, beside


class _RunningLevels:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._amount, self._beside = np.zeros((2, changes.keys), np.int64)
        self._row = 0

    def lowest(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stops = np.searchsorted(self._changes.snapshot, moments, side="right")
        self._skip_to(stops[0])
        low, beside = self._amount.copy(), self._beside.copy()
        while self._row < stops[-1]:
            stop = stops[min(int(np.searchsorted(stops, self._row + BLOCK_ROWS)), len(stops) - 1)]
            self._lower(slice(self._row, stop), low, beside)
            self._row = stop
        return low, beside

    def _skip_to(self, stop: int) -> None:
        changes = self._changes
        for start in range(self._row, stop, BLOCK_ROWS):
            rows = slice(start, min(start + BLOCK_ROWS, stop))
            self._amount += np.bincount(changes.key[rows], changes.amount[rows], changes.keys).astype(np.int64)
            self._beside += np.bincount(changes.key[rows], changes.beside[rows], changes.keys).astype(np.int64)
        self._row = stop

    def _lower(self, rows: slice, low: np.ndarray, low_beside: np.ndarray) -> None:
        changes = self._changes
        # numpy sorts 16-bit integers by radix, several times faster.
        order = np.argsort(changes.key[rows].astype(np.uint16 if changes.keys < 1 << 16 else np.int32), kind="stable")
        key, moment = changes.key[rows][order], changes.snapshot[rows][order]
        firsts = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
        keys, lengths = key[firsts], np.diff(firsts, append=len(key))
        amount = _running(changes.amount[rows][order], firsts, lengths, self._amount, keys)
        beside = _running(changes.beside[rows][order], firsts, lengths, self._beside, keys)
        # Several rows of one key in one snapshot are one change.
        amount[:-1][(key[1:] == key[:-1]) & (moment[1:] == moment[:-1])] = np.iinfo(np.int64).max
        least = np.minimum.reduceat(amount, firsts)
        at = np.flatnonzero((amount == np.repeat(least, lengths)) & (amount < low[key]))
        low[key[at]], low_beside[key[at]] = amount[at], beside[at]


def _running(
    steps: np.ndarray, firsts: np.ndarray, lengths: np.ndarray, held: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """The level after each step, for steps that are sorted by key. Leaves each key's last level in `held`."""
    levels = np.cumsum(steps, dtype=np.int64)
    levels += np.repeat(held[keys] - (levels[firsts] - steps[firsts]), lengths)
    held[keys] = levels[firsts + lengths - 1]
    return levels
