"""Compares the trace of a probe with what the probe says that it did."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from leaktrace.analysis.usage.levels import amount_column, live_at, peak_snapshot, snapshot_of
from leaktrace.cli.checkup.trial import Trial
from leaktrace.report.words.units import size
from leaktrace.trace.recording import Recording

SEEN, PARTLY, UNSEEN, UNTRIED = "yes", "partly", "no", "-"
_ENOUGH = 0.8  # of the true amount; a pool's chunk may be much more

_WITHOUT = {
    "live": "this pool is unknown: expect reserved memory and the failing call, but no line for each tensor",
    "reserved": "this driver is unknown: expect live tensors, but no capacity and no fragmentation",
}
_LIMITS = {"host": "memory", "cgroup": "cgroup", "dev-shm": "/dev/shm", "commit": "strict overcommit"}
_LIMITS |= {"address-space": "RLIMIT_AS", "data": "RLIMIT_DATA"}
_NO_SITECUSTOMIZE = "this Python did not load leaktrace's sitecustomize from PYTHONPATH"
_NOT_PRELOADED = (
    "LD_PRELOAD had no effect: a wrapper may clear it, or this Python may be static, setuid, or not on glibc"
)


@dataclass(frozen=True)
class Check:
    what: str
    outcome: str
    detail: str = ""


def check_python(trial: Trial) -> Iterator[Check]:
    recording = trial.recording
    if trial.expected["preloaded"] and recording.processes.traced.any():
        yield from _check_held(trial)
        forked = recording.processes.traced[recording.processes.forked].any()
        yield _check("forked processes", forked, "workers will be read from /proc alone")
        yield _check("native frames", (recording.frames.language == "native").any(), "stacks have Python frames alone")
    else:
        yield Check("allocations", UNSEEN, _NOT_PRELOADED)
    agent = bool(recording.facts_of("script_end"))
    is_unknown = any(fact["notice"] in ("agent", "unknown interpreter") for fact in recording.facts_of("notice"))
    without_agent = "the agent cannot run in this build of Python" if is_unknown else _NO_SITECUSTOMIZE
    yield _check("epochs and holders", agent, without_agent)
    statistics = recording.facts_of("heap_stats")
    allocator = statistics[-1].get("allocator") if statistics and statistics[-1].get("used") else None
    without_statistics = "this malloc gives no statistics" if agent else "it takes the agent"
    yield _check("heap fragmentation", allocator, without_statistics, f"from {allocator}")
    resident = recording.changes.account.isin(recording.accounts_of("anonymous")).any()
    yield _check("resident memory", resident, "/proc does not tell it, so growth cannot be reconciled")
    values = {word: recording.limit(name, recording.jobs[0].process) for name, word in _LIMITS.items()}
    limits = [f"{word} {size(value)}" for word, value in values.items() if value]
    yield _check("limits", limits, "none was found, so there will be no forecast", ", ".join(limits))
    yield from _notices(recording)


def check_framework(trial: Trial) -> Iterator[Check]:
    yield from _check_held(trial)
    passes = len(trial.recording.facts_of("pass_start")) >= trial.expected["passes"]
    yield _check("loader passes", passes, "mark epochs with leaktrace.epoch() or --epoch-at")
    if not trial.expected["devices"]:
        yield Check("device memory", UNTRIED, "the framework finds no device here")
    yield from _notices(trial.recording)


def _check(what: str, worked: object, otherwise: str, detail: str = "") -> Check:
    return Check(what, SEEN, detail) if worked else Check(what, UNSEEN, otherwise)


def _check_held(trial: Trial) -> Iterator[Check]:
    recording = trial.recording
    # The probe holds everything until its script is over, which may be after its last pass.
    ends = recording.facts_of("script_end")
    rows = live_at(recording, snapshot_of(recording, ends[0]) if ends else peak_snapshot(recording))
    for held in trial.expected["held"]:
        yield _check_amount(recording, rows[rows.process == recording.jobs[0].process], held)


def _check_amount(recording: Recording, rows: pd.DataFrame, held: dict[str, Any]) -> Check:
    if held["error"]:
        return Check(held["what"], UNTRIED, held["error"].strip().splitlines()[0])
    rows = rows[rows.account.isin(recording.accounts_of(held["resource"], held["level"]))]
    amounts = rows[amount_column(held["resource"])]
    at_its_line = [_passes_through(recording, stack, held["line"]) for stack in rows["stack"]]
    if amounts.loc[at_its_line].sum() >= _ENOUGH * held["amount"]:
        return Check(held["what"], SEEN, _devices(recording, rows.loc[at_its_line]))
    has_lines = (recording.frames.language == "python").any()
    if amounts.sum() >= _ENOUGH * held["amount"] and not has_lines:
        return Check(held["what"], PARTLY, "without lines: this Python's frames cannot be read")
    if amounts.sum() >= held["amount"] and held["level"] == "reserved":
        return Check(held["what"], SEEN, _devices(recording, rows))  # in a chunk that the pool had already
    return Check(held["what"], UNSEEN, _WITHOUT[held["level"]] if held["resource"] in ("device", "pinned") else "")


def _passes_through(recording: Recording, stack: int, line: int) -> bool:
    files, lines = recording.frames.file.to_numpy(), recording.frames.line.to_numpy()
    return any(lines[frame] == line and str(files[frame]).endswith("/probe.py") for frame in recording.frames_of(stack))


def _devices(recording: Recording, rows: pd.DataFrame) -> str:
    names = sorted(set(recording.accounts.device.iloc[rows.account].dropna()))
    capacities = {name: recording.limit(name, recording.jobs[0].process) for name in names}
    return ", ".join(f"{name} of {size(total)}" if total else name for name, total in capacities.items())


def _notices(recording: Recording) -> Iterator[Check]:
    for message in dict.fromkeys(fact["message"] for fact in recording.facts_of("notice")):
        yield Check("notice", UNTRIED, message)
