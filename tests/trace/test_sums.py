"""`summed` against pandas."""

import numpy as np
import pandas as pd
import pytest

from leaktrace.trace.sums import AMOUNTS, KEYS, summed


@pytest.mark.parametrize("rows", [0, 1, 511, 513, 200_000])
@pytest.mark.parametrize("kind", [np.int8, np.int16, np.int32, np.uint32, np.int64])
def test_rows_add_up_and_cancel(rows, kind):
    random, limits = np.random.default_rng(rows), np.iinfo(kind)
    values = np.array([limits.min, limits.max, *range(1, 18)], kind)
    table = {name: random.choice(values, 2 * rows)[::2] for name in KEYS}
    table |= {"bytes": random.integers(-1, 2, rows) << 40, "count": random.integers(-1, 2, rows, np.int32)}
    table["time"] = np.arange(rows, dtype=float)
    groups = pd.DataFrame(table).astype({"count": np.int64}).groupby(KEYS, as_index=False, sort=False)
    expected = groups.agg({"bytes": "sum", "count": "sum", "time": "last"})
    assert pd.DataFrame(summed(table)).to_numpy(object).tolist() == (
        expected[expected[AMOUNTS].any(axis=1)].to_numpy(object).tolist()
    )
