"""Shared memory: each segment counts once, in the process that keeps it alive.

That is the oldest process that opened or mapped it, else the oldest that inherited it, else, while a name that the job
gave it lasts, the nearest living relative of the last one that opened it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from leaktrace.record.collector.output import TraceOutput
from leaktrace.record.collector.stacks.stack_tree import INHERITED

if TYPE_CHECKING:
    from leaktrace.record.collector.processes.mappings import Mapping
    from leaktrace.record.collector.processes.process import Process

MOST_CREATOR_FACTS = 5000
MOST_IN_FLIGHT = 256

Identity = tuple[int, int]  # device and inode
FileStatus = tuple[Identity, int, int, int]  # with its allocated bytes, size and links


class Hold(NamedTuple):
    """Where a process first opened or mapped a segment."""

    stack: int
    label: int


AS_HEIR = Hold(INHERITED, 0)


class Segment:
    __slots__ = (
        *("identity", "creator", "is_new", "forks_before", "name", "size", "allocated", "pages", "descriptor"),
        *("openers", "keeper", "hold", "last_opener"),
    )

    def __init__(self, identity: Identity, creator: tuple[int, int], is_new: bool, forks_before: int) -> None:
        self.identity, self.creator, self.is_new, self.forks_before = identity, creator, is_new, forks_before
        self.name = ""
        self.size = self.allocated = 0
        self.pages = 0  # a bit for each that was seen in any process's mapping
        self.descriptor: tuple[int, int] | None = None  # a pid and a number through which it was last open
        self.openers: dict[Process, Hold] = {}
        self.keeper: Share | None = None
        self.hold = AS_HEIR  # at which it is charged
        self.last_opener: tuple[Process, Hold] | None = None


class Share:
    """One process's part in the job's segments. A forked child's begins at the fork, before its `process` is known.

    A segment does not list its heirs, so that a fork and an exit cost one copy of a table, and no work for each.
    """

    __slots__ = ("kept", "kept_as_heir", "opened", "process", "references")

    def __init__(self, process: Process | None) -> None:
        self.process = process
        self.references: dict[Segment, int] = {}  # descriptors and mappings, inherited or not
        self.opened: set[Segment] = set()
        self.kept: set[Segment] = set()
        self.kept_as_heir: set[Segment] = set()


class Segments:
    def __init__(self, output: TraceOutput) -> None:
        self._output = output
        self._account = output.account("shm")
        self._files: dict[Identity, Segment] = {}
        self.named: dict[str, Segment] = {}
        # Those that were opened or mapped since their sizes were last read, with the latest mapping.
        self.recent: dict[Segment, tuple[Process, Mapping] | None] = {}
        self._heirs: dict[Share, None] = {}  # oldest first
        self._unborn: dict[Share, None] = {}  # whose children have yet to start, and may never
        self._forks = 0
        # The creators of segments that lost their last holder, since one may be on its way through a socket.
        self._dropped: dict[Identity, tuple[int, int]] = {}
        self._told: set[tuple[int, int]] = set()
        self._serial = itertools.count(1)

    def anonymous(self, size: int, process: Process, stack: int) -> Segment:
        segment = Segment((0, next(self._serial)), (process.number, stack), True, self._forks)
        segment.size = size
        return segment

    def file(self, status: FileStatus, name: str, process: Process, stack: int) -> Segment | None:
        """None for a file in a folder below /dev/shm: that is someone's data, not the job's shared memory."""
        identity, allocated, size, links = status
        segment = self._files.get(identity)
        if segment is None:
            if links and not name:
                return None
            earlier = self._dropped.pop(identity, None)
            creator = earlier if earlier and size else (process.number, stack)
            self._files[identity] = segment = Segment(identity, creator, size == 0, self._forks)
        if name and links:
            self.unlink(name, unless=segment)
            self.named.pop(segment.name, None)
            segment.name, self.named[name] = name, segment
        segment.size = size
        self.measure(segment, allocated)
        self.recent.setdefault(segment, None)
        return segment

    def with_identity(self, identity: Identity) -> Segment | None:
        return self._files.get(identity)

    def files(self) -> list[Segment]:
        return list(self._files.values())

    def stacks_in_use(self) -> set[int]:
        """The keys at which a segment was made, or may yet be charged."""
        holds = {hold.stack for segment in self._files.values() for hold in segment.openers.values()}
        return holds | {segment.creator[1] for segment in self._files.values()}

    def hold(self, segment: Segment, process: Process, hold: Hold | None = None) -> None:
        """Counts one more descriptor or mapping. A part of an earlier mapping has no `hold` of its own."""
        share = process.share
        share.references[segment] = share.references.get(segment, 0) + 1
        if hold and process not in segment.openers:
            segment.openers[process] = hold
            share.opened.add(segment)
            self._recharge(segment)

    def release(self, segment: Segment, process: Process) -> None:
        share = process.share
        share.references[segment] -= 1
        if not share.references[segment]:
            del share.references[segment]
            segment.openers.pop(process, None)
            share.opened.discard(segment)
            if segment.keeper is share:
                self._recharge(segment)

    def unlink(self, name: str, unless: Segment | None = None) -> None:
        segment = self.named.get(name)
        if segment and segment is not unless:
            del self.named[name]
            segment.name = ""
            if not segment.openers:
                self._recharge(segment)

    def measure(self, segment: Segment, allocated: int) -> None:
        if segment.keeper and allocated != segment.allocated:
            self._charge(segment.keeper, segment.hold, allocated - segment.allocated, 0)
        segment.allocated = allocated

    def is_held_alone(self, segment: Segment, process: Process) -> bool:
        others = (heir for heir in self._heirs_of(segment) if heir is not process.share)
        return segment.openers.keys() <= {process} and next(others, None) is None

    # Forks and exits.

    def fork(self, parent: Process) -> Share:
        heir = Share(None)
        self._forks += 1
        if parent.share.references:
            heir.references = parent.share.references.copy()
            self._unborn[heir] = None
        return heir

    def inherit(self, heir: Share, child: Process) -> None:
        before, child.share, heir.process = child.share, heir, child
        if heir.kept_as_heir:
            self._charge(heir, AS_HEIR, _bytes_of(heir.kept_as_heir), len(heir.kept_as_heir))
        if heir in self._unborn:
            self._heirs[heir] = self._unborn.pop(heir)
            for other in self._unborn:
                if other.kept_as_heir:
                    self._hand_over(other.kept_as_heir.intersection(heir.references), other, heir)
        self.release_all(before)

    def release_all(self, share: Share) -> None:
        """For an exit or an exec, or a fork whose child never came."""
        self._heirs.pop(share, None)
        self._unborn.pop(share, None)
        if share.process:
            for segment in share.opened:
                del segment.openers[share.process]
        share.references, share.opened = {}, set()
        for heir in itertools.chain(self._heirs, self._unborn) if share.kept_as_heir else ():
            self._hand_over(share.kept_as_heir.intersection(heir.references), share, heir)
            if not share.kept_as_heir:
                break
        for segment in [*share.kept, *share.kept_as_heir]:
            self._recharge(segment)

    def _hand_over(self, segments: set[Segment], giver: Share, heir: Share) -> None:
        """What `_recharge` would do for each, at once. Workers that outlast their parent's hold inherit the same."""
        size = _bytes_of(segments)
        self._charge(giver, AS_HEIR, -size, -len(segments))
        self._charge(heir, AS_HEIR, size, len(segments))
        giver.kept_as_heir -= segments
        heir.kept_as_heir |= segments
        for segment in segments:
            segment.keeper = heir

    # Who is charged.

    def _recharge(self, segment: Segment) -> None:
        if keeper := segment.keeper:
            self._charge(keeper, segment.hold, -segment.allocated, -1)
            keeper.kept.discard(segment)
            keeper.kept_as_heir.discard(segment)
        if segment.openers:
            # Numbers rise with time, so a parent comes before the workers that serve it.
            opener = min(segment.openers, key=lambda process: process.number)
            keeper, hold = opener.share, segment.openers[opener]
            segment.last_opener = opener, hold
        elif keeper := next(self._heirs_of(segment), None):
            hold = AS_HEIR
        elif segment.name and segment.is_new and segment.last_opener:
            opener, hold = segment.last_opener
            keeper = opener.nearest_living().share
        else:
            self._drop(segment)
            return
        segment.keeper, segment.hold = keeper, hold
        (keeper.kept_as_heir if hold is AS_HEIR else keeper.kept).add(segment)
        self._charge(keeper, hold, segment.allocated, 1)

    def _heirs_of(self, segment: Segment) -> Iterator[Share]:
        heirs = itertools.chain(self._heirs, self._unborn) if segment.forks_before < self._forks else ()
        return (heir for heir in heirs if segment in heir.references)

    def _charge(self, share: Share, hold: Hold, size: int, count: int) -> None:
        if share.process:
            share.process.totals.add(self._account, hold.label, hold.stack, size, count)

    def _drop(self, segment: Segment) -> None:
        segment.keeper = None
        self.recent.pop(segment, None)
        self.named.pop(segment.name, None)
        if self._files.pop(segment.identity, None):
            self._dropped[segment.identity] = segment.creator
            if len(self._dropped) > MOST_IN_FLIGHT:
                del self._dropped[next(iter(self._dropped))]

    # Facts.

    def tell_creator(self, segment: Segment) -> None:
        keeper, (creator, made_at) = segment.keeper and segment.keeper.process, segment.creator
        if keeper and len(self._told) < MOST_CREATOR_FACTS and (segment.hold.stack, made_at) not in self._told:
            self._told.add((segment.hold.stack, made_at))
            number = self._output.stacks.number
            self._output.fact(
                "segment",
                process=keeper.number,
                stack=number(segment.hold.stack),
                creator=creator,
                creator_stack=number(made_at),
                name=segment.name or None,
            )

    def tell_left_behind(self) -> None:
        number = self._output.stacks.number
        left = [[s.name, s.allocated, s.creator[0], number(s.creator[1])] for s in self.named.values() if s.is_new]
        if left:
            self._output.fact("left_behind", segments=left)


def _bytes_of(segments: set[Segment]) -> int:
    return sum([segment.allocated for segment in segments])
