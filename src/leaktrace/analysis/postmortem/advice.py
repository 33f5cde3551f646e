"""What to change after a job has run out of something."""

from __future__ import annotations

from leaktrace.analysis.results import Ending, Finding, Peak
from leaktrace.analysis.sizes import size
from leaktrace.trace.resources import limit_of

_VAST = 2.0  # times the peak
_MORE = {
    "host": "give the job a machine with more memory",
    "cgroup": "raise the container's or the scheduler's memory limit",
    "dev-shm": "enlarge /dev/shm (--shm-size in Docker)",
}


def advise_on_death(ending: Ending, findings: tuple[Finding, ...], peaks: tuple[Peak, ...]) -> str | None:
    """That of the leak or the peak that ended it; or else what the limit itself suggests."""
    if not ending.ran_out:
        return None
    is_told = any(one.fatal and one.advice for one in findings)
    if ending.out_of_memory and (not is_told or not ending.out_of_memory.device):  # that names the loader that pins
        return ending.out_of_memory.advice
    held = max((one.amount for one in peaks if one.resource in ("resident", "heap")), default=0)
    if 0 < _VAST * held < (ending.requested or 0) and not any(one.fatal for one in findings):
        return (
            f"This one call asks for {size(ending.requested or 0)}, far more than the job ever held. Check the "
            "shapes at this line for an unintended broadcast, or compute the result in slices."
        )
    causes = [one.advice for one in findings if one.fatal] + [one.advice for one in peaks if one.is_fatal]
    if any(causes):
        return next(filter(None, causes))
    less = "Release what the largest sites keep"
    if ending.limit is None:
        return f"{less}, or raise the limit."
    limit = limit_of(ending.limit)
    return f"{less}, or {_MORE.get(limit.name) or f'raise {limit.command or limit.setting}'}."
