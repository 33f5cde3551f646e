"""Pinned memory that nobody asked for."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.analysis.usage.levels import accounts_in_use, level_by_snapshot, live_at
from leaktrace.frameworks import any_of, framework_of
from leaktrace.trace import events
from leaktrace.trace.recording import Recording

# A runtime pins a few pages for itself as it starts.
_LEAST_BYTES = 1 << 20
_MOST_SITES = 3


@dataclass(frozen=True)
class Pinning:
    """One cause of pinned memory, and the user's line that leads to it."""

    bytes: int
    message: str
    file: str | None
    line: int | None


def hidden_pinning(recording: Recording) -> list[Pinning]:
    """The causes of pinned memory, the largest first, if the job put nothing on a device."""
    if _uses_a_device(recording):
        return []
    rows = _pinned_at_peak(recording)
    if rows["bytes"].sum() < _LEAST_BYTES:
        return []
    causes: dict[tuple[str | None, int | None, str], int] = {}
    for label, stack, size in zip(rows["label"], rows["stack"], rows["bytes"]):
        cause = _loader_cause(recording, int(label), int(stack)) or _call_cause(recording, int(stack))
        causes[cause] = causes.get(cause, 0) + int(size)
    largest = sorted(causes.items(), key=lambda item: -item[1])[:_MOST_SITES]
    return [
        Pinning(size, f"{size / 2**20:,.1f} MiB of host memory was pinned with nothing on a device. {why}", file, line)
        for (file, line, why), size in largest
        if size >= _LEAST_BYTES or size == largest[0][1]
    ]


def pinning_loader(recording: Recording, snapshot: int, stack: int) -> str:
    """Names the loader that had pinned most at a snapshot, or else the one whose stack this is; or is empty."""
    rows = live_at(recording, snapshot, accounts_in_use(recording, "pinned")).nlargest(_MOST_SITES, "bytes")
    for label, own in (*zip(rows["label"], rows["stack"]), (0, stack)):
        if loader := _loader_of(recording, int(label), int(own)):
            file, line, _ = loader["made"] or ("", 0, "")
            return _loader_sentence(loader, f"{os.path.basename(file)}:{line}")
    return ""


def _uses_a_device(recording: Recording) -> bool:
    accounts = np.concatenate([recording.accounts_of("device"), recording.accounts_of("device", "reserved")])
    return any(table["account"].isin(accounts).any() for table in (recording.changes, recording.churn))


def _pinned_at_peak(recording: Recording) -> pd.DataFrame:
    """The driver's level: a pool's chunk stays pinned when its blocks are freed, and is charged to what needed it."""
    accounts = recording.accounts_of("pinned", "reserved")
    accounts = accounts if len(accounts) else recording.accounts_of("pinned")
    if not len(accounts) or not len(recording.snapshots):
        return pd.DataFrame({"bytes": []})
    return live_at(recording, int(level_by_snapshot(recording, accounts).argmax()), accounts)


def _loader_cause(recording: Recording, label: int, stack: int) -> tuple[str | None, int | None, str] | None:
    loader = _loader_of(recording, label, stack)
    if loader is None or not (made := loader["made"]):
        return None
    return made[0], made[1], _loader_sentence(loader, "this line")


def _loader_of(recording: Recording, label: int, stack: int) -> events.Label | None:
    """A loader pins on a thread of its own, whose origin is where it was iterated. The switch is where it was made."""
    frames = recording.frames.iloc[recording.frames_of(stack)]
    python = frames[frames.language == "python"]
    if not _loader_pinned(python):
        return None
    loaders = [fact for fact in recording.facts_of("label") if fact.get("made") and fact.get("pin_memory", True)]
    lines = set(zip(python.file, python.line))
    iterated_here = [fact for fact in loaders if tuple((fact.get("iterated") or ())[:2]) in lines]
    candidates = [fact for fact in iterated_here if fact["label"] == label] or iterated_here
    places = {tuple(fact["made"] or ()) for fact in candidates}
    return candidates[0] if len(places) == 1 else None


def _loader_pinned(python: pd.DataFrame) -> bool:
    """PyTorch's pinning may call a batch's own method. A dataset that pins for itself is not the loader's doing."""
    files = [str(file) for file in python.file]
    if any(any_of("pinning_files").search(file) for file in files):
        return True
    return bool(files and any_of("loader_files").search(files[-1]))


def _loader_sentence(loader: events.Label, place: str) -> str:
    inside = loader.get("made_in")
    where = f"in {inside[2]} ({inside[0]}:{inside[1]}), which {place} calls," if inside else f"at {place}"
    framework = framework_of(loader.get("framework"))
    switch = (framework and framework.no_pinning) or "pinning turned off"
    return f"The DataLoader made {where} pins its batches. Make it with {switch}."


def _call_cause(recording: Recording, stack: int) -> tuple[str | None, int | None, str]:
    site = recording.stacks.iloc[stack]
    if site.file is None or pd.isna(site.line):
        return None, None, "The call that pinned it has no Python frame."
    frames = recording.frames.iloc[recording.frames_of(stack)]
    python = frames[frames.language == "python"]
    if python.empty or python.user.iat[-1]:
        return site.file, int(site.line), "This line pinned it."
    inner = python.iloc[-1]
    return (
        site.file,
        int(site.line),
        f"This line leads to {inner.function} ({inner.file}:{inner.line}), which pinned it.",
    )
