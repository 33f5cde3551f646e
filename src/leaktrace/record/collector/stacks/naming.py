"""Names the frames of the stacks that the trace uses, while the sources and binaries are still at hand."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple

from leaktrace.record.collector.stacks.sources import Source
from leaktrace.record.collector.stacks.stack_tree import StackTree
from leaktrace.record.symbols.elf import name_addresses
from leaktrace.trace.frame_kinds import IMPORT, RUNTIME, USER, python_kind

OWNER_BYTES = 450  # what Python needs for one, beside its text
LEFT_OUT = 0  # the owner of a frame that stands for others; no shim uses this key
# A period ends whenever too many definitions wait (`TraceOutput.make_room`).
# A stack's definition is kept for two periods, and may come in the period after its owners'.
PERIODS_KEPT = 3
# Kinds of owner: the user's Python code, other Python code that can be a site, and the rest.
OWN, INSTALLED, OTHER = range(3)


class Owner(NamedTuple):
    is_python: bool
    path: str
    name: str  # a Python function's, or a native module's build id


class Namer:
    def __init__(self, tree: StackTree) -> None:
        self._tree = tree
        self._owners = {LEFT_OUT: Owner(True, "", "<frames left out>")}
        self._kinds: dict[int, int] = {}
        self._period = 0
        self._last_sent: dict[int, int] = {}
        self._next_frame = 0
        self._waiting: dict[int, list[int]] = defaultdict(list)
        self._files: set[str] = set()
        self.controls: list[list[Any]] | None = None  # rows of a `control` fact, once the trace is to have them
        self.weight = 0  # in bytes, of the owners that have come since `forget_oldest`

    def define(self, key: int, owner: Owner, pid: int, folder: str) -> None:
        if key not in self._owners:
            self._owners[key] = owner = owner._replace(path=_absolute(owner.path, pid, folder))
            self._kinds[key] = _kind(owner)
            self.weight += OWNER_BYTES + len(owner.path) + len(owner.name)
        self._last_sent[key] = self._period

    def forget_oldest(self) -> None:
        """Begins a period. The shims must then be asked to send their owners again."""
        self._period, self.weight = self._period + 1, 0
        for key in [key for key, period in self._last_sent.items() if period <= self._period - PERIODS_KEPT]:
            del self._owners[key], self._kinds[key], self._last_sent[key]

    def kinds(self, owners: Iterable[int]) -> bytes:
        """As bytes, which can be searched without a loop in Python."""
        return bytes(map(self._kinds.get, owners, repeat(OTHER)))

    def is_in_known_file(self, owner: int) -> bool:
        """Whether the trace already has a line of the same file."""
        return self._owners[owner].path in self._files

    def take(self) -> list[list[Any]]:
        """Entries of a `frames` fact for the tree's new frames, and for any whose owner came late."""
        for frame in range(self._next_frame, self._tree.frame_count):
            self._waiting[self._tree.frame(frame)[0]].append(frame)
        self._next_frame = self._tree.frame_count
        entries: list[list[Any]] = []
        source: Source | None = None  # the owners are in order of file
        for key in sorted(self._waiting.keys() & self._owners.keys(), key=self._owners.__getitem__):
            owner, numbers = self._owners[key], self._waiting.pop(key)
            positions = [self._tree.frame(number)[1] for number in numbers]
            if owner.is_python:
                self._files.add(owner.path)
                if source is None or source.path != owner.path:
                    source = Source(owner.path, whole_statements=_kind(owner) == OWN)
                for number, line in zip(numbers, positions):
                    entries.append([number, "python", owner.path, line, owner.name, None, source.text_at(line)])
                    if self.controls is not None and (headers := source.headers_at(line)):
                        self.controls.append([owner.path, line, headers])
            else:
                for number, name in zip(numbers, name_addresses(owner.path, owner.name, positions)):
                    entries.append([number, "native", None, None, name, owner.path, None])
        return entries


def _kind(owner: Owner) -> int:
    # Without its lines, a script in `bin` cannot be told from a stub. To keep a frame too many does no harm.
    kind = python_kind(owner.path) if owner.is_python else RUNTIME
    return OTHER if kind in (IMPORT, RUNTIME) else OWN if kind == USER else INSTALLED


def _absolute(path: str, pid: int, folder: str) -> str:
    """Python before 3.9 names the script as it was typed."""
    if not path or path.startswith(("/", "<")):
        return path
    for start in (os.path.realpath(f"/proc/{pid}/cwd"), folder):
        whole = os.path.normpath(os.path.join(start, path))
        if os.path.exists(whole):
            return whole
    return path
