"""How what tests left came about in time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from leaktrace.analysis.leaks.sampling import sampling_variance
from leaktrace.analysis.leaks.suites.left import Left
from leaktrace.analysis.usage.levels import amount_column
from leaktrace.trace.recording import Recording


def variance_of(recording: Recording, left: Iterable[Left]) -> float:
    """Of their sum. Only the heap is sampled."""
    sizes, counts = np.array([(one.amount, one.blocks) for one in left if one.resource == "heap"]).reshape(-1, 2).T
    return float(sampling_variance(sizes, counts, max(job.sample_bytes for job in recording.jobs)).sum())


class Levels:
    def __init__(self, recording: Recording) -> None:
        self._recording, self.times = recording, recording.snapshots.time.to_numpy()
        self._rows_of_label = recording.changes.groupby("label").indices

    def rows_of(self, labels: Iterable[int]) -> pd.DataFrame:
        rows = [self._rows_of_label[label] for label in labels if label in self._rows_of_label]
        return self._recording.changes.take(np.concatenate([np.zeros(0, int), *rows]))

    def seen_after(self, time: float) -> float:
        """When the next snapshot came, or else the last."""
        return float(self.times[min(np.searchsorted(self.times, time), len(self.times) - 1)])

    def of(self, left: Sequence[Left]) -> np.ndarray:
        """At each snapshot up to the end of the tests, how much of it was there for good. All is of one account."""
        keys = {(one.test.process, one.account, one.label, one.stack) for one in left}
        rows = self.rows_of({one.label for one in left})
        rows = rows[pd.MultiIndex.from_frame(rows[["process", "account", "label", "stack"]]).isin(keys)]
        steps = np.bincount(rows.snapshot, rows[amount_column(left[0].resource)], len(self.times))
        levels = np.cumsum(steps)
        levels[self.times >= self.seen_after(max(one.test.end for one in left))] = sum(one.amount for one in left)
        return np.asarray(np.minimum.accumulate(levels[::-1])[::-1])
