"""How often a running verdict may be refreshed: it shares a machine with the job."""

from __future__ import annotations

import time

from leaktrace.record.budget import Budget

SHARE_OF_A_CORE = 0.014  # of the 2% that is promised; the rest is for following the trace in between
_START_SECONDS = 0.75  # of CPU: about what loading the analysis takes
_URGENT_SECONDS = 1.5  # of CPU, more, kept for a job that is about to die


class Pace:
    def __init__(self) -> None:
        self._budget, self._began = Budget(_START_SECONDS + _URGENT_SECONDS, SHARE_OF_A_CORE), time.monotonic()

    def allows(self, urgent: bool = False) -> bool:
        return self._budget.left(time.monotonic() - self._began) > (0 if urgent else _URGENT_SECONDS)

    def spend(self, seconds: float, is_first: bool = False) -> None:
        """The first verdict is charged no more than a start: reading all of the run so far takes far less than
        SHARE_OF_A_CORE of the time that the run took."""
        self._budget.spend(min(seconds, _START_SECONDS) if is_first else seconds)
