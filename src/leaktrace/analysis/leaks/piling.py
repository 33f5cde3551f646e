"""Follows the blocks that pile up at a site, past the coming and going of a few much larger ones.

A line that leaks may also have made a large buffer. When that is freed, the bytes fall as if the leak had been given
back. The count of blocks shows that it was not.
"""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.leaks.growth import FEWEST_ROUNDS, STEP, deepest_fall, warm_up_rounds


def without_large_blocks(floors: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Rows are sites, and columns are rounds. A step by blocks of another size becomes a usual step."""
    first = warm_up_rounds(floors.shape[1])
    if floors.shape[1] < FEWEST_ROUNDS:
        return floors
    rows = np.flatnonzero(blocks[:, -1] > blocks[:, first:].min(axis=1))  # at no other site can blocks pile up
    floors = floors.copy()
    floors[rows, first + 1 :] += _corrections(floors[rows], blocks[rows], first)
    return floors


def _corrections(floors: np.ndarray, blocks: np.ndarray, first: int) -> np.ndarray:
    steps, counts = np.diff(floors[:, first:]), np.diff(blocks[:, first:])
    step, count = np.median(steps, axis=1, keepdims=True), np.median(counts, axis=1, keepdims=True)
    piles_up = (step > 0) & (count > 0) & (deepest_fall(blocks[:, first:])[:, None] <= STEP * count)
    extra, blocks_more = np.abs(steps - step), np.abs(counts - count).clip(min=1)
    is_other = piles_up & (extra > STEP * step) & (extra * count > STEP * step * blocks_more)
    # Large blocks that only come are growth too, and may be the leak itself.
    is_other &= (is_other & (steps < 0)).any(axis=1, keepdims=True)
    return np.cumsum(np.where(is_other, step - steps, 0), axis=1)
