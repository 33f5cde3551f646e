"""The model of growth: is a series of floors a leak?

A level can rise for four innocent reasons. It wanders, it follows a sawtooth, it takes a step, or it warms up. A leak
is a rise that none of them is likely to have made. *Evidence* is minus the logarithm of that chance, so it adds up from
one rise to the next. docs/verdict.md explains the model.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

FEWEST_ROUNDS = 6  # one of warm-up, and four changes after it

_CHANCE = 0.05  # that is allowed to all restless sites together, were each a random walk; real ones stay in bounds
_CHANCE_ALONE = 0.125  # where nothing else moves: that of three tosses of a coin
SIGMAS = 2.0  # of sampling error, by which a rise must exceed the least that matters
_ALIKE = 0.1  # of their size: rises that differ by less are no more telling for it
STEP = 3.0  # times as large as all the other rises: a step, which has a cause of its own
_LAST_PART = 1 / 3  # of a rise, in which it must go on
# Over a rise's whole age, a leak's rate falls by under exp(_LEAK_DECAY), and a warm-up's by over exp(_WARM_UP_DECAY).
_LEAK_DECAY, _WARM_UP_DECAY = 1.3, 3.3


@dataclass(frozen=True)
class Series:
    """Floors, their sampling variances, and the epoch or second at which each round starts."""

    floors: np.ndarray
    variances: np.ndarray
    positions: np.ndarray

    def take(self, rounds: np.ndarray | slice) -> Series:
        return Series(self.floors[rounds], self.variances[rounds], self.positions[rounds])


@dataclass(frozen=True)
class Rise:
    """Growth that goes on. Unless it is `certain`, it began late or is slowing, and only a longer run can tell."""

    certain: bool
    first_round: int


@dataclass(frozen=True)
class _Reading:
    """One way to read a series: in its troughs, from some round on, without its steps."""

    first_round: int
    recurs: float  # the evidence that it does not just wander
    leaks: float  # the same, less what its late start and a warm-up could explain


def warm_up_rounds(rounds: int) -> int:
    return max(1, rounds // 10)


def envelope(floors: np.ndarray) -> np.ndarray:
    """The least floor from each round on, which is what was never given back."""
    return np.minimum.accumulate(floors[..., ::-1], axis=-1)[..., ::-1]


def deepest_fall(floors: np.ndarray) -> np.ndarray:
    """The most that was gained and then given back. A fall below all earlier floors frees what was there before."""
    low = np.minimum.accumulate(floors, axis=-1)
    above = floors - low
    return (np.maximum.accumulate(above, axis=-1) - above).max(axis=-1)


def lasting_gain(floors: np.ndarray) -> np.ndarray:
    """How far the last floor is above the lowest one after warm-up."""
    return floors[..., -1] - floors[..., warm_up_rounds(floors.shape[-1]) :].min(axis=-1)


def gain_ahead(floors: np.ndarray) -> float:
    """What another run as long would add, at the pace of this one's last part."""
    *earlier, last = _highs(floors)
    return (last - max(earlier)) / _LAST_PART


def needed_evidence(rivals: float) -> float:
    """The more sites are restless, the more of them will rise by chance."""
    return math.log(1 / _CHANCE_ALONE + rivals / _CHANCE)


def find_rise(series: Series, least: float, rivals: int = 0) -> Rise | None:
    """Tests one series. A rise of under `least` in all is none."""
    return _judge(_read(series, least), rivals + int(_is_restless(series.floors, least)))


def find_rises(sites: Series, least: np.ndarray) -> dict[int, Rise]:
    """Tests each row of a matrix of floors, and allows for how many could have risen by chance."""
    rounds = sites.floors.shape[1]
    judged = sites.floors[:, warm_up_rounds(rounds) :]
    moves = (np.abs(np.diff(judged)) > least[:, None] / rounds).sum(axis=1)
    restless = _is_restless(sites.floors, least) & (np.ptp(judged, axis=1) >= least)
    rises = {}
    for row in np.flatnonzero(lasting_gain(sites.floors) >= least).tolist():
        readings = _read(Series(sites.floors[row], sites.variances[row], sites.positions), least[row])
        # A site that moves all the time is no rival to one that seldom does.
        if rise := _judge(readings, int((restless & (moves <= 2 * moves[row])).sum())):
            rises[row] = rise
    return rises


def _is_restless(floors: np.ndarray, least: float | np.ndarray) -> np.ndarray:
    """Whether it ever gave back as much as the smallest leak adds in a round."""
    rounds = floors.shape[-1]
    return np.asarray(deepest_fall(floors[..., warm_up_rounds(rounds) :]) > least / rounds)


def _judge(readings: list[_Reading], rivals: int) -> Rise | None:
    needed = needed_evidence(rivals)
    if certain := [one for one in readings if one.leaks >= needed]:
        return Rise(True, max(certain, key=lambda one: one.leaks).first_round)
    if undecided := [one for one in readings if one.recurs >= needed]:
        return Rise(False, max(undecided, key=lambda one: one.recurs).first_round)
    return None


def _read(series: Series, least: float) -> list[_Reading]:
    if len(series.floors) < FEWEST_ROUNDS or lasting_gain(series.floors) < least:
        return []
    readings = [reading for rounds in _troughs(series.floors) for reading in _read_rounds(series, rounds, least)]
    return [*readings, *_read_highs(series.floors)]


def _read_highs(floors: np.ndarray) -> Iterator[_Reading]:
    """What gives back too much to be judged is still in doubt, if each third of the run goes beyond the last."""
    first = warm_up_rounds(len(floors))
    gains = np.diff(_highs(floors))
    gives_back = (envelope(floors) != floors)[first:].any()
    if STEP * gains.min() >= gains.max() > 0 and gives_back and not _drains(floors[first:]):
        # The evidence for a straight line, against noise about a fixed level.
        fit = np.corrcoef(np.arange(first, len(floors)), floors[first:])[0, 1]
        yield _Reading(first, (first + 2 - len(floors)) / 2 * math.log1p(-(max(fit, 0) ** 2)), 0.0)


def _drains(floors: np.ndarray) -> bool:
    """A backlog that is being worked off: most of it has gone, and it still falls."""
    return bool(2 * (floors[-1] - floors.min()) < np.ptp(floors) and (np.diff(floors[-3:]) < 0).all())


def _highs(floors: np.ndarray) -> list[float]:
    judged = floors[warm_up_rounds(len(floors)) :]
    return [float(part.max()) for part in np.array_split(judged, round(1 / _LAST_PART))]


def _troughs(floors: np.ndarray) -> Iterator[np.ndarray]:
    """The rounds after warm-up, then the lowest of every 2, 4, 8...: a leak beneath a sawtooth shows in its troughs."""
    judged, width = len(floors) - warm_up_rounds(len(floors)), 1
    while judged // width >= FEWEST_ROUNDS - 1:
        first = len(floors) - judged // width * width
        lowest = floors[first:].reshape(-1, width).argmin(axis=1)
        rounds = first + width * np.arange(len(lowest)) + lowest
        # The last trough may lie well before the end, and the rise may have stopped since.
        pace = (floors[rounds[-1]] - floors[rounds[0]]) / (rounds[-1] - rounds[0])
        is_behind = floors[-1] < floors[rounds[-1]] + pace * (len(floors) - 1 - rounds[-1]) / 2
        # Without a fall in the last stretches, their lowest rounds are no troughs, but the side of one long tooth.
        if width == 1 or np.diff(floors[-2 * width - 1 :]).min() < 0:
            yield np.append(rounds, len(floors) - 1) if is_behind else rounds
        width *= 2


def _read_rounds(series: Series, rounds: np.ndarray, least: float) -> Iterator[_Reading]:
    floors, positions = series.floors[rounds], series.positions[rounds]
    all_rises = np.diff(envelope(floors))
    fall = float(deepest_fall(np.append(min(series.floors[: rounds[0] + 1]), floors)))
    per_byte = series.variances[-1] / max(series.floors[-1], 1)
    began = math.inf
    # From the middle too, for a leak at a site that first filled a cache.
    for start in (0, len(all_rises) // 2):
        if len(floors) - start < FEWEST_ROUNDS - 1:
            break
        for rises in _without_steps(all_rises[start:]):
            if rises.sum() - SIGMAS * math.sqrt(rises.sum() * per_byte) < least:
                continue
            first, times, gained = _climb(rises, positions[start:])
            # What rises from the first of these rounds may have risen since the run began.
            began = min(began, times[0] if start + first else series.positions[0], times[0])
            lasts = _against_warm_up(
                times, gained, times[-1] - began, _with_turnover(gained, per_byte, series.variances[-1])
            )
            if lasts is not None:
                recurs = _against_wandering(rises, fall)
                # Both the start and the length of a rise were chosen to fit.
                lateness = 2 * math.log(len(all_rises) / (len(rises) - first))
                first += int(np.argmax(rises[first:] == all_rises[start + first :]))  # after steps that lead up to it
                yield _Reading(int(rounds[start + first]), recurs, min(recurs, lasts) - lateness)


def _without_steps(rises: np.ndarray) -> Iterator[np.ndarray]:
    """The rises as they are, and then without those that dwarf the rest."""
    yield rises
    sizes = np.sort(rises)[::-1][: len(rises) // 4 + 1]  # what comes more often recurs
    for step, rest in zip(sizes, sizes[1:]):
        if step > STEP * rest > 0:
            yield np.where(rises > rest, np.median(rises[rises <= rest]), rises)


def _climb(rises: np.ndarray, positions: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """Where a rise began, and how much it had gained by some moments, as if each part had come evenly since the last.

    So a leak that comes every few rounds is a straight line, and the pause that it is in at the end does not count.
    """
    ends = np.flatnonzero(rises > rises.mean() / 4) + 1
    pause = int(np.median(np.diff(ends))) if len(ends) > 1 else 1
    first, last = max(int(ends[0]) - pause, 0), max(len(rises) - pause + 1, int(ends[-1]))
    knots = np.unique([first, *ends, last])
    times, gained = positions[knots].astype(float), np.append(0, np.cumsum(rises))[knots]
    times[0] -= (first - (ends[0] - pause)) * np.diff(positions).mean()
    return first, times, gained - gained[0]


def _against_wandering(rises: np.ndarray, fall: float) -> float:
    """A fair walk gains `size` before it loses `loss` with a chance of loss / (size + loss), and so again at each rise.

    What it might have lost unseen is its deepest fall, and as much as its rises differ. One rise, however large, is one
    toss of a coin, and rises that are small beside the others hardly count.
    """
    size = rises @ rises / rises.sum()
    count = rises.sum() / size
    scatter = math.sqrt(max(rises @ (rises - size) ** 2 / rises.sum(), (_ALIKE * size) ** 2))
    return float(math.log1p(size / (fall + size)) + (count - 1) * math.log1p(size / (fall + scatter)))


def _against_warm_up(times: np.ndarray, gained: np.ndarray, age: float, per_byte: float) -> float | None:
    """From the share of the gain that came in the last part. None if a warm-up would have as much left."""
    span = times[-1] - times[0]
    share = 1 - np.interp(times[-1] - _LAST_PART * span, times, gained) / gained[-1]
    of_leak, of_warm_up = (_last_share(decay * span / age) for decay in (_LEAK_DECAY, _WARM_UP_DECAY))
    if share <= of_warm_up:
        return None
    if share < of_leak:
        return 0.0
    # Each sample is a draw of when the gain came.
    each = sum(
        seen * math.log(seen / due) for seen, due in ((share, of_warm_up), (1 - share, 1 - of_warm_up)) if seen > 0
    )
    return float(each * gained[-1] / per_byte) if per_byte else math.inf


def _with_turnover(gained: np.ndarray, per_byte: float, variance: float) -> float:
    """The variance of each byte gained. Where old blocks are replaced, their samples are drawn anew, and it is more."""
    parts = np.diff(gained)
    seen = np.mean(np.diff(parts) ** 2) / 2 if len(parts) > 2 else 0.0
    return max(per_byte, float(min(seen, 2 * variance) / parts.mean()))


def _last_share(decay: float) -> float:
    """The share of a rise that comes in its last part, if its rate falls by exp(decay) from start to end."""
    return math.expm1(decay * _LAST_PART) / math.expm1(decay)
