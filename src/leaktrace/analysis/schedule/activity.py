"""When a group of processes was seen to allocate, and a clock that runs only while they did."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import COUNTED_RESOURCES, TRACED_RESOURCES
from leaktrace.trace.sums import Columns

SHORTEST_WORK = 1.5  # seconds: enough for a verdict at ten snapshots a second
RECURS = 6  # times: what happens this often belongs to the job's rhythm

_IRREGULAR = 3.0  # times a silence that recurs: a busy machine stretches one by less


@dataclass(frozen=True)
class Clock:
    """How many seconds had been spent at work by each of some moments."""

    times: np.ndarray
    busy: np.ndarray

    def at(self, time: float | np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(time, self.times, self.busy))

    def between(self, start: float, end: float) -> float:
        return float(self.at(end) - self.at(start))

    def when(self, busy: np.ndarray) -> np.ndarray:
        return first_reached(self.times, self.busy, busy)


def first_reached(times: np.ndarray, done: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """When work that was `done` by `times`, and went evenly in between, first came to each of the amounts."""
    after = np.searchsorted(done, amounts).clip(max=len(done) - 1)
    before = (after - 1).clip(min=0)
    gained = done[after] - done[before]
    left = np.divide(done[after] - amounts, gained, out=np.zeros(len(amounts)), where=gained > 0).clip(0, 1)
    return np.asarray(times[after] - left * (times[after] - times[before]))


def find_rises(
    recording: Recording, processes: np.ndarray, first: int, stop: int, stacks: np.ndarray | None = None
) -> pd.DataFrame:
    """Where and when, in some snapshots, the flagged processes took something new: time, stack and process.

    `stacks` flags those that are wanted, if not all are.
    """
    found = []
    for block, amounts in _calls(recording, processes, first, stop):
        chosen = amounts > 0 if stacks is None else (amounts > 0) & stacks[block["stack"]]
        found.append(pd.DataFrame({name: block[name][chosen] for name in ("snapshot", "stack", "process")}))
    rises = pd.concat(found, ignore_index=True)
    return rises.assign(time=recording.snapshots.time.to_numpy()[rises.pop("snapshot").to_numpy()])


def rising_stacks(recording: Recording, first: int, stop: int) -> np.ndarray:
    """For each stack, whether it took something new in some snapshots."""
    rising = np.zeros(len(recording.stacks), bool)
    for block, amounts in _calls(recording, np.ones(len(recording.processes), bool), first, stop):
        rising[block["stack"][amounts > 0]] = True
    return rising


def signs_of_work(recording: Recording, processes: np.ndarray) -> np.ndarray:
    """The moments at which the flagged processes are known not to have been waiting.

    What is freed again before the next snapshot leaves no change, but the agent reads the allocator only when the job
    has allocated. Without the agent, or with records missing, silence proves nothing.
    """
    times = recording.snapshots.time.to_numpy()
    readings = [fact["time"] for fact in recording.facts_of("heap_stats") if processes[fact["process"]]]
    if not readings or recording.lost_records or any(job.holes for job in recording.jobs):
        return np.asarray(times)
    changed = np.zeros(len(times), bool)
    for block, amounts in _calls(recording, processes, 0, len(times)):
        changed[block["snapshot"][amounts != 0]] = True
    return np.union1d(readings, times[changed])


def usual_silence(moments: np.ndarray) -> float:
    """The longest time between two moments that is no exception; infinite if there are too few to tell."""
    gaps = np.diff(moments)
    return _IRREGULAR * float(np.sort(gaps)[-RECURS]) if len(gaps) > RECURS else np.inf


def clock_of(signs: np.ndarray, aside: np.ndarray) -> Clock:
    """Leaves out exceptional silences, and the time before each sign that is flagged `aside`."""
    gaps = np.where(aside[1:], 0.0, np.diff(signs))
    worked = np.append(0.0, np.cumsum(gaps))
    gaps[gaps > usual_silence(np.unique(worked))] = 0.0
    return Clock(signs, np.append(0.0, np.cumsum(gaps)))


def on_the_cpu(recording: Recording, processes: np.ndarray, clock: Clock) -> Clock:
    """The CPU time of the flagged processes while `clock` ran. It stands still in a trace that does not tell it."""
    readings = defaultdict(list)
    for fact in recording.facts_of("heap_stats"):
        if (milliseconds := fact.get("cpu_ms")) is not None and processes[fact["process"]]:
            readings[fact["process"]].append((fact["time"], milliseconds / 1000))
    spent = np.zeros(len(clock.times))
    for own in readings.values():
        times, seconds = np.transpose(own)
        first, last = np.searchsorted(clock.times, times[[0, -1]])
        spent[first + 1 : last + 1] += np.diff(np.interp(clock.times[first : last + 1], times, seconds)).clip(min=0)
    return Clock(clock.times, np.cumsum(spent * (np.diff(clock.busy, prepend=0.0) > 0)))


def _calls(recording: Recording, processes: np.ndarray, first: int, stop: int) -> Iterator[tuple[Columns, np.ndarray]]:
    """Blocks of changes, and how much each took or gave back: 0 unless the hooks saw it, in a flagged process."""
    accounts = recording.accounts
    hooked = accounts.resource.isin(TRACED_RESOURCES) & ((accounts.resource != "heap") | (accounts.level == "live"))
    # The bytes of a segment or a child follow its pages, long after the call that made it.
    sized = (~accounts.resource.isin(("shm", *COUNTED_RESOURCES))).to_numpy()
    for block in recording.blocks(recording.rows_until(first - 1), recording.rows_until(stop - 1)):
        account = block["account"].astype(np.intp)
        amounts = np.where(sized[account], block["bytes"], block["count"])
        yield block, amounts * (hooked.to_numpy()[account] & processes[block["process"]])
