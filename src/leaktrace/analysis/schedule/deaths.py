"""Traces a job's failure back through its tree to the process that failed first."""

from __future__ import annotations

import math
import signal
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.trace import events
from leaktrace.trace.recording import Recording

# Loaders poll their workers every 5 s. A process that lives much longer than that has survived their death.
_NOTICED_WITHIN = 30.0  # seconds
_AT_ONCE = 0.2  # seconds, within which the order of two processes' starts or ends means nothing
_SIGNAL_BASE = 128  # of a shell's status
# A job that is asked to stop may first save a checkpoint. One that lives on for longer has ignored the request.
_STOPPING_SECONDS = 120.0
_STOPS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Death:
    process: int
    status: int | None
    time: float  # of the uncaught exception, or else of the end
    script_end: events.ScriptEnd | None

    @property
    def error(self) -> events.Error | None:
        return self.script_end.get("error") if self.script_end else None

    @property
    def signal(self) -> int | None:
        return -self.status if self.status is not None and self.status < 0 else None


def find_chain(recording: Recording, job: int) -> list[Death]:
    """From the job's command down to the process that failed first; empty unless the job failed."""
    command, status = recording.jobs[job].process, recording.jobs[job].exit
    if command is None or not status:
        return []
    tree = _Tree(recording)
    chain = [tree.death(command, status)]
    while culprit := tree.culprit(chain[-1]):
        chain.append(culprit)
    return chain


def stopping_signal(recording: Recording, chain: list[Death]) -> signal.Signals | None:
    """SIGINT or SIGTERM, if the job ended because it was asked to, in whatever way it then did."""
    command, first = chain[0], chain[-1]
    job = int(recording.processes.job.iat[command.process])
    for stop in recording.facts_of("stop"):
        waited = first.time - recording.jobs[job].start - stop["happened"]
        if stop["job"] == job and stop["signal"] in _STOPS and 0 <= waited <= _STOPPING_SECONDS:
            return signal.Signals(stop["signal"])
    # A signal may also go to the command alone. One that ends a rank or a worker alone is a failure of the job.
    return _stop_of(first) if _stop_of(command) else None


def _stop_of(death: Death) -> signal.Signals | None:
    if death.error:
        return signal.SIGINT if death.error.get("type") == "KeyboardInterrupt" else None
    return next((number for number in _STOPS if death.status in (-number, _SIGNAL_BASE + number)), None)


def find_casualties(recording: Recording) -> list[int]:
    """The processes that died in the final failure of their job: the first to fail, and those that ended after it."""
    processes, casualties = recording.processes, []
    for job in range(len(recording.jobs)):
        if chain := find_chain(recording, job):
            casualties += processes.process[(processes.job == job) & (processes.end >= chain[-1].time)].tolist()
    return casualties


class _Tree:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._parents = recording.processes.parent.fillna(-1).to_numpy(np.int64)
        self._roles = recording.processes.role.to_numpy()
        self._starts = recording.processes.start.to_numpy()
        self._script_ends = {fact["process"]: fact for fact in recording.facts_of("script_end")}

    def death(self, process: int, status: int | None = None) -> Death:
        processes = self._recording.processes
        if status is None and not pd.isna(processes.exit.iat[process]):
            status = int(processes.exit.iat[process])
        script_end, time = self._script_ends.get(process), float(processes.end.iat[process])
        if script_end and script_end.get("error"):
            time = script_end["time"]
        elif math.isnan(time):
            time = self._recording.jobs[processes.job.iat[process]].end
        return Death(process, status, time, script_end)

    def culprit(self, parent: Death) -> Death | None:
        """The child whose failure brought `parent` down, if there is one."""
        children = self._children(parent.process)
        is_launcher = self._roles[parent.process] == "launcher"
        since = self._last_sign_of_health(parent, children, is_launcher)
        recent = children[self._recording.processes.end.to_numpy()[children] >= since]
        deaths = [self._with_status(self.death(child), parent) for child in recent.tolist()]
        blamed = [death for death in deaths if self._is_to_blame(death, parent, is_launcher)]
        # Ranks that a launcher ends are gone at once, while the one that failed may still be tearing down.
        return min(blamed, key=lambda death: (death.signal == signal.SIGTERM, death.time), default=None)

    def _children(self, process: int) -> np.ndarray:
        """With the workers that a fork server started for it."""
        children = np.flatnonzero(self._parents == process)
        helpers = children[self._roles[children] == "other"]
        return np.union1d(children, np.flatnonzero(np.isin(self._parents, helpers) & (self._roles != "other")))

    def _last_sign_of_health(self, parent: Death, children: np.ndarray, is_launcher: bool) -> float:
        if is_launcher:  # it went on to start another program, or started its ranks again
            return float(self._starts[children[self._roles[children] != "other"]].max(initial=-np.inf)) - _AT_ONCE
        passes = (fact["time"] for fact in self._recording.facts_of("pass_start") if fact["process"] == parent.process)
        return max(parent.time - _NOTICED_WITHIN, max(passes, default=-np.inf))

    def _with_status(self, child: Death, parent: Death) -> Death:
        """A shell's status tells what killed the program that it ran, where nothing else does."""
        passed_on = parent.status is not None and _SIGNAL_BASE < parent.status < _SIGNAL_BASE + signal.NSIG
        if child.status is None and passed_on and self._roles[child.process] == "main":
            return Death(child.process, _SIGNAL_BASE - (parent.status or 0), child.time, child.script_end)
        return child

    def _is_to_blame(self, child: Death, parent: Death, is_launcher: bool) -> bool:
        if not (child.status or child.error) or child.time > parent.time:
            return False
        role, waited = self._roles[child.process], parent.time - child.time
        if role == "other":
            passed_on = parent.status in (child.status, _SIGNAL_BASE + (child.signal or math.inf))
            complained = (parent.error or {}).get("type") in ("CalledProcessError", "subprocess.CalledProcessError")
            return waited < 2 and (complained or (passed_on and not parent.error and not parent.signal))
        if parent.signal and not parent.error:
            # A signal to the whole group takes them in any order.
            return waited > _AT_ONCE and child.signal in (signal.SIGKILL, signal.SIGBUS) and waited < 5
        if is_launcher:
            return True
        # Pools and loaders end their workers with SIGTERM as a matter of course, and Ctrl-C reaches all.
        return child.signal != signal.SIGTERM and parent.signal != signal.SIGINT
