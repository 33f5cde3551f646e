"""Names the frames of the stacks that the trace uses, while the sources and binaries are still at hand."""

from __future__ import annotations

import os
import tokenize
from collections import defaultdict
from typing import Any, NamedTuple

from leaktrace.record.collector.stack_tree import StackTree
from leaktrace.record.symbols import name_addresses

LONGEST_LINE = 240
LARGEST_SOURCE = 16 << 20
MOST_OWNERS = 100_000


class Owner(NamedTuple):
    is_python: bool
    path: str
    name: str  # a Python function's, or a native module's build id


class Namer:
    def __init__(self, tree: StackTree) -> None:
        self._tree = tree
        self._owners: dict[int, Owner] = {}
        self._named: set[int] = set()
        self._waiting: dict[int, list[int]] = defaultdict(list)

    def define(self, key: int, owner: Owner, pid: int, folder: str) -> None:
        if key not in self._owners and len(self._owners) < MOST_OWNERS:
            self._owners[key] = owner._replace(path=_absolute(owner.path, pid, folder))

    def take(self, frames: list[int]) -> list[list[Any]]:
        """Entries of a `frames` fact for those of `frames` that are new, and for any whose owner came late."""
        for frame in set(frames) - self._named:
            self._named.add(frame)
            self._waiting[self._tree.frames[frame][0]].append(frame)
        entries: list[list[Any]] = []
        sources = _Sources()
        for key in sorted(self._waiting.keys() & self._owners.keys(), key=self._owners.__getitem__):
            owner, numbers = self._owners[key], self._waiting.pop(key)
            positions = [self._tree.frames[number][1] for number in numbers]
            if owner.is_python:
                for number, line in zip(numbers, positions):
                    entries.append(
                        [number, "python", owner.path, line, owner.name, None, sources.line(owner.path, line)]
                    )
            else:
                for number, name in zip(numbers, name_addresses(owner.path, owner.name, positions)):
                    entries.append([number, "native", None, None, name, owner.path, None])
        return entries


class _Sources:
    """Lines of source files, which are asked for one file after another."""

    def __init__(self) -> None:
        self._path = ""
        self._lines: list[str] = []

    def line(self, path: str, number: int) -> str | None:
        if path != self._path:
            self._path, self._lines = path, _read_lines(path)
        return self._lines[number - 1].strip()[:LONGEST_LINE] if 0 < number <= len(self._lines) else None


def _read_lines(path: str) -> list[str]:
    try:
        # Only a regular file: reading a script that came through a pipe would block, or take the job's input.
        if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_SOURCE:
            return []
        with tokenize.open(path) as source:
            source.reconfigure(errors="replace")  # type: ignore[attr-defined, unused-ignore]
            return list(source)
    except (OSError, SyntaxError, ValueError):
        return []


def _absolute(path: str, pid: int, folder: str) -> str:
    """Python before 3.9 names the script as it was typed."""
    if not path or path.startswith(("/", "<")):
        return path
    for start in (os.path.realpath(f"/proc/{pid}/cwd"), folder):
        whole = os.path.normpath(os.path.join(start, path))
        if os.path.exists(whole):
            return whole
    return path
