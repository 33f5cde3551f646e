"""What the frames of a stack say about it."""

from __future__ import annotations

import functools
import os
import re
from dataclasses import dataclass
from typing import Any

from leaktrace.analysis.results import Via
from leaktrace.analysis.via import is_wrapper, via_of
from leaktrace.frameworks import FRAMEWORKS, Framework, framework_of, package_of
from leaktrace.trace.frame_kinds import LIBRARY, USER
from leaktrace.trace.recording import Recording


@dataclass(frozen=True)
class Code:
    """The part of a stack beneath the user's line."""

    libraries: tuple[str, ...] = ()  # the installed packages that it runs through, from the outside in
    loader: str | None = None  # the framework whose data loader made the block, with none of the user's code in between
    native_function: str | None = None  # the innermost one beneath the last Python frame that is not an allocator
    native_library: str | None = None
    native_package: str | None = None
    text: str = ""  # every file, function and library, to search in
    via: Via | None = None
    pooled: bool = False  # it is a pool's, which knows nothing of the call that gave it the work

    @property
    def library(self) -> str | None:
        """The one that the line calls."""
        return self.libraries[0] if self.libraries else None

    @property
    def framework(self) -> Framework | None:
        return framework_of(self.library)


class CodeReader:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.read = functools.lru_cache(maxsize=None)(self._read)

    def _read(self, stack: int) -> Code:
        recording = self._recording
        pooled = bool(recording.stacks.pooled.iat[stack])
        frames = list(recording.frames.take(recording.frames_of(stack, origins=not pooled)).itertuples())
        beneath = frames[max((at + 1 for at, frame in enumerate(frames) if frame.kind == USER), default=0) :]
        text = "\n".join(f"{frame.file or frame.library or ''} {frame.function or ''}" for frame in beneath)
        loader = next((one.name for one in FRAMEWORKS if one.loader_files and re.search(one.loader_files, text)), None)
        working = [one for one in beneath if not (one.file and is_wrapper(one.file, one.function, one.source))]
        packages = filter(None, (package_of(frame.file or frame.library or "") for frame in working))
        libraries = tuple(dict.fromkeys(packages))
        return Code(libraries, loader, *_native_caller(beneath), text, via_of(recording, stack), pooled)


def _native_caller(frames: list[Any]) -> tuple[str | None, str | None, str | None]:
    candidates = []
    for frame in reversed(frames):
        if frame.language == "python":
            break
        if frame.library and frame.kind == LIBRARY:
            candidates.append((frame.function, os.path.basename(frame.library), package_of(frame.library)))
    named = (one for one in candidates if one[0] and not one[0].startswith("0x") and one[1] == candidates[0][1])
    return next(named, candidates[0] if candidates else (None, None, None))
