"""A growing site, as the choice of its holder needs it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leaktrace.analysis.via import via_frames
from leaktrace.frameworks import any_of
from leaktrace.trace.frame_kinds import RUNTIME, native_kind
from leaktrace.trace.recording import Recording

LEAST_SHARE = 1 / 3  # of a site's growth, which leaves room for the sampling error of a few blocks
NEARLY_ALL = 0.7
FEWEST_BLOCKS = 3  # fewer may be the current batch
SMALL_TENSOR_BYTES = 2000  # the most that a framework's own records of one tensor take
_SMALL_BLOCK_BYTES = 512


@dataclass(frozen=True)
class Growing:
    """Rates are per second, between `start` and `end`."""

    recording: Recording
    resource: str
    stacks: Mapping[int, float]
    processes: Mapping[int, float]
    start: float
    end: float

    @property
    def rate(self) -> float:
        return sum(rate for rate in self.stacks.values() if rate > 0)

    @cached_property
    def kin(self) -> set[int]:
        """All stacks with the same line and via. Memory that they replace in turn is now at one, now at another."""
        own = [stack for stack, rate in self.stacks.items() if rate > 0]
        sites, vias = self.recording.stacks.site.to_numpy(), via_frames(self.recording)
        return set(np.flatnonzero(np.isin(sites, sites[own]) & np.isin(vias, vias[own])).tolist())

    def share_in_operators(self, small_blocks: bool = False) -> float:
        """What a framework's operators allocate, a tensor or its graph may keep out of sight."""
        stacks = self._of_small_blocks if small_blocks else self.stacks
        return self._share_where(stacks, _is_operator)

    def share_in_libraries(self, test: Callable[[str], bool]) -> float:
        """`test` gets the path of each native library that the last call from Python runs through."""
        return self._share_where(self.stacks, lambda _, library: bool(library) and test(library))

    @cached_property
    def _of_small_blocks(self) -> dict[int, float]:
        changes = self.recording.changes
        rows = changes[changes["stack"].isin(list(self.stacks)) & (changes["count"] > 0)]
        sums = rows.groupby("stack")[["bytes", "count"]].sum()
        return {stack: self.stacks[stack] for stack in sums.index[sums.bytes <= _SMALL_BLOCK_BYTES * sums["count"]]}

    def _share_where(self, stacks: Mapping[int, float], test: Callable[[str, str], bool]) -> float:
        passing = (rate for stack, rate in stacks.items() if any(test(*frame) for frame in self._last_call(stack)))
        return sum(passing) / self.rate

    def _last_call(self, stack: int) -> list[tuple[str, str]]:
        """The native frames, as function and library, and then the innermost Python frame, as its file."""
        frames = self.recording.frames
        found: list[tuple[str, str]] = []
        for frame in reversed(self.recording.frames_of(stack, origins=False)):
            if frames.language.iat[frame] == "python":
                return [*found, (frames.file.iat[frame] or "", "")]
            found.append((frames.function.iat[frame] or "", frames.library.iat[frame] or ""))
        return found


def is_common(library: str) -> bool:
    """Nearly every allocation goes through it. `library` has no folder."""
    return native_kind(library, None) == RUNTIME or bool(any_of("core_libraries").search(library))


def _is_operator(text: str, library: str) -> bool:
    return bool(any_of("operator_functions" if library else "layer_files").search(text))
