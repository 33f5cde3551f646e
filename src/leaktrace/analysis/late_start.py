"""What a trace cannot show because it began in the middle of its job."""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.results import Notice
from leaktrace.analysis.sizes import size
from leaktrace.trace.recording import Recording

_UNITS = ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "s"))


def late_start(recording: Recording) -> list[Notice]:
    ages = [job.age for job in recording.jobs if job.age is not None]
    if not ages:
        return []
    length, unit = next((one for one in _UNITS if max(ages) >= 2 * one[0]), _UNITS[-1])
    began = f"The trace began {max(ages) / length:.0f} {unit} into the job"
    held = _held_at_first(recording)
    amount = f"the {size(held)}" if held else "the memory"
    if not recording.processes.traced.any():
        then = f", which then held {size(held)}" if held else ""
        return [Notice("began late", f"{began}{then}. It was made from outside, so it has no lines.")]
    message = f"{began}, and never saw {amount} allocated that the job then held."
    if recording.accounts.resource.isin(("device", "pinned")).any():
        message += " Nor is older pinned or device memory counted, so a full buffer that renews it looks like growth."
    return [Notice("began late", message)]


def _held_at_first(recording: Recording) -> float:
    """The resident memory of each job at its own first snapshot."""
    accounts = np.concatenate([recording.accounts_of(resource) for resource in ("anonymous", "shared")])
    changes, firsts = recording.changes, recording.snapshots.groupby("job").snapshot.first()
    return float(changes.bytes[changes.snapshot.isin(firsts) & changes.account.isin(accounts)].sum())
