"""What every chart over time has behind its lines: epochs and phases."""

from __future__ import annotations

from dataclasses import dataclass

from leaktrace.analysis.run import Run
from leaktrace.report.words.text import shorten, visible

_TIME_SCALES = (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


@dataclass(frozen=True)
class Calendar:
    """Times are in seconds."""

    unit: str  # in which the whole run is best told
    seconds: int  # in one of that
    end: float
    epochs: dict[int, float]  # the start of each
    phases: dict[str, list[tuple[float, float]]]  # the starts and ends of those that are shaded, which training is not

    @classmethod
    def of(cls, run: Run, most_spans: int) -> Calendar:
        duration = run.recording.duration
        unit, seconds = next((scale for scale in _TIME_SCALES if duration >= 3 * scale[1]), _TIME_SCALES[-1])
        stretches = run.schedule.frame()
        leader = run.schedule.leader
        stretches = stretches[stretches.process == (stretches.process.min() if leader is None else leader)]
        starts = stretches[stretches.epoch >= 0].groupby("epoch").start.min()
        shaded = stretches[~stretches.phase.isin(["train", "other"])]
        shaded = shaded if len(shaded) <= most_spans else shaded.iloc[:0]
        phases = {
            phase_name(phase): list(zip(spans.start, spans.end)) for phase, spans in shaded.groupby("phase", sort=False)
        }
        return cls(unit, seconds, max(duration, 1e-3), dict(zip(starts.index, starts)), phases)


def phase_name(phase: object) -> str:
    return shorten(visible(phase), 40)
