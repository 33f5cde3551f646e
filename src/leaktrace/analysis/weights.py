"""How much each stack has in each view: `leaks`, `peak`, `end` or `churn`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from leaktrace.analysis.results import Finding, Share
from leaktrace.analysis.run import Run
from leaktrace.analysis.usage.levels import level_by_snapshot, live_at
from leaktrace.analysis.usage.live import live_rows
from leaktrace.trace.recording import UNATTRIBUTED, Recording
from leaktrace.trace.resources import TRACED_RESOURCES, resource_of

COLUMNS = ["process", "stack", "amount"]
SLIGHT = 0.02  # of the largest part of a leak: less is what any process gains at a busy line


class Weights:
    """Gives rows of process, stack and amount: whole bytes, or a count. A pair may come more than once."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._accounts = run.recording.accounts

    def resources(self, view: str) -> list[str]:
        """What may be asked for in a view, the most telling first."""
        leaking = [finding.resource for finding in self._run.diagnosis.findings]
        if view == "leaks":
            return list(dict.fromkeys(leaking))
        present = set(self._accounts.resource)
        failed = [site.resource for site in self._run.diagnosis.ending.largest[:1]]
        names = dict.fromkeys([*failed, *leaking, *TRACED_RESOURCES])
        return [name for name in names if name in present and name in TRACED_RESOURCES]

    def devices(self) -> list[str]:
        """The one that ran out comes first, and then those that leak."""
        diagnosis = self._run.diagnosis
        known = sorted(set(self._accounts.device[self._accounts.resource == "device"].dropna()))
        first = [one.device for one in diagnosis.ending.largest[:1]] + [one.device for one in diagnosis.findings]
        return [name for name in dict.fromkeys([*first, *known]) if name and name in known]

    def resources_by_device(self, view: str) -> list[tuple[str, str | None]]:
        """Each of `resources`, with every device by itself and then, if there are several, all of them together."""
        devices: list[str | None] = [*self.devices()]
        devices += [None] * (len(devices) != 1)
        return [(name, device) for name in self.resources(view) for device in (devices if name == "device" else [None])]

    def rows(self, view: str, resource: str, device: str | None = None) -> pd.DataFrame:
        if view == "leaks":
            findings = self._run.diagnosis.findings
            parts = [_leak(one) for one in findings if one.resource == resource and device in (None, one.device)]
            rows = pd.concat(parts) if parts else pd.DataFrame(columns=COLUMNS, dtype="int64")
        else:
            rows = self._of(self._held(view, resource, device), resource, device)
        return rows[rows.amount > 0]

    def _held(self, view: str, resource: str, device: str | None) -> pd.DataFrame:
        recording = self._run.recording
        if view == "peak" and device:
            accounts = accounts_to_weigh(recording, resource, device)
            levels = level_by_snapshot(recording, accounts)
            return live_at(recording, int(levels.argmax()) if len(levels) else -1, accounts)
        if view == "peak":
            return live_rows(recording, self._run.schedule, "peak", resource=resource)
        return recording.churn if view == "churn" else self._end

    @cached_property
    def _end(self) -> pd.DataFrame:
        return live_rows(self._run.recording, self._run.schedule, "end")

    def _of(self, rows: pd.DataFrame, resource: str, device: str | None) -> pd.DataFrame:
        rows = rows[np.isin(rows.account.to_numpy(), accounts_to_weigh(self._run.recording, resource, device))]
        amount = rows["count" if resource_of(resource).counted else "bytes"]
        return pd.DataFrame({"process": rows.process, "stack": rows["stack"], "amount": amount}).astype("int64")


def leaking_groups(findings: Iterable[Finding], group_of: np.ndarray) -> set[int]:
    """The groups of processes that have more than a slight part of some finding's growth."""
    groups: set[int] = set()
    for finding in (one for one in findings if one.shares):
        growth = np.bincount(group_of[[one.process for one in finding.shares]], [one.growth for one in finding.shares])
        groups.update(np.flatnonzero(growth >= SLIGHT * growth.max()).tolist())
    return groups


def accounts_to_weigh(recording: Recording, resource: str, device: str | None) -> np.ndarray:
    """A resource's live accounts. Where a framework's pool is unknown, the driver's blocks are all that there is."""
    accounts = recording.accounts[recording.accounts.resource == resource]
    if device is not None:
        accounts = accounts[accounts.device == device]
    live = accounts[accounts.level == "live"]
    return np.asarray((live if len(live) else accounts).account)


def _leak(finding: Finding) -> pd.DataFrame:
    """Divides a finding's total as its growth is."""
    shares = finding.shares or (Share(0, UNATTRIBUTED, 1.0),)
    rows = pd.DataFrame([(share.process, share.stack) for share in shares], columns=COLUMNS[:2])
    running = np.cumsum([share.growth for share in shares])
    # Rounding the running sum keeps the total exact.
    return rows.assign(amount=np.diff(np.rint(running / running[-1] * finding.total).astype("int64"), prepend=0))
