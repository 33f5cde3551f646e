"""Cuts a job's work into rounds: of its longest cycle that recurs often enough, and of time as the last resort."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from leaktrace.analysis.leaks.growth import FEWEST_ROUNDS, warm_up_rounds
from leaktrace.analysis.results import ByUnit, RoundsSummary
from leaktrace.analysis.schedule.activity import SHORTEST_WORK, first_reached
from leaktrace.analysis.schedule.counts import EPOCH, EVALUATION, REQUEST, STEP, Count
from leaktrace.analysis.schedule.epochs import Schedule
from leaktrace.analysis.schedule.loops import UNITS, Loops
from leaktrace.analysis.schedule.passes import script_ends
from leaktrace.analysis.schedule.work import before_fall, before_teardown
from leaktrace.analysis.usage.levels import ROUNDING, host_accounts
from leaktrace.analysis.usage.totals import Totals
from leaktrace.trace.recording import Recording

SECOND = "second"

_RESOURCES = ("host", "device", "fd", "thread", "process")  # the rows of `_held`

_MOST_ROUNDS = 200  # more cycles than this share rounds
_USUAL_ROUNDS = 18  # of steps or time in a short run; a long one gets one for each `_LONG_ROUND`
_LONG_ROUND = 60.0  # seconds
_SNAPSHOTS_PER_ROUND = 5  # fewer may all miss the low point of a step
_SHORTEST_JUDGED = 1.1  # seconds of work that nothing counts, however many snapshots it has
_FOOT = 0.1  # of a last climb: below this it had not begun


@dataclass(frozen=True)
class Shortfall:
    """Why a run cannot be judged, and how much more of it would do."""

    reason: str
    seconds: float
    epochs: int | None
    work: ByUnit = ()


@dataclass(frozen=True)
class Rounds:
    """Round N holds the snapshots from `bounds[N]` up to, but without, `bounds[N + 1]`."""

    per: str
    bounds: np.ndarray
    edges: np.ndarray  # the same in seconds
    # The epoch or second at which each round starts. Seconds are those of work at its mean pace, without idle time.
    positions: np.ndarray
    shortfall: Shortfall | None = None
    counted: str | None = None  # the work in which rounds are counted, if that is not `per`
    firsts: np.ndarray | None = None  # how much of it was done when each began
    paces: ByUnit = ()  # how much of each other unit the job does for each `per`

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def warm_up(self) -> int:
        return min(warm_up_rounds(len(self)), max(len(self) - 1, 0))

    @property
    def unit_seconds(self) -> float:
        """How long the unit of a rate lasts, after warm-up."""
        if self.per == SECOND or len(self) < 2:
            return 1.0
        first = min(self.warm_up, len(self) - 2)
        return float((self.edges[-2] - self.edges[first]) / (self.positions[-1] - self.positions[first]))

    @property
    def unit(self) -> str:
        """The work in which rounds are counted, or `second`."""
        return self.counted or self.per

    def rates(self, growth: float) -> ByUnit:
        """A growth for each `per`, in every unit that is known."""
        paces = {SECOND: self.unit_seconds, self.per: 1.0, **dict(self.paces)}
        return tuple((unit, growth / pace) for unit, pace in paces.items())

    def work_in(self, seconds: float) -> ByUnit:
        """How much of every known unit the job does in this time."""
        return tuple((unit, seconds / self.unit_seconds / each) for unit, each in self.rates(1.0))

    def as_long_again(self, reason: str) -> Shortfall:
        """Asks for as much work again as the rounds hold."""
        seconds = float(self.edges[-1] - self.edges[0])
        work = self.work_in(seconds)
        epochs = dict(work).get(EPOCH)
        return Shortfall(reason, seconds, None if epochs is None else math.ceil(round(epochs, 6)), work)

    def floors_of(self, levels: np.ndarray) -> np.ndarray:
        """The floors of a level that is known at every snapshot."""
        if not len(self):
            return np.zeros(0)
        return np.minimum.reduceat(levels[: self.bounds[-1]].astype(float), self.bounds[:-1])

    def describe(self, schedule: Schedule) -> RoundsSummary:
        edges, firsts = self.edges.tolist(), tuple((self.positions if self.firsts is None else self.firsts).tolist())
        counts = tuple((unit, count.total) for unit, count in schedule.counts.items())
        starts, ends = tuple(edges[:-1]), tuple(edges[1:])
        return RoundsSummary(self.per, starts, ends, self.warm_up, schedule.epochs, self.unit, firsts, counts)


def cut_rounds(recording: Recording, schedule: Schedule, totals: Totals) -> Rounds:
    return _Cutter(recording, schedule, totals).whole_run()


def cut_last_stretch(recording: Recording, schedule: Schedule, totals: Totals, resource: str = "host") -> Rounds | None:
    """Rounds of the last climb of what a job ran out of; None if it ended well, or the climb is too brief to judge.

    `resource` is `device`, `fd`, `thread` or `process`; any other stands for the host's memory.
    """
    return _Cutter(recording, schedule, totals).last_climb(_row_of(resource))


def climbing_levels(recording: Recording, totals: Totals, resource: str) -> np.ndarray:
    """The levels in which `cut_last_stretch` finds its climb."""
    return np.asarray(_held(recording, totals)[_row_of(resource)])


def _row_of(resource: str) -> int:
    return _RESOURCES.index(resource) if resource in _RESOURCES else 0


class _Cutter:
    def __init__(self, recording: Recording, schedule: Schedule, totals: Totals) -> None:
        self._recording, self._schedule = recording, schedule
        self._times = recording.snapshots.time.to_numpy()
        self._held = _held(recording, totals)
        self._loops = Loops(recording, schedule)
        self._work, self._counts = self._loops.work, self._loops.counts

    def whole_run(self) -> Rounds:
        if self._loops.stretch is None:
            return self._by_time(*self._work.interval)
        start, end = self._loops.stretch
        for unit in (EPOCH, EVALUATION):
            if self._loops.covers(unit, start, end) and len(rounds := self._by_cycle(unit, start)) >= FEWEST_ROUNDS:
                return rounds
        return self._within_cycles(start, end)

    def last_climb(self, row: int) -> Rounds | None:
        if not self._work.failed and all(job.complete for job in self._recording.jobs):
            return None
        start = (self._loops.stretch or self._work.interval)[0]
        first, stop = np.searchsorted(self._times, [start, self._work.stop], "right")
        levels = self._held[row, first : before_teardown(self._held[[row]], first, stop)]
        if not len(levels):
            return None
        foot = int(np.flatnonzero(levels <= levels.min() + _FOOT * (levels[-1] - levels.min()))[-1])
        top = int(np.flatnonzero(levels < levels[-1]).max(initial=-1)) + 1  # from which it never had less than at last
        rounds = self._within_cycles(float(self._times[first + foot]), float(self._times[first + top]))
        return None if rounds.shortfall else rounds

    def _by_cycle(self, unit: str, start: float) -> Rounds:
        """An epoch or an evaluation begins or ends with a snapshot, so one is enough for a round."""
        count = self._counts[unit]
        first, last = int(count.done[0]), count.total
        together = max(math.ceil((last - first) / _MOST_ROUNDS), 1)
        # The odd cycles join the first round, which is warm-up.
        done = np.union1d([first], np.arange(last, first + together - 1, -together))
        done = _as_reported(count, done)
        edges = first_reached(count.times, count.done, done)
        if unit == EPOCH:
            return self._cut(EPOCH, edges, done)
        return self._in_seconds(unit, np.append(start, edges[1:]), done)

    def _within_cycles(self, start: float, end: float) -> Rounds:
        for unit in (STEP, REQUEST):
            if self._loops.covers(unit, start, end):
                return self._by_step(unit, start, end)
        return self._by_time(start, end)

    def _by_step(self, unit: str, start: float, end: float) -> Rounds:
        count = self._counts[unit]
        begun, finished = np.interp([start, end], count.times, count.done).round(6)
        first, last = math.ceil(begun), max(math.floor(finished), math.ceil(begun))
        done = _as_reported(count, np.linspace(first, last, self._how_many(start, end) + 1).round())
        return self._checked(self._in_seconds(unit, first_reached(count.times, count.done, done), done))

    def _in_seconds(self, unit: str, edges: np.ndarray, done: np.ndarray) -> Rounds:
        """Rounds of work, placed as if all of it had gone at the mean pace that it had after warm-up."""
        skip = min(warm_up_rounds(len(done) - 1), max(len(done) - 2, 0))
        seconds = (edges[-1] - edges[skip]) / max(done[-1] - done[skip], 1)
        return self._cut(SECOND, edges, edges[0] + (done - done[0]) * seconds, unit, done)

    def _by_time(self, start: float, end: float) -> Rounds:
        first, stop = np.searchsorted(self._times, [start, end], "right")
        if (kept := before_teardown(self._held, first, stop)) < stop:
            end = float(self._times[kept - 1])
        end = max(start, end)
        edges = self._work.even_parts(start, end, self._how_many(start, end))
        edges[-1] += 2 * ROUNDING  # its last snapshot belongs to it
        marks = start + np.linspace(0, self._work.clock.between(start, end), len(edges))
        return self._checked(self._cut(SECOND, edges, marks))

    def _how_many(self, start: float, end: float) -> int:
        """Rounds of steps or time, as far as there are snapshots for them."""
        snapshots = int(np.diff(np.searchsorted(self._times, [start, end]))[0])
        wanted = min(max(_USUAL_ROUNDS, int((end - start) / _LONG_ROUND)), _MOST_ROUNDS)
        return min(wanted, max(snapshots // _SNAPSHOTS_PER_ROUND, min(snapshots // 2, 2 * FEWEST_ROUNDS), 1))

    def _cut(
        self, per: str, edges: np.ndarray, marks: np.ndarray, unit: str | None = None, done: np.ndarray | None = None
    ) -> Rounds:
        """`marks` are the positions of the edges. A round without a snapshot joins the one before it."""
        bounds = np.searchsorted(self._times, edges - ROUNDING)
        seen = np.diff(bounds) > 0
        kept = np.append(seen, True)
        bounds = bounds[kept]
        if len(bounds) > 2:
            bounds[-1] = self._end_of_last_round(*bounds[-3:].tolist())
        firsts = None if done is None else done[:-1][seen]
        rounds = Rounds(per, bounds, edges[kept], marks[:-1][seen], None, unit, firsts)
        return replace(rounds, paces=self._paces(rounds, marks[kept]))

    def _end_of_last_round(self, before: int, first: int, stop: int) -> int:
        """What is freed on leaving the loop is no floor, in the job's totals or in a process that ends early."""
        levels = [*self._held[:, before:stop], *_of_ending_processes(self._recording, before, first, stop)]
        return first + min(before_fall(own[first - before :], own[: first - before].min()) for own in levels)

    def _paces(self, rounds: Rounds, marks: np.ndarray) -> ByUnit:
        """How much of each unit was done for each `per`, between the starts of the judged rounds, as growth is."""
        ends = [rounds.warm_up, -2 if len(rounds) > rounds.warm_up + 1 else -1]  # the last may have been cut off
        (start, end), span = rounds.edges[ends], np.diff(marks[ends])[0]
        if span <= 0:
            return ()
        done = {unit: np.diff(np.interp([start, end], one.times, one.done))[0] for unit, one in self._counts.items()}
        # A cycle that is longer than a round is measured in the rounds' own unit, or else in time.
        for unit in (EPOCH, EVALUATION)[: UNITS.index(rounds.unit) if rounds.unit in UNITS else None]:
            done[unit] = self._loops.cycles_in(unit, rounds.unit) * done.get(rounds.unit, span)
        return tuple((unit, float(work / span)) for unit, work in done.items() if work > 0 and unit != rounds.per)

    def _checked(self, rounds: Rounds) -> Rounds:
        """With what it lacks for a verdict."""
        start, end = rounds.edges[[0, -1]].tolist()
        worked = self._work.clock.between(start, end) if rounds.unit == SECOND else end - start
        if len(rounds) >= FEWEST_ROUNDS and (rounds.unit != SECOND or worked >= _SHORTEST_JUDGED):
            return rounds
        reason, seconds = self._what_is_missing(rounds, worked)
        pace = _seconds_per_epoch(self._schedule)
        epochs = None if pace is None else math.ceil(round(seconds / pace, 6))
        work = {**dict(rounds.work_in(seconds)), **({} if epochs is None else {EPOCH: float(epochs)})}
        return replace(rounds, shortfall=Shortfall(reason, seconds, epochs, tuple(work.items())))

    def _what_is_missing(self, rounds: Rounds, worked: float) -> tuple[str, float]:
        """The reason, and the seconds more that would do."""
        seconds = max(2 * SHORTEST_WORK - worked, worked)
        if worked >= SHORTEST_WORK and any(job.holes for job in self._recording.jobs):
            return "So much of the trace is lost that too little is left to judge.", seconds
        pace, epochs = _seconds_per_epoch(self._schedule), self._schedule.epochs
        if pace is not None and epochs < FEWEST_ROUNDS:
            return f"{epochs} epochs are too few to tell a leak from warm-up.", (FEWEST_ROUNDS + 1 - epochs) * pace
        if rounds.unit != SECOND and 0 < (done := self._counts[rounds.unit].total) < FEWEST_ROUNDS:
            units = f"{done} {rounds.unit}s are" if done > 1 else f"1 {rounds.unit} is"
            return f"{units} too few to tell a leak from warm-up.", worked / done * (2 * FEWEST_ROUNDS - done)
        if round(worked, 1) == 0:
            return "The job did no work after its start-up.", seconds
        return f"The job worked for {worked:.1f} s after its start-up, too little to tell a leak from warm-up.", seconds


def _held(recording: Recording, totals: Totals) -> np.ndarray:
    """The job's level of each of `_RESOURCES`. Of main processes without the shim, only the kernel's figures tell."""
    processes, changes = recording.processes, recording.changes
    untraced = (~processes.traced & (processes.role == "main")).to_numpy()
    rows = changes[untraced[changes.process.to_numpy()]] if untraced.any() else changes.iloc[:0]
    rows = rows[rows.account.isin(recording.accounts_of("anonymous-rss"))]
    unseen = np.cumsum(np.bincount(rows.snapshot, rows["bytes"], len(recording.snapshots)))
    device = totals.of("device") if totals.of("device").any() else totals.of("device", "reserved")
    return np.array([totals.host() + unseen, device, *(totals.of(name) for name in _RESOURCES[2:])])


def _of_ending_processes(recording: Recording, before: int, first: int, stop: int) -> list[np.ndarray]:
    """The host memory, less a constant, of each process that outlived a whole round and ended in the last."""
    times, ends = recording.snapshots.time.to_numpy(), np.array(script_ends(recording))
    ending = (recording.processes.start.to_numpy() < times[before]) & (ends >= times[first]) & (ends < times[stop - 1])
    rows = recording.changes.iloc[recording.rows_until(before) : recording.rows_until(stop - 1)]
    rows = rows[ending[rows.process.to_numpy()] & rows.account.isin(host_accounts(recording)).to_numpy()]
    return [
        np.cumsum(np.bincount(own.snapshot - before, own["bytes"], stop - before)) for _, own in rows.groupby("process")
    ]


def _as_reported(count: Count, done: np.ndarray) -> np.ndarray:
    """Moves each amount of work to a near one that was reported, since only those have a snapshot of their own."""
    done = np.unique(done).astype(float)
    nearest = count.done[np.interp(done, count.done, np.arange(len(count.done))).round().astype(int)]
    near = np.abs(nearest - done) < np.diff(done).min(initial=np.inf) / 2
    return np.where(near & (done > done[0]) & (done < done[-1]), nearest, done)


def _seconds_per_epoch(schedule: Schedule) -> float | None:
    if schedule.leader is None or schedule.epochs < 2:
        return None
    own = schedule.by_process[schedule.leader]
    return float((own.starts[-1] - own.starts[0]) / max(own.numbers[-1] - own.numbers[0], 1)) or None
