"""Shared memory: each segment counts once, in the process that keeps it alive."""

from __future__ import annotations

import itertools
import os
from typing import TYPE_CHECKING, NamedTuple

from leaktrace.record.collector.journal import Journal

if TYPE_CHECKING:
    from leaktrace.record.collector.process import Process

FOLDER = "/dev/shm"
STATS_PER_CHECK = 200
MOST_CREATOR_FACTS = 5000
MOST_IN_FLIGHT = 256

Identity = tuple[int, int]  # device and inode
FileStatus = tuple[Identity, int, int, int]  # with its allocated bytes, size and links


class Hold(NamedTuple):
    """One process's descriptors and mappings of a segment, at the stack of the first."""

    stack: int
    label: int
    inherited: bool
    references: int = 1


class Segment:
    __slots__ = ("allocated", "charge", "creator", "descriptor", "holds", "identity", "is_new", "name", "size")

    def __init__(self, identity: Identity, creator: tuple[int, int], is_new: bool) -> None:
        self.identity, self.creator, self.is_new = identity, creator, is_new
        self.name = ""
        self.size = self.allocated = 0
        self.holds: dict[Process, Hold] = {}
        self.descriptor: tuple[int, int] | None = None  # a pid and a number through which it was last open
        self.charge: tuple[Process, Hold, int] | None = None


class Segments:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._account = journal.account("shm")
        self._all: dict[Identity, Segment] = {}
        self._named: dict[str, Segment] = {}
        # The creators of segments that lost their last holder, since one may be on its way through a socket.
        self._dropped: dict[Identity, tuple[int, int]] = {}
        self._told: set[tuple[int, int]] = set()
        self._serial = itertools.count(1)

    def anonymous(self, size: int, process: Process, stack: int) -> Segment:
        identity = (0, next(self._serial))
        self._all[identity] = segment = Segment(identity, (process.number, stack), True)
        segment.size = size
        return segment

    def file(self, status: FileStatus, name: str, process: Process, stack: int) -> Segment | None:
        """None for a file in a folder below /dev/shm: that is someone's data, not the job's shared memory."""
        identity, allocated, size, links = status
        segment = self._all.get(identity)
        if segment is None:
            if links and not name:
                return None
            earlier = self._dropped.pop(identity, None)
            creator = earlier if earlier and size else (process.number, stack)
            self._all[identity] = segment = Segment(identity, creator, size == 0)
        if name and links:
            self.unlink(name, unless=segment)
            self._named.pop(segment.name, None)
            segment.name, self._named[name] = name, segment
        segment.size, segment.allocated = size, allocated
        if segment.charge:
            self._recharge(segment)
        return segment

    def hold(self, segment: Segment, process: Process, hold: Hold) -> None:
        self._all[segment.identity] = segment
        if earlier := segment.holds.get(process):
            kept = hold if earlier.inherited and not hold.inherited else earlier
            hold = kept._replace(references=earlier.references + 1)
        segment.holds[process] = hold
        self._recharge(segment)

    def release(self, segment: Segment, process: Process) -> None:
        hold = segment.holds.pop(process)
        if hold.references > 1:
            segment.holds[process] = hold._replace(references=hold.references - 1)
        else:
            self._recharge(segment)

    def unlink(self, name: str, unless: Segment | None = None) -> None:
        segment = self._named.get(name)
        if segment and segment is not unless:
            del self._named[name]
            segment.name = ""
            self._recharge(segment)

    def pass_on(self, process: Process) -> None:
        """Moves the segments that only their names keep alive away from a process that has ended."""
        for segment in list(self._named.values()):
            if segment.charge and segment.charge[0] is process:
                self._recharge(segment)

    def _recharge(self, segment: Segment) -> None:
        before, segment.charge = segment.charge, None
        if before:
            before[0].book.add(self._account, before[1].label, before[1].stack, -before[2], -1)
        if segment.holds:
            # Numbers rise with time, so a parent comes before the workers that serve it.
            keeper = min(segment.holds, key=lambda process: (segment.holds[process].inherited, process.number))
            hold = segment.holds[keeper]
        elif segment.name and segment.is_new and before:
            keeper, hold = before[0].nearest_living(), before[1]
        else:
            self._drop(segment)
            return
        segment.charge = (keeper, hold, segment.allocated)
        keeper.book.add(self._account, hold.label, hold.stack, segment.allocated, 1)

    def _drop(self, segment: Segment) -> None:
        del self._all[segment.identity]
        self._named.pop(segment.name, None)
        self._dropped[segment.identity] = segment.creator
        if len(self._dropped) > MOST_IN_FLIGHT:
            del self._dropped[next(iter(self._dropped))]

    def check(self) -> None:
        """Asks the kernel about the segments that have waited longest: writes allocate pages, and no hook sees them."""
        for segment in list(itertools.islice(self._all.values(), STATS_PER_CHECK)):
            self._all[segment.identity] = self._all.pop(segment.identity)
            self._tell_creator(segment)
            self._stat(segment)

    def check_held(self, process: Process, jobs_folder: str) -> None:
        """The same for those of a process that has just died, and may have taken the way to its /dev/shm with it."""
        for segment in [segment for segment in self._all.values() if process in segment.holds]:
            self._stat(segment, jobs_folder)

    def unmeasured(self) -> list[Segment]:
        """Those not yet full that only a mapping leads to."""
        return [s for s in self._all.values() if s.allocated < s.size and not s.name and not s.descriptor]

    def measure(self, segment: Segment, allocated: int) -> None:
        if allocated != segment.allocated:
            segment.allocated = allocated
            self._recharge(segment)

    def _stat(self, segment: Segment, jobs_folder: str = FOLDER) -> None:
        if segment.descriptor:
            status = _stat("/proc/{}/fd/{}".format(*segment.descriptor))
            if status and (status.st_dev, status.st_ino) == segment.identity:
                self.measure(segment, status.st_blocks * 512)
            else:
                segment.descriptor = None
        if segment.name and segment.charge and (folder := _folder_of(segment, segment.charge[0].pid, jobs_folder)):
            status = _stat(f"{folder}/{segment.name}")
            if status and status.st_ino == segment.identity[1]:
                self.measure(segment, status.st_blocks * 512)
            else:
                self.unlink(segment.name)

    def _tell_creator(self, segment: Segment) -> None:
        if not segment.charge or len(self._told) >= MOST_CREATOR_FACTS:
            return
        (keeper, hold, _), (creator, made_at) = segment.charge, segment.creator
        if (hold.stack, made_at) not in self._told:
            self._told.add((hold.stack, made_at))
            number = self._journal.stacks.number
            self._journal.fact(
                "segment",
                process=keeper.number,
                stack=number(hold.stack),
                creator=creator,
                creator_stack=number(made_at),
                name=segment.name or None,
            )

    def report_left_behind(self) -> None:
        for segment in list(self._named.values()):
            self._stat(segment)
        number = self._journal.stacks.number
        left = [[s.name, s.allocated, s.creator[0], number(s.creator[1])] for s in self._named.values() if s.is_new]
        if left:
            self._journal.fact("left_behind", segments=left)


def _folder_of(segment: Segment, pid: int, jobs_folder: str) -> str | None:
    """The job may have mounted a /dev/shm of its own."""
    for folder in (FOLDER, jobs_folder, f"/proc/{pid}/root{FOLDER}"):
        if (status := _stat(folder)) and status.st_dev == segment.identity[0]:
            return folder
    return None


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None
