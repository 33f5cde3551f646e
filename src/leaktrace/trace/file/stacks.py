"""Gathers the frames, nodes and stacks of several files. What a file never defined is an empty stack."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from leaktrace.trace.frame_kinds import USER, native_kind, python_kind
from leaktrace.trace.numbering import Numbering, in_or_below_cycle, translate
from leaktrace.trace.recording import INHERITED, NO_FRAME
from leaktrace.trace.recording import text_column as text_column
from leaktrace.trace.sites import find_sites, site_columns
from leaktrace.trace.sums import Columns

_UNDEFINED_FRAME = ("unknown", None, 0, None, None, None)


class Forest:
    def __init__(self) -> None:
        self._frames: dict[tuple[Any, ...], int] = {}  # equal frames of different files become one
        self._parents = np.zeros(1, np.int32)
        self._node_frames = np.full(1, NO_FRAME, np.int32)
        self._origins = np.zeros(INHERITED + 1, np.int32)
        self._leaves = np.zeros(INHERITED + 1, np.int32)

    def add(
        self,
        frames: dict[int, tuple[Any, ...]],
        nodes: Columns,
        stacks: Columns,
        mentioned: Iterable[int],
        used: list[np.ndarray],
    ) -> Numbering:
        """Returns the numbering of the file's stacks."""
        node_numbers = self._add_nodes(frames, nodes, stacks["node"])
        used = [stacks["stack"], stacks["origin"], *used]
        numbers = Numbering(mentioned, used, len(self._origins), fixed=INHERITED + 1)
        rows = numbers(stacks["stack"])
        self._origins = _extended(self._origins, len(numbers.added), rows, numbers(stacks["origin"]))
        self._leaves = _extended(self._leaves, len(numbers.added), rows, node_numbers(stacks["node"]))
        return numbers

    def finish(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The tables of frames, nodes and stacks."""
        frames = self._frame_table()
        node_numbers = np.arange(len(self._parents), dtype=np.int32)
        parents = np.where(self._parents < node_numbers, self._parents, 0)
        nodes = pd.DataFrame({"node": node_numbers, "parent": parents, "frame": self._node_frames})
        numbers = np.arange(len(self._origins), dtype=np.int32)
        origins = np.where(in_or_below_cycle(self._origins, numbers == 0), 0, self._origins)
        sites = find_sites(frames, nodes, origins, self._leaves)
        stacks = {"stack": numbers, "origin": origins, "node": self._leaves}
        return frames, nodes, pd.DataFrame({**stacks, **site_columns(frames, sites), "pooled": False})

    def _add_nodes(self, frames: dict[int, tuple[Any, ...]], nodes: Columns, leaves: np.ndarray) -> Numbering:
        numbers = Numbering((), [nodes["node"], nodes["parent"], leaves], len(self._parents), fixed=1)
        old = np.unique(nodes["frame"])
        new = np.array([self._frame(frames.get(number, _UNDEFINED_FRAME)) for number in old.tolist()], np.int32)
        rows, count = numbers(nodes["node"]), len(numbers.added)
        undefined = self._frame(_UNDEFINED_FRAME) if len(np.unique(rows[rows > 0])) < count else 0
        self._parents = _extended(self._parents, count, rows, numbers(nodes["parent"]))
        self._node_frames = _extended(self._node_frames, count, rows, translate(nodes["frame"], old, new), undefined)
        return numbers

    def _frame(self, frame: tuple[Any, ...]) -> int:
        return self._frames.setdefault(frame, len(self._frames))

    def _frame_table(self) -> pd.DataFrame:
        language, file, line, function, library, source = ([row[at] for row in self._frames] for at in range(6))
        kinds = text_column(_kind(*frame) for frame in self._frames)
        return pd.DataFrame(
            {
                "frame": np.arange(len(kinds), dtype=np.int32),
                "language": text_column(language),
                "file": text_column(file),
                "line": np.array([number or 0 for number in line], np.int64),
                "function": text_column(function),
                "library": text_column(library),
                "source": text_column(source),
                "kind": kinds,
                "user": (kinds == USER).to_numpy(bool),
            }
        )


def _kind(
    language: str, file: str | None, line: int, function: str | None, library: str | None, source: str | None
) -> str:
    return python_kind(file, function, source) if language == "python" else native_kind(library, function)


def _extended(column: np.ndarray, count: int, rows: np.ndarray, values: np.ndarray, default: int = 0) -> np.ndarray:
    longer = np.concatenate([column, np.full(count, default, column.dtype)])
    is_new = rows >= len(column)
    longer[rows[is_new]] = values[is_new]
    return longer
