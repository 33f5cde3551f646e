"""Tells the test runner's own stacks and objects from those of the tests."""

from __future__ import annotations

import re
from collections.abc import Sequence

from leaktrace.analysis.results import Reference
from leaktrace.frameworks import package_of
from leaktrace.frameworks.pytest import REPEATING, runs_tests
from leaktrace.trace.frame_kinds import IMPORT, USER
from leaktrace.trace.recording import Recording

_ON_SELF = re.compile(r"self\.\w+ = ")
_LAST_ERROR = ("last_value", "last_traceback", "last_exc")  # in `sys`, where pytest puts it for a debugger


class Stacks:
    def __init__(self, recording: Recording) -> None:
        self._recording, frames = recording, recording.frames
        self._is_python, self._kinds = (frames.language == "python").to_numpy(), frames.kind.to_numpy()
        packages = {file: package_of(file or "") for file in set(frames.file)}
        self._is_installed = [packages[file] is not None for file in frames.file]
        self._is_runners = [runs_tests(packages[file]) for file in frames.file]
        self._repeats = [packages[file] in REPEATING for file in frames.file]
        self._frames: dict[int, list[int]] = {}

    def frames(self, stack: int) -> list[int]:
        """Its Python frames and those of its origins, from the outside in."""
        if stack not in self._frames:
            self._frames[stack] = [frame for frame in self._recording.frames_of(stack) if self._is_python[frame]]
        return self._frames[stack]

    def beneath_runner(self, stack: int) -> list[int]:
        frames = self.frames(stack)
        return frames[max((at + 1 for at, frame in enumerate(frames) if self._is_runners[frame]), default=0) :]

    def is_runners(self, stack: int) -> bool:
        """Reports, captured output and the like: only the standard library runs beneath the runner."""
        return not any(self._is_installed[frame] or self._kinds[frame] == USER for frame in self.beneath_runner(stack))

    def is_outside_runner(self, stack: int) -> bool:
        return 0 < len(self.beneath_runner(stack)) == len(self.frames(stack))

    def is_put_on_instance(self, stack: int) -> bool:
        """Whether the method that the runner called assigns it to `self`, which pytest keeps to the end."""
        own = (one for one in self.beneath_runner(stack) if self._is_installed[one] or self._kinds[one] == USER)
        method = next(own, None)
        return method is not None and bool(_ON_SELF.match(self._recording.frames.source.iat[method] or ""))

    def is_repeated(self, stack: int) -> bool:
        return any(self._repeats[frame] for frame in self.frames(stack))

    def is_import(self, stack: int) -> bool:
        frames = self.frames(stack)
        first = next((at for at, frame in enumerate(frames) if self._is_runners[frame]), 0)
        return any(self._kinds[frame] == IMPORT for frame in frames[first:])


def runner_keeps(way: Sequence[Reference]) -> bool:
    """Whether a path from a root goes through the runner: to a test's instance, its parameters or its exception."""
    names = (way[0].name if way[0].edge == "module" else package_of(way[0].file or ""), *(one.module for one in way))
    is_last_error = way[0].name == "sys" and any(one.name in _LAST_ERROR for one in way[1:2])
    return is_last_error or any(runs_tests((name or "").partition(".")[0]) for name in names)
