"""Chooses the unit of work in which to tell of growth, and puts a run's length in words."""

from __future__ import annotations

from dataclasses import dataclass

from leaktrace.analysis.results import ByUnit, Finding, RoundsSummary
from leaktrace.analysis.schedule.counts import EPOCH, EVALUATION, REQUEST, STEP
from leaktrace.analysis.schedule.passes import EVAL, OTHER, TRAIN
from leaktrace.analysis.schedule.suites import TEST
from leaktrace.report.words import units

SECOND = "second"


@dataclass(frozen=True)
class Rate:
    """A growth in the unit that explains it."""

    unit: str
    factor: float  # turns any figure of the finding that is per `Finding.per` into one per `unit`

    @classmethod
    def of(cls, finding: Finding, rounds: RoundsSummary, unit: str | None = None) -> Rate:
        """`unit` is taken if the finding's growth is known in it."""
        rates = {finding.per: finding.growth, **dict(finding.rates)}
        chosen = unit if unit in rates else choose_unit(tuple(rates.items()), rounds, finding.phase)
        return cls(chosen or SECOND, rates[chosen or SECOND] / finding.growth if finding.growth else 1.0)

    def words(self, growth: float, resource: str) -> str:
        return units.rate(growth * self.factor, self.unit, resource)


def choose_unit(figures: ByUnit, rounds: RoundsSummary, phase: str | None = None) -> str:
    """Of the units that there are figures for, the one whose repeating makes the growth."""
    wanted = [TEST, EVALUATION] if phase == EVAL else [TEST]
    wanted += [REQUEST] if phase != TRAIN else []
    # Growth outside the loops comes once an epoch, and so may any that only whole epochs have shown.
    if EPOCH in (rounds.unit, rounds.per) or (phase == OTHER and rounds.epochs > 1):
        wanted.append(EPOCH)
    known = [unit for unit, _ in figures]
    return next(unit for unit in (*wanted, STEP, rounds.unit, SECOND, *known) if unit in known)


def stretch(work: ByUnit, unit: str, seconds: float) -> str:
    """`190 evaluations (41 minutes)`, or the time alone."""
    count = 0 if unit == SECOND else dict(work).get(unit, 0)
    time = units.duration(seconds)
    return f"{units.plural(units.roughly(count), unit)} ({time})" if count >= 1 else time


def length(rounds: RoundsSummary, seconds: float) -> str:
    """`1 epoch (240 steps)`, `3,000 requests (18 seconds)`, or the time alone."""
    counts = dict(rounds.counts)
    finest = next((unit for unit in (rounds.unit, STEP, REQUEST) if unit in (STEP, REQUEST) and counts.get(unit)), None)
    work = units.plural(counts[finest], finest) if finest else ""
    if rounds.epochs and (work or rounds.per == EPOCH):
        return units.plural(rounds.epochs, EPOCH) + (f" ({work})" if work else "")
    return f"{work} ({units.duration(seconds)})" if work else units.duration(seconds)


def beginning(rounds: RoundsSummary, index: int) -> str:
    """When a round began: `since epoch 600,` or `since step 40,`; empty where only time was counted."""
    if rounds.unit != SECOND and index < len(rounds.firsts):
        return f"since {rounds.unit} {rounds.firsts[index]:,.0f},"
    return ""
