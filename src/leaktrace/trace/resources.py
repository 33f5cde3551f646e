"""What a job can run out of, and the limits that it can meet: one row for each.

The collector imports this, so it uses the standard library alone.
"""

from __future__ import annotations

from typing import NamedTuple

# Less growth than this in a whole run is within what caches, pools and allocators do by themselves.
LEAST_BYTES = 4 << 20
LEAST_COUNT = 3
# Readings come a second or two apart, and allocators ask the kernel for more than they were asked for.
NEARLY_FULL = 0.9  # of a limit
LONGEST_READING_PAUSE = 2.5  # seconds
MOST_MISSED_PEAKS = 8  # that are looked for between two readings: those highest above them


class Resource(NamedTuple):
    name: str  # in traces and in JSON
    label: str  # in a report
    verb: str = "allocated"  # what a site did
    noun: str | None = None  # what one is called, if it is counted and not measured in bytes
    limits: tuple[str, ...] = ()  # those that it counts against, beside its device's capacity
    traced: bool = False  # the hooks see it, with stacks; the others are the kernel's view, or conclusions
    host_level: str | None = None  # the level of it that is part of the host memory that the hooks see

    @property
    def counted(self) -> bool:
        return self.noun is not None

    @property
    def least_growth(self) -> int:
        return LEAST_COUNT if self.counted else LEAST_BYTES


class Limit(NamedTuple):
    name: str  # in traces and in JSON
    label: str  # what fills up
    setting: str | None = None  # what sets it, for a user to search for
    noun: str | None = None  # what it counts, if not bytes
    per_process: bool = False
    command: str | None = None  # that shows it in a shell


_RESIDENT = ("cgroup", "host")
_PRIVATE = (*_RESIDENT, "address-space", "data", "commit", "maps")
_SHARED = ("dev-shm", *_RESIDENT, "address-space", "maps")
_TASKS = ("pids", "nproc")

RESOURCES = {
    row.name: row
    for row in (
        Resource("heap", "heap", limits=_PRIVATE, traced=True, host_level="live"),
        Resource("mmap", "mapped memory", "mapped", limits=_PRIVATE, traced=True, host_level="live"),
        Resource("shm", "shared memory", limits=_SHARED, traced=True, host_level="live"),
        Resource("pinned", "pinned memory", limits=_RESIDENT, traced=True, host_level="reserved"),
        Resource("device", "device", traced=True),
        Resource("fd", "descriptors", "opened", "descriptor", ("fd",), traced=True),
        Resource("thread", "threads", "started", "thread", (*_TASKS, "address-space", "data"), traced=True),
        Resource("process", "processes", "started", "process", (*_TASKS, *_RESIDENT, "commit"), traced=True),
        Resource("maps", "mapping count", "mapped", "mapping", ("maps",)),
        Resource("resident", "host memory", limits=_RESIDENT),
        Resource("fragmentation", "fragmentation", limits=_PRIVATE),
        Resource("copy-on-write", "copy-on-write", limits=_RESIDENT),
        Resource("unexplained", "unexplained memory", limits=_PRIVATE),
    )
}

LIMITS = {
    row.name: row
    for row in (
        Limit("host", "the whole machine's memory"),
        Limit("cgroup", "the cgroup's memory"),
        Limit("dev-shm", "/dev/shm"),
        Limit("commit", "committed memory", "vm.overcommit_memory=2"),
        Limit("address-space", "address space", "RLIMIT_AS", per_process=True, command="ulimit -v"),
        Limit("data", "private memory", "RLIMIT_DATA", per_process=True, command="ulimit -d"),
        Limit("fd", "descriptors", "RLIMIT_NOFILE", "descriptor", per_process=True, command="ulimit -n"),
        Limit("maps", "mappings", "vm.max_map_count", "mapping", per_process=True),
        Limit("pids", "the cgroup's threads", "pids.max", "thread"),
        Limit("nproc", "the user's threads", "RLIMIT_NPROC", "thread", command="ulimit -u"),
    )
}

COUNT_UNTOUCHED = ("address-space", "data", "commit")  # the limits that count pages which were never written
TRACED_RESOURCES = tuple(name for name, row in RESOURCES.items() if row.traced)
COUNTED_RESOURCES = tuple(name for name, row in RESOURCES.items() if row.counted)


def resource_of(name: str) -> Resource:
    """A later release may write a resource that this one has no row for. It is taken for bytes with no limit."""
    return RESOURCES.get(name) or Resource(name, name)


def limit_of(name: str) -> Limit:
    """Any other name is that of a device, whose limit is its capacity."""
    return LIMITS.get(name) or Limit(name, name)


def is_counted(name: str) -> bool:
    """Whether a resource, or the use of a limit, is a count and not bytes."""
    return resource_of(name).counted or bool(limit_of(name).noun)
