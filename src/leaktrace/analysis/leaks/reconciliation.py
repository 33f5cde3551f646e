"""Splits the growth that the kernel saw into parts that add up to it."""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.leaks.resident import Resident
from leaktrace.analysis.leaks.rounds import Rounds
from leaktrace.analysis.results import Reconciliation
from leaktrace.analysis.usage.levels import knows_shares
from leaktrace.analysis.usage.totals import ROLES, Totals
from leaktrace.trace.recording import Recording


def reconcile(recording: Recording, rounds: Rounds, totals: Totals, processes: Resident) -> Reconciliation | None:
    """Compares the moments of least resident memory in the first round after warm-up and in the last."""
    resident = totals.resident()
    if len(rounds) < 2 or not resident.any() or not knows_shares(recording):
        return None
    own, copied, reserved = (
        np.sum([level(role) for role in ROLES], axis=0)
        for level in (processes.own, processes.copied, processes.reserved)
    )
    steady = own + copied + totals.of("shm")
    compared = (min(rounds.warm_up, len(rounds) - 2), len(rounds) - 1)
    start, end = (rounds.bounds[n] + int(steady[rounds.bounds[n] : rounds.bounds[n + 1]].argmin()) for n in compared)

    def growth(levels: np.ndarray) -> int:
        return int(levels[end] - levels[start])

    parts = {name: growth(totals.of(name)) for name in ("heap", "mmap", "shm")} | {"pinned": growth(totals.pinned())}
    parts["fragmentation"] = growth(reserved) - parts["heap"] if reserved[start] else 0
    # Pages that are no process's own are copies, whether the child wrote to them or the parent did.
    forks = totals.of("anonymous-rss", forked=True)[[start, end]].any()
    parts["copy-on-write"] = growth(totals.of("anonymous") - own) if forks else 0
    rest = growth(resident) - sum(parts.values())
    # Only memory that was newly allocated can be newly untouched. A segment is, until its keeper reads it.
    unread = max(parts["shm"] - growth(totals.of("shared")), 0)
    parts["untouched"] = max(min(rest, 0), -max(parts["heap"] + parts["mmap"] + parts["fragmentation"], 0) - unread)
    parts["unexplained"] = rest - parts["untouched"]
    times = recording.snapshots.time
    return Reconciliation(float(times.iat[start]), float(times.iat[end]), growth(resident), tuple(parts.items()))
