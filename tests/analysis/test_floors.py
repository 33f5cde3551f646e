import numpy as np
import pytest

from leaktrace.analysis.leaks import floors
from leaktrace.analysis.leaks.floors import Changes, find_floors


@pytest.mark.parametrize("block", [7, 1 << 20])
@pytest.mark.parametrize("seed", range(5))
def test_floors_are_the_minima_of_the_summed_changes(seed, block, monkeypatch):
    monkeypatch.setattr(floors, "BLOCK_ROWS", block)
    rng = np.random.default_rng(seed)
    snapshot, key = np.sort(rng.integers(60, size=400)), rng.integers(9, size=400)
    amount = rng.integers(-1000, 1000, size=400)
    rounds = [(3, 12), (12, 13), (20, 45), (45, 58)]
    levels = np.zeros((10, 60))
    np.add.at(levels, (key, snapshot), amount)
    levels = levels.cumsum(axis=1)

    found, beside = find_floors(Changes(snapshot, key, amount, 3 * amount, 10), rounds)

    assert found.tolist() == [[row[first:stop].min() for first, stop in rounds] for row in levels]
    assert (beside == 3 * found).all()
