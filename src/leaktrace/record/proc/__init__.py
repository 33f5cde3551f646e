"""The kernel's view of a job, from /proc and the cgroup files. Nothing here raises when a process vanishes."""

from leaktrace.record.proc.pages import Pages
from leaktrace.record.proc.probe import KernelProbe
from leaktrace.record.proc.processes import (
    Stat,
    children,
    descendants,
    lacks_ring,
    open_descriptors,
    read_command,
    read_environment,
    read_stat,
    status_through,
)
from leaktrace.record.proc.regions import Region, regions
from leaktrace.record.proc.rlimits import mapped_sizes, process_limits

__all__ = [
    "KernelProbe",
    "Pages",
    "Region",
    "Stat",
    "children",
    "descendants",
    "lacks_ring",
    "mapped_sizes",
    "open_descriptors",
    "process_limits",
    "read_command",
    "read_environment",
    "read_stat",
    "regions",
    "status_through",
]
