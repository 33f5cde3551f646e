"""What a running job holds at this moment, and how full its limits are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from leaktrace.analysis.watch.results import Gauge, Holding
from leaktrace.trace.file.present import Account, Present
from leaktrace.trace.resources import LIMITS, TRACED_RESOURCES

_RESIDENT = ("anonymous", "shared")


def gauges(present: Present) -> list[Gauge]:
    """One for each limit whose use is known, and one more for a device's pool."""
    found = [*_shared(present), *_of_devices(present)]
    for name in (name for name, limit in LIMITS.items() if limit.per_process):
        found += _fullest_process(present, name, (name, None, "live"))
    return found


def holdings(present: Present) -> list[Holding]:
    """At the last snapshot: each traced resource, and `resident` for the kernel's view of host memory."""
    sums: Counter[tuple[str, str | None, str, int | None, str]] = Counter()
    for number, (role, rank) in present.roles().items():
        for (resource, device, level), amount in present.processes[number].held.items():
            if resource in TRACED_RESOURCES or resource in _RESIDENT:
                sums["resident" if resource in _RESIDENT else resource, device, level, rank, role] += amount
    return [Holding(*key, amount) for key, amount in sums.items()]


def _shared(present: Present) -> Iterator[Gauge]:
    def total(*names: str) -> int:
        return sum(present.totals.get((name, None, "live"), 0) for name in names)

    memory = total(*_RESIDENT) or total("anonymous-rss")  # all that a kernel like gVisor's tells
    own = {"host": memory, "cgroup": memory, "commit": max(memory, total("heap", "mmap", "shm"))}
    own |= {"dev-shm": total("shm"), "pids": total("thread"), "nproc": total("thread")}
    for name, amount in own.items():
        if (value := present.limits.get(name)) and (used := total(name)):
            yield Gauge(name, value, used, min(amount, used))


def _of_devices(present: Present) -> Iterator[Gauge]:
    """Ranks that each see one device all call it by one name, so their use is not added up."""
    for account, total in present.totals.items():
        resource, device, level = account
        if resource == "device" and device:
            is_pool = level == "reserved" and (resource, device, "live") in present.totals
            for fullest in _fullest_process(present, device, account):
                yield fullest._replace(own=total, is_pool=is_pool)


def _fullest_process(present: Present, name: str, account: Account) -> list[Gauge]:
    found = [
        Gauge(name, value, used, used, process.facts.get("pid") or 0)
        for process in present.processes.values()
        if (used := process.held.get(account)) and (value := process.limits.get(name, present.limits.get(name)))
    ]
    return [max(found, key=lambda one: one.share)] if found else []
