"""Gives the stack behind each of the shim's keys a number in the trace, in as much detail as there is room for.

A definition waits here until a row uses it. Most never hold anything at a snapshot, so those that have waited longest
are forgotten, and the shim is asked to send each again when it next occurs.
"""

from __future__ import annotations

from typing import NamedTuple

from leaktrace.record.collector.stacks.naming import Namer
from leaktrace.record.collector.stacks.shortening import Shortener
from leaktrace.record.collector.stacks.stack_tree import INHERITED, UNATTRIBUTED, StackTree

ENTRY_BYTES = 250  # what Python needs for a definition, beside its frames
MUCH_CHURN = 4 << 20  # bytes: 16 samples by default, from where a stack's figure is more than chance


class Room(NamedTuple):
    """How full the tree may be for a new stack to be added in each form."""

    whole: float
    outline: float
    site: float


# The stacks that matter less stop first, and each shorter form has room left when the longer one has none.
HOLDING = Room(whole=0.70, outline=0.80, site=0.90)
CHURNING_MUCH = Room(whole=0.45, outline=0.55, site=0.85)
CHURNING_LITTLE = Room(whole=0.20, outline=0.35, site=0.60)


class Definition(NamedTuple):
    origin: int  # a key
    frames: bytes  # `lt_frame`s, innermost first


class Stacks:
    def __init__(self, tree: StackTree, namer: Namer) -> None:
        self._tree, self._shortener = tree, Shortener(tree, namer)
        self._own = {UNATTRIBUTED: UNATTRIBUTED, INHERITED: INHERITED}  # as bounded as the tree, so kept for good
        self._shared: dict[int, int] = {}  # keys that stand under another's number, kept while they are in use
        self._newer: dict[int, Definition] = {}
        self._older: dict[int, Definition] = {}
        self._undefined: set[int] = set()
        self._newly_undefined: set[int] = set()
        self.weight = 0  # in bytes, of what has come since `forget_older`
        self.edition = 0  # when it rises, the shims send their definitions again
        self.shortened = False  # whether a stack that held something has been shortened

    def define(self, key: int, origin: int, frames: bytes) -> None:
        if key in self._undefined:
            self._undefined.remove(key)
            self._add(Definition(origin, frames), HOLDING, self._own[key])
        elif key not in self._own and key not in self._newer:
            self._older.pop(key, None)
            self._newer[key] = Definition(origin, frames)
            self.weight += ENTRY_BYTES + len(frames)

    def number(self, key: int) -> int:
        """For a stack that holds something. It stays the same for as long as a row has the key."""
        number = self._own.get(key)
        return self._number(key, HOLDING) if number is None else number

    def number_for_churn(self, key: int, size: int) -> int:
        """A stack that is shortened here may still be kept whole once it holds something."""
        number = self._own.get(key)
        if number is not None:
            return number
        return self._number(key, CHURNING_MUCH if size >= MUCH_CHURN else CHURNING_LITTLE)

    def stale(self) -> set[int]:
        """The keys that `forget_older` will forget, unless they are in use."""
        return (self._older.keys() | self._shared.keys()) - self._newer.keys()

    def forget_older(self, in_use: set[int]) -> None:
        """The newer ones stay for the records that are on their way."""
        in_use = in_use | {definition.origin for definition in self._newer.values()}
        for key in in_use & self._older.keys():
            self.number(key)
        self._shared = {key: number for key, number in self._shared.items() if key in in_use}
        self._older, self._newer, self.weight = self._newer, {}, 0
        self.edition += 1

    def ask_for_missing(self) -> None:
        """A shim does not know of a definition that was damaged in the ring."""
        if not self._newly_undefined.isdisjoint(self._undefined):
            self.edition += 1
        self._newly_undefined.clear()

    def _number(self, key: int, room: Room) -> int:
        if key in self._shared:
            return self._shared[key]
        definition = self._newer.get(key) or self._older.get(key)
        if definition is None:
            return self._await(key, room)
        number, is_own = self._add(definition, room)
        if is_own:
            self._own[key] = number
            self._older.pop(key, None)
            if self._newer.pop(key, None):
                self.weight -= ENTRY_BYTES + len(definition.frames)
        elif room is HOLDING:
            self._shared[key] = number
        return number

    def _await(self, key: int, room: Room) -> int:
        if self._tree.fullness() < room.site:
            self._own[key] = self._tree.reserve()
            self._undefined.add(key)
            self._newly_undefined.add(key)
            return self._own[key]
        if room is HOLDING:
            self._shared[key] = UNATTRIBUTED
            self.weight += ENTRY_BYTES
        return int(UNATTRIBUTED)

    def _add(self, definition: Definition, room: Room, reserved: int = 0) -> tuple[int, bool]:
        """Its number, and whether that is a new one for the whole stack."""
        tree, origin = self._tree, self.number(definition.origin)
        next_number = tree.stacks
        number = tree.add(origin, definition.frames, room.whole, reserved)
        if number is not None:
            return number, number == next_number
        self.shortened |= room is HOLDING
        for keeps_origin, frames, limit in self._shortener.forms(definition.frames, room.outline, room.site):
            number = tree.add(origin if keeps_origin else UNATTRIBUTED, frames, limit, reserved)
            if number is not None:
                return number, False
        return (tree.add(origin, b"", 0, reserved) if reserved else origin), False
