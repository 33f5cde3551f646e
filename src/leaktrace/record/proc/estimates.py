"""Each process's share of the job's resident memory, between the slow readings and when those disagree.

A share is true only beside the others of its moment, and a fork or an exit changes them all. The counters are always
fresh, and give a bound: the job has at least every page that one process maps. So a process answers for whatever it
maps and no other is known to be charged with, and the sum never dips as workers come and go.
"""

from __future__ import annotations

from leaktrace.record.proc.memory import Counters, Shares


class Estimate:
    """Its shares as last read, and since then moved by the change in its counters."""

    def __init__(self, pid: int, counters: Counters, shares: Shares, scan: int, forked: bool) -> None:
        self.pid, self.counters, self.shares, self.scan, self.forked = pid, counters, shares, scan, forked
        self.inherited = counters.anonymous if forked else 0  # at most this much is also its parent's
        self.parents_size = self.inherited  # when this one was first read
        self.parent: Estimate | None = None
        self.forks: dict[Estimate, None] = {}  # oldest first
        self.anonymous = 0
        # How much of its forks' shares may be of its pages, and how much of those and its own of its parent's.
        self.lent = self.borrowed = 0
        self.counted_shared = 0

    def carry_forward(self, counters: Counters) -> None:
        shares = self.shares
        # A process goes on allocating while it is scanned, so fresh shares are older than the counters beside them.
        growth = counters.anonymous - (self.counters.anonymous if shares.undivided is None else shares.undivided)
        self.counters = counters
        self.shares = Shares(
            anonymous=_clamp(shares.anonymous + growth, counters.anonymous),
            # A page that it has begun to map may be one that others map already, so only the bound follows a rise.
            shared=shares.shared if counters.shared is None else min(shares.shared, counters.shared),
            private=max(0, shares.private + growth),
            private_anonymous=max(0, shares.private_anonymous + growth),
            maps=shares.maps,
        )


class Estimates:
    def __init__(self) -> None:
        self.by_pid: dict[int, Estimate] = {}  # parents before their children
        self._moved: dict[int, Estimate] = {}
        self._shared = 0  # the sum of the shares
        self._most_shared: Estimate | None = None  # the one that maps the most shared memory

    def add(self, estimate: Estimate, parent: Estimate | None) -> None:
        self.by_pid[estimate.pid] = estimate
        _link(estimate, parent)
        if parent:
            estimate.parents_size = parent.counters.anonymous
            # A first reading may come after a fork has allocated much, and its parent's size is then the better bound.
            # Not for workers, which would each claim whatever their parent had freed since it forked them.
            parent.inherited = min(parent.inherited, parent.parents_size)

    def remove(self, pid: int) -> None:
        gone = self.by_pid.pop(pid, None)
        if gone is None:
            return
        self._moved.pop(pid, None)
        parent = lowest = gone.parent
        _link(gone, None)
        if gone.forks:
            # The oldest orphan maps what its parent did, and takes its place.
            heir, *others = gone.forks
            heir.inherited = min(heir.inherited, gone.inherited)
            _link(heir, lowest)
            for other in others:
                _link(other, heir)
            lowest = heir
        self._settle_upwards(lowest)
        self._shared -= gone.counted_shared
        if parent and parent.counters.shared is not None:
            # The segments that a fork maps are, as a rule, its parent's too.
            shared = min(parent.shares.shared + gone.counted_shared, parent.counters.shared)
            parent.shares = parent.shares._replace(shared=shared)
            self.update(parent)
        if gone is self._most_shared:
            self._most_shared = max(self.by_pid.values(), key=_mapped_shared, default=None)
        if self._most_shared:
            self._moved[self._most_shared.pid] = self._most_shared

    def update(self, estimate: Estimate) -> None:
        """After its counters or shares have changed."""
        self._settle_upwards(estimate)
        self._shared += estimate.shares.shared - estimate.counted_shared
        estimate.counted_shared = estimate.shares.shared
        before = self._most_shared or estimate
        self._most_shared = max(before, estimate, key=_mapped_shared)
        self._moved.update((one.pid, one) for one in (estimate, before))

    def shares_of(self, estimate: Estimate) -> dict[str, int]:
        shared = estimate.counted_shared
        if estimate is self._most_shared:
            shared += max(0, _mapped_shared(estimate) - self._shared)
        return {"anonymous": estimate.anonymous, "shared": shared}

    def take_moved(self) -> dict[int, dict[str, int]]:
        moved, self._moved = self._moved, {}
        return {pid: self.shares_of(estimate) for pid, estimate in moved.items()}

    def _settle_upwards(self, estimate: Estimate | None) -> None:
        while estimate:
            shares, own = estimate.shares, estimate.counters.anonymous - estimate.inherited
            estimate.anonymous = max(shares.anonymous, own - estimate.lent)
            # Its parent has none of what it has added since the fork, nor of its private pages.
            borrowed = max(0, estimate.lent + estimate.anonymous - max(0, own, shares.private_anonymous))
            if estimate.parent:
                estimate.parent.lent += borrowed - estimate.borrowed
            estimate.borrowed = borrowed
            self._moved[estimate.pid] = estimate
            estimate = estimate.parent


def _link(estimate: Estimate, parent: Estimate | None) -> None:
    if estimate.parent:
        del estimate.parent.forks[estimate]
        estimate.parent.lent -= estimate.borrowed
    estimate.parent = parent
    if parent:
        parent.forks[estimate] = None
        parent.lent += estimate.borrowed


def _mapped_shared(estimate: Estimate) -> int:
    return estimate.counters.shared or 0


def _clamp(value: int, most: int) -> int:
    return max(0, min(value, most))
