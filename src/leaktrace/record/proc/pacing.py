"""Decides when the slow readings are taken."""

from __future__ import annotations

SHARE = 0.005  # of a core, in the long run
CAPACITY = 1.0  # seconds of reading that can be saved up
SPENDING_TIME = 10.0  # seconds over which what was saved is spent
SHORTEST_INTERVAL = 0.15  # seconds between the starts of two scans
MOST_PATIENCE = 8  # times SPENDING_TIME, while scans find what was expected
LONGEST_STALL = 0.25  # seconds of reading in one tick, during which no ring is drained


class Pacer:
    """Starts *scans*, in each of which every process's shares are read once, as often as its share of a core allows.

    A fork or an exit changes the shares of all who map the same pages, so they add up only if read together.
    A reading also stalls the process's own calls of mmap, so scans grow rarer while they find what was expected.
    """

    def __init__(self) -> None:
        self.scan = 0
        self._tokens = CAPACITY
        self._now = self._began = float("-inf")
        self._scan_cost = self._tick_cost = 0.0
        self._patience = 1

    def advance(self, now: float) -> bool:
        """Whether `now` begins a tick."""
        if now <= self._now:
            return False
        unfinished = self._tick_cost >= LONGEST_STALL
        self._tokens = min(CAPACITY, self._tokens + (now - self._now) * SHARE)
        self._now, self._tick_cost = now, 0.0
        share = SHARE + max(self._tokens, 0) / SPENDING_TIME / self._patience
        interval = max(SHORTEST_INTERVAL, self._scan_cost / share)
        if not unfinished and self._tokens >= 0 and now - self._began >= interval:
            self.scan += 1
            self._patience = min(2 * self._patience, MOST_PATIENCE)
            self._began, self._scan_cost = now, 0.0
        return True

    def note_change(self) -> None:
        """The shares are not what the counters had suggested, or are about to change."""
        self._patience = 1

    def is_due(self, last_scan: int) -> bool:
        return last_scan < self.scan and self._tick_cost < LONGEST_STALL

    def spend(self, seconds: float) -> None:
        self._tokens -= seconds
        self._scan_cost += seconds
        self._tick_cost += seconds
