"""Tells the user's own code from the rest, from the trace alone, and gives each stack its site."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from leaktrace.trace.numbering import nearest
from leaktrace.trace.recording import NO_FRAME

_INSTALLED = re.compile(
    r"(^|/)(site|dist)-packages/|\.egg/|/lib(32|64)?/python3(\.\d+t?/|\d+t?\.zip/)|(^|/)(site|user)customize\.py$"
)
_OURS = re.compile(r"/leaktrace/(agent|cli|report)/")
_TYPED_IN = re.compile(r"<(ipython-input-|python-input-|stdin|cell\b)", re.IGNORECASE)
_STUB_FILE = re.compile(r"(^|/)bin/[^/]+(?<!\.py)$")
_STUB_LINE = re.compile(r"\s*(sys\.exit\(|from \S+ import |import |load_entry_point\()")
_RUNTIME_LIBRARY = re.compile(r"(^|/)(ld-|lib(c|pthread|stdc\+\+|c\+\+|jemalloc|tcmalloc\w*|leaktrace\w*)[-.])[^/]*$")
_ALLOCATOR = re.compile(r"(operator new|(std|__gnu_cxx)::|_?Py(Mem|Object)_\w*alloc$)")


def is_users_own(file: str | None, function: str | None, source: str | None) -> bool:
    """Whether a Python frame is outside the standard library, installed packages, their stubs and generated code."""
    if not file:
        return False
    if file.startswith("<"):
        return bool(_TYPED_IN.match(file))
    if function == "<module>" and _STUB_FILE.search(file) and (not source or _STUB_LINE.match(source)):
        return False
    return not _INSTALLED.search(file) and not _OURS.search(file)


def find_sites(frames: pd.DataFrame, nodes: pd.DataFrame, origins: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """The site of each stack: the innermost frame of the best kind that it or its origins have."""
    frame_of, parent_of = nodes.frame.to_numpy(), nodes.parent.to_numpy()
    sites = np.full(len(leaves), NO_FRAME, np.int32)
    for eligible in _kinds_of_frame(frames):
        # NO_FRAME, the root's frame, indexes the False at the end.
        own = frame_of[nearest(parent_of, np.append(eligible, False)[frame_of])[leaves]]
        sites = np.where(sites == NO_FRAME, own[nearest(origins, own != NO_FRAME)], sites)
    return sites


def _kinds_of_frame(frames: pd.DataFrame) -> list[np.ndarray]:
    """The best first."""
    python = (frames.language == "python").to_numpy()
    native = (frames.language == "native").to_numpy()
    plumbing = [
        (file or "").startswith("<frozen") or bool(_OURS.search(file or ""))
        if is_python
        else bool(_RUNTIME_LIBRARY.search(library or "") or _ALLOCATOR.match(function or ""))
        for is_python, file, function, library in zip(python, frames.file, frames.function, frames.library)
    ]
    telling = ~np.array(plumbing, bool)
    return [frames.user.to_numpy(), python & telling, native & telling, python | native]
