"""Splices the finer snapshots of the last minutes before a death in among the others."""

from __future__ import annotations

import numpy as np

from leaktrace.trace.file.tables import Table
from leaktrace.trace.sums import joined, negated, rows_of, summed


def splice(tables: dict[str, Table], after: int | None) -> None:
    """Replaces the snapshots that the detail spans, unless that would alter the sums after it.

    `after` is the last snapshot before a hole, across which the sums are not known.
    """
    numbers = tables["detail_snapshots"].columns()["snapshot"]
    if not len(numbers) or (after is not None and numbers.min() <= after):
        return
    first, last = int(numbers.min()), int(numbers.max())
    detail = tables["detail_changes"].columns()
    start, stop = _span(tables["changes"], first, last)
    difference = summed(joined([detail, negated(rows_of(tables["changes"].columns(), slice(start, stop)))]))
    if not len(difference["bytes"]):
        tables["changes"].replace(start, stop, detail)
        tables["snapshots"].replace(*_span(tables["snapshots"], first, last), tables["detail_snapshots"].columns())


def _span(table: Table, first: int, last: int) -> tuple[int, int]:
    # `searchsorted` would copy the whole column to match the type of a Python integer.
    numbers = table.columns()["snapshot"]
    bounds = np.array([first - 1, last]).astype(numbers.dtype)
    start, stop = np.searchsorted(numbers, bounds, side="right")
    return int(start), int(max(start, stop))
