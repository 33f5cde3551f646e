"""Finds each stack's `via`: the innermost Python frame beneath the user's line that tells what a library was doing."""

from __future__ import annotations

import re
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from leaktrace.analysis.results import Via
from leaktrace.frameworks import any_of, package_of
from leaktrace.frameworks.pytest import runs_tests
from leaktrace.trace.frame_kinds import IMPORT, LIBRARY, USER
from leaktrace.trace.numbering import nearest
from leaktrace.trace.recording import NO_FRAME, Recording

# The standard library and generated code serve every purpose, so it is their caller that tells which.
_INSTALLED = re.compile(r"(site|dist)-packages/|\.egg/")
COMPREHENSION = re.compile(r"<(\w+comp|genexpr)>")  # from Python 3.12, most have no frame
_WRAPPER_FUNCTION = re.compile(r"(^|_)(wrap(per|ped)?|decorat(e|or|ed))(_|$)")
_WRAPPER_FILE = re.compile(r"-packages/(decorator|wrapt)(/|\.py)")
_FORWARDS = re.compile(r"\*\w+, \*\*\w+\)")

_known: WeakKeyDictionary[Recording, np.ndarray] = WeakKeyDictionary()


def via_of(recording: Recording, stack: int) -> Via | None:
    return via_at(recording, int(via_frames(recording)[stack]))


def via_at(recording: Recording, frame: int) -> Via | None:
    if frame == NO_FRAME:
        return None
    file, line, function = (recording.frames[name].iat[frame] for name in ("file", "line", "function"))
    return Via(file, int(line) or None, function)


def via_frames(recording: Recording) -> np.ndarray:
    """The via of each stack, as a frame or `NO_FRAME`."""
    if recording not in _known:
        _known[recording] = _find(recording)
    return _known[recording]


def is_wrapper(file: str, function: str | None, source: str | None) -> bool:
    """Whether a Python frame only passes a call on."""
    return bool(
        _WRAPPER_FILE.search(file) or _WRAPPER_FUNCTION.search(function or "") or _FORWARDS.search(source or "")
    )


def _find(recording: Recording) -> np.ndarray:
    frames, stacks = recording.frames, recording.stacks
    frame_of, parent_of = recording.nodes.frame.to_numpy(), recording.nodes.parent.to_numpy()
    # NO_FRAME, the root's frame, indexes the False at the end.
    user, imports, tells = (
        np.append(chosen, False)[frame_of] for chosen in (frames.kind == USER, frames.kind == IMPORT, _tells(frames))
    )
    # What a module does as it is imported is charged to the function that imported it.
    tells &= ~imports[nearest(parent_of, imports | user)]
    own = frame_of[nearest(parent_of, tells | user)[stacks.node.to_numpy()]]
    found = own[nearest(stacks.origin.to_numpy(), (own != NO_FRAME) | stacks.pooled.to_numpy())]
    return np.where(np.append(frames.user, False)[found], NO_FRAME, found)


def _tells(frames: pd.DataFrame) -> np.ndarray:
    chosen = ((frames.language == "python") & (frames.kind == LIBRARY)).to_numpy(bool, copy=True)
    files, functions, sources = (frames[name].to_numpy()[chosen] for name in ("file", "function", "source"))
    telling = {file for file in set(files) if _INSTALLED.search(file) and not any_of("operator_files").search(file)}
    telling = {file for file in telling if not runs_tests(package_of(file))}
    chosen[chosen] = [
        file in telling and not is_wrapper(file, function, source) and not COMPREHENSION.match(function or "")
        for file, function, source in zip(files, functions, sources)
    ]
    return chosen
