"""Which limit a cause's growth reaches first, and when."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from leaktrace.analysis.leaks.rounds import Rounds
from leaktrace.analysis.results import Forecast
from leaktrace.analysis.usage.limits import most_used
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import limit_of, resource_of

WEEK = 7 * 24 * 3600.0
NEGLIGIBLE = 0.01  # of a limit, in a week


@dataclass(frozen=True)
class Load:
    """What one process adds each second."""

    resource: str
    device: str | None
    process: int
    per_second: float


def forecast(recording: Recording, rounds: Rounds, loads: list[Load]) -> Forecast | None:
    """Use is the most in the last round, since it is a peak that meets a limit."""
    forecasts = []
    last_round = slice(rounds.bounds[-2], rounds.bounds[-1])
    for (name, process), rate in _rates_against_limits(recording, loads, rounds.edges[-2]).items():
        if value := recording.limit(name, process):
            used = most_used(recording, name, process, last_round, *rounds.edges[-2:])
            seconds = max(value - used, 0) / rate
            epochs = seconds / rounds.unit_seconds if rounds.per == "epoch" else None
            forecasts.append(Forecast(name, int(value), used, seconds, epochs))
    return min(forecasts, key=lambda one: one.seconds, default=None)


def is_negligible(recording: Recording, loads: list[Load]) -> bool:
    """Whether a week of this growth would use under 1% of each limit, where there is one.

    A thread or a process costs more than its place in a count of tasks, so those limits excuse nothing.
    """
    rates = _rates_against_limits(recording, [load for load in loads if load.resource not in ("thread", "process")])
    shares = [rate * WEEK / value for key, rate in rates.items() if (value := recording.limit(*key))]
    return bool(shares) and max(shares) < NEGLIGIBLE


def _rates_against_limits(recording: Recording, loads: list[Load], since: float = 0.0) -> dict[tuple[str, int], float]:
    """For each limit, the growth where it is fastest: on one machine, which a process of it names, or in one process.

    Workers may have limits of their own, so each role has its fastest. Those that ended before `since` come last.
    """
    rates: dict[tuple[str, str], dict[int, float]] = defaultdict(lambda: defaultdict(float))
    first_of_job: dict[int, int] = {}
    jobs, roles = recording.processes.job.to_numpy(), recording.processes.role.to_numpy()
    ended = (recording.processes.end < since).to_numpy()
    for load in loads:
        for name in _limits_of(load):
            if limit_of(name).per_process or load.device:  # ranks that each see one device call it by one name
                rates[name, roles[load.process]][load.process] += load.per_second
            else:
                rates[name, ""][first_of_job.setdefault(jobs[load.process], load.process)] += load.per_second
    fastest = {}
    for (name, role), own in rates.items():
        process = max(own, key=lambda process: (not (role and ended[process]), own[process]))
        fastest[name, process] = own[process]
    return {key: rate for key, rate in fastest.items() if rate > 0}


def _limits_of(load: Load) -> list[str]:
    """Those in the load's own unit. How many bytes a thread takes, or how many mappings a byte, is not known."""
    resource = resource_of(load.resource)
    same_unit = [name for name in resource.limits if bool(limit_of(name).noun) == resource.counted]
    return [load.device] if load.device else same_unit
