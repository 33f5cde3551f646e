"""What watching a running job concludes. They pass between processes as JSON, so they are flat."""

from __future__ import annotations

from typing import NamedTuple

WARN_SECONDS = 3600.0
# A forecast is believed for this many times as long as its growth has lasted. A cache, a queue or an evaluation often
# grows at a rate that would fill the machine in minutes, and stops after a hundredth of the way.
REACH = 20


class Gauge(NamedTuple):
    """How full one limit is. Of a device, and of a limit that each process has, it tells of the fullest process."""

    limit: str  # a name in `trace.resources.LIMITS`, or a device's name
    value: int
    used: int
    own: int  # what the job holds of that; on a device, all its processes
    pid: int | None = None  # None if the limit is shared, and then with other programs too
    is_pool: bool = False  # `used` is what a framework has reserved, which it may keep full on purpose

    @property
    def share(self) -> float:
        return self.used / self.value


class Holding(NamedTuple):
    """What the processes of one rank and role hold of one resource."""

    resource: str
    device: str | None
    level: str
    rank: int | None
    role: str
    amount: int


class Growth(NamedTuple):
    """A finding of the running verdict."""

    resource: str
    device: str | None
    rank: int | None
    role: str | None
    site: str  # `train.py:41`; empty if it has none
    per_second: float
    limit: str | None  # that it reaches first
    seconds_left: float | None
