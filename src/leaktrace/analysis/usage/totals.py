"""Each account's level at every snapshot, by the role of the processes that hold it."""

from __future__ import annotations

import numpy as np

from leaktrace.analysis.usage.levels import host_accounts
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import COUNTED_RESOURCES, TRACED_RESOURCES

ROLES = ("main", "worker", "launcher", "other")


def role_codes(recording: Recording) -> np.ndarray:
    """By process, the place of its role in `ROLES`."""
    return np.array([ROLES.index(role) for role in recording.processes.role.tolist()], np.int32)


class Totals:
    """One pass over the changes, from which all totals are read."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        groups = 2 * role_codes(recording) + recording.processes.forked.to_numpy(bool)
        self.counted = recording.accounts.resource.isin(COUNTED_RESOURCES).to_numpy()
        width = len(recording.accounts) * 2 * len(ROLES)
        steps = np.zeros((len(recording.snapshots), width))
        for block in recording.blocks() if len(recording.changes) else ():
            snapshot, account = block["snapshot"].astype(np.int64), block["account"].astype(np.int64)
            amount = np.where(self.counted[account], block["count"], block["bytes"])
            cells = (snapshot - snapshot[0]) * width + account * 2 * len(ROLES) + groups[block["process"]]
            touched = steps[snapshot[0] : snapshot[-1] + 1]
            touched += np.bincount(cells, amount, touched.size).reshape(touched.shape)
        levels = np.cumsum(steps, axis=0, out=steps)
        self._levels = levels.reshape(len(recording.snapshots), len(recording.accounts), len(ROLES), 2)

    def of_accounts(self, accounts: np.ndarray, role: str | None = None, forked: bool | None = None) -> np.ndarray:
        levels = self._levels[:, accounts]
        if role is not None:
            levels = levels[:, :, [ROLES.index(role)]]
        if forked is not None:
            levels = levels[..., [int(forked)]]
        return levels.sum(axis=(1, 2, 3))

    def of(self, resource: str, level: str = "live", role: str | None = None, forked: bool | None = None) -> np.ndarray:
        return self.of_accounts(self._recording.accounts_of(resource, level), role, forked)

    def host(self) -> np.ndarray:
        """The host memory that the hooks saw."""
        return self.of_accounts(host_accounts(self._recording))

    def pinned(self, role: str | None = None) -> np.ndarray:
        return np.maximum(self.of("pinned", "reserved", role), self.of("pinned", "live", role))

    def resident(self) -> np.ndarray:
        """The host memory that the kernel saw; 0 where it does not say which pages processes share."""
        return self.of("anonymous") + self.of("shared")

    def in_use(self) -> dict[tuple[str, str | None], int]:
        """The live account of each resource and device in use, or the reserved one where its pool is unknown."""
        recording = self._recording
        found: dict[tuple[str, str | None], int] = {}
        for resource in TRACED_RESOURCES:
            for account in (*recording.accounts_of(resource), *recording.accounts_of(resource, "reserved")):
                if self._levels[:, account].any():
                    found.setdefault((resource, recording.accounts.device.iat[account]), int(account))
        return found
