"""Folds stacks into one tree of boxes, leaving out the frames that say nothing about a job."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from leaktrace.report.words.text import short_path, visible
from leaktrace.trace.frame_kinds import IMPORT, RUNTIME, STARTER
from leaktrace.trace.recording import INHERITED, NO_FRAME, UNATTRIBUTED, Recording

USER, LIBRARY, NATIVE, NOTE = "user", "library", "native", "note"
ROOT = 0
UNNAMED = "(unnamed)"  # a stripped library's own functions


class Box(NamedTuple):
    """What a frame is called in a flame graph. Its text is safe to show."""

    kind: str
    function: str
    file: str = ""  # for a native frame, its library
    line: int = 0
    source: str = ""

    def place(self, folder: str) -> str:
        if self.kind == NATIVE:
            return self.file.rpartition("/")[2]
        return short_path(self.file, folder) + (f":{self.line}" if self.line else "")

    def label(self, folder: str) -> str:
        return f"{self.function} ({self.place(folder)})" if self.file else self.function


IMPORTS = Box(NOTE, "(imports)")
STARTED = Box(NOTE, "(started a thread or process)")
_WITHOUT_FRAMES = {UNATTRIBUTED: Box(NOTE, "(unattributed)"), INHERITED: Box(NOTE, "(inherited)")}


class Tree:
    """Grows as stacks are asked for. Node 0 is the root, and a parent's number is below its children's."""

    def __init__(self, recording: Recording, all_frames: bool = False) -> None:
        self.parents = [ROOT]
        self.boxes = [Box(NOTE, "all")]
        self._all_frames = all_frames
        self._origin_of, self._node_of = recording.stacks.origin.tolist(), recording.stacks.node.tolist()
        self._site_of = recording.stacks.site.tolist()
        self._parent_of, self._frame_of = recording.nodes.parent.tolist(), recording.nodes.frame.tolist()
        self._frames = [self._box(frame) for frame in recording.frames.itertuples()]
        self._children: dict[tuple[int, Box], int] = {}
        self._folded: dict[tuple[int, int], int] = {}

    def leaves(self, stacks: Iterable[int]) -> list[int]:
        """The node in which each stack ends."""
        return [self._leaf(stack) or self.child(ROOT, self._without_frames(stack)) for stack in stacks]

    def path(self, node: int) -> list[Box]:
        """The boxes down to a node, outermost first."""
        boxes = []
        while node != ROOT:
            boxes.append(self.boxes[node])
            node = self.parents[node]
        return boxes[::-1]

    def child(self, parent: int, box: Box) -> int:
        node = self._children.setdefault((parent, box), len(self.parents))
        if node == len(self.parents):
            self.parents.append(parent)
            self.boxes.append(box)
        return node

    def _without_frames(self, stack: int) -> Box:
        return _WITHOUT_FRAMES.get(stack, Box(NOTE, "(interpreter)" if self._node_of[stack] else "(unknown stack)"))

    def _leaf(self, stack: int) -> int:
        chain = []
        while stack:
            chain.append(stack)
            stack = self._origin_of[stack]
        node = ROOT
        for link in reversed(chain):
            node = self._follow(self.child(node, STARTED) if node != ROOT else ROOT, self._node_of[link])
        return self._with_site(node, chain[0]) if chain else node

    def _with_site(self, node: int, stack: int) -> int:
        """An import hides its frames. Where one of them is the site that a report names, that one is kept."""
        site = self._frames[self._site_of[stack]] if self._site_of[stack] != NO_FRAME else None
        is_folded = IMPORTS in (self.boxes[node], self.boxes[self.parents[node]])
        return self.child(node, site) if is_folded and site and site.kind == LIBRARY else node

    def _follow(self, start: int, recorded: int) -> int:
        """Hangs a path of the recording's prefix tree beneath `start`, reusing the prefix that is already there."""
        missing = []
        while recorded and (start, recorded) not in self._folded:
            missing.append(recorded)
            recorded = self._parent_of[recorded]
        node = self._folded.get((start, recorded), start)
        for recorded in reversed(missing):
            node = self._folded[start, recorded] = self._descend(node, self._frames[self._frame_of[recorded]])
        return node

    def _descend(self, node: int, box: Box | None) -> int:
        if box is None:
            return node
        if box.kind == USER:
            return self.child(node, box)
        if box.function == UNNAMED and box == self.boxes[node] and not self._all_frames:
            return node
        # An import is drawn as the module that was asked for, not as all that it imports in turn.
        if self.boxes[node] == IMPORTS:
            return self.child(node, box._replace(line=0, source="")) if box.function == "<module>" else node
        if self.boxes[self.parents[node]] == IMPORTS and self.boxes[node].kind != USER:
            return node
        return self.child(node, box)

    def _box(self, frame: Any) -> Box | None:
        """None for plumbing."""
        native = frame.language == "native"
        function, file = _text(frame.function), _text(frame.library if native else frame.file)
        if frame.kind == IMPORT and not self._all_frames:
            return IMPORTS
        # Without a file, a Python frame stands for those that were left out, which a reader must know.
        if frame.kind in (RUNTIME, STARTER) and (native or file) and not self._all_frames:
            return None
        if native:
            return Box(NATIVE, function or UNNAMED, file)
        kind = USER if frame.user else LIBRARY
        return Box(kind, function or UNNAMED, file, int(frame.line), _text(frame.source).strip())


def _text(value: Any) -> str:
    return "" if pd.isna(value) else visible(value)
