"""Resident memory that is no live allocation: fragmentation, copy-on-write, and what stays unexplained."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from leaktrace.analysis.leaks import growth
from leaktrace.analysis.leaks.candidates import Candidate
from leaktrace.analysis.leaks.site_floors import SiteFloors
from leaktrace.analysis.usage.beside import beside_levels, beside_stacks
from leaktrace.analysis.usage.levels import account_flags, knows_shares
from leaktrace.analysis.usage.totals import ROLES, Totals, role_codes
from leaktrace.trace.recording import Recording

_LEVELS = ("live", "reserved")
# Allocators creep for a long time in a healthy job, so growth with no site has a higher bar than a site's.
_LEAST_EXCESS = 24 << 20
_LEAST_SHARE = 0.04  # of what is resident
_MOSTLY = 0.7
_RIVALS = 1  # an allocator always wanders, even where this run saw it give nothing back


@dataclass(frozen=True)
class Excess:
    """Growth that no site accounts for."""

    resource: str
    device: str | None
    role: str
    series: growth.Series
    rise: growth.Rise
    evidence: str


@dataclass(frozen=True)
class Unwritten:
    """A large block that was allocated once, and becomes resident as it is written."""

    growth: Excess
    row: int  # of `SiteFloors`
    size: float
    left: float  # bytes to be written


class Resident:
    """The kernel's figures beside the hooks'.

    Proportional shares move whenever a worker starts or ends, so trends are read from figures that do not: a process's
    `own` pages, which leave out what it inherited, and the inherited pages that it has since `copied`.
    """

    def __init__(self, sites: SiteFloors, totals: Totals) -> None:
        self._sites, self._totals, self._rounds = sites, totals, sites.rounds
        self.roles = [role for role in ROLES if totals.of("anonymous-rss", role=role).any()]
        recording = sites.recording
        self._inherited = _inherited_levels(recording, recording.accounts_of("anonymous-rss"))
        self._inherited_heap = _inherited_levels(recording, recording.accounts_of("heap", "reserved"))

    def own(self, role: str) -> np.ndarray:
        return self._totals.of("anonymous-rss", role=role) - self._inherited[role]

    def reserved(self, role: str) -> np.ndarray:
        """What the allocator has taken from the kernel, without what was inherited."""
        return self._totals.of("heap", "reserved", role) - self._inherited_heap[role]

    def copied(self, role: str) -> np.ndarray:
        private, mapped = (self._totals.of(name, role=role, forked=True) for name in ("private", "anonymous-rss"))
        if not knows_shares(self._sites.recording):
            return np.zeros_like(mapped)
        return np.maximum(private - (mapped - self._inherited[role]), 0)

    def beyond_heap(self, role: str) -> growth.Series:
        """The floors of a role's own pages, less its live heap and pinned memory."""
        live = self._totals.of("heap", role=role) + self._totals.pinned(role)
        floors = self._rounds.floors_of(self.own(role)) - self._rounds.floors_of(live)
        return growth.Series(floors, np.zeros(len(floors)), self._rounds.positions)

    def weigh(self, candidate: Candidate) -> Candidate | None:
        """Mappings count as far as resident memory grows with them. Without the kernel's figures, all do."""
        if candidate.resource != "mmap" or candidate.role not in self.roles:
            return candidate
        floors = self.beyond_heap(candidate.role).floors
        written = min(float(floors[-1] - floors[candidate.first_round]), candidate.gain)
        if written <= 0 or written < min(candidate.gain / 4, _LEAST_EXCESS):
            return None
        return replace(candidate, written=written / candidate.gain)

    def excesses(self) -> list[Excess]:
        found = [find(role) for role in self.roles for find in (self._copy_on_write, self._not_in_use)]
        return [excess for excess in found + self._in_pools() if excess is not None]

    def unwritten(self) -> list[Unwritten]:
        return [one for one in map(self._unwritten, self.roles) if one is not None]

    def _unwritten(self, role: str) -> Unwritten | None:
        beyond, rows = self.beyond_heap(role), self._rows("heap", role)
        # Blocks that are freed raise it too, so resident memory itself must rise.
        series = self._exact(self.own(role))
        rise = growth.find_rise(series, _LEAST_EXCESS, _RIVALS)
        if rise is None or not rise.certain or not len(rows) or -beyond.floors[-1] < _LEAST_EXCESS:
            return None
        first, left = rise.first_round, float(-beyond.floors[-1])
        gain, written = series.floors[-1] - series.floors[first], beyond.floors[-1] - beyond.floors[first]
        sizes = self._sites.in_large_blocks[rows, first:].min(axis=1)
        if written < _MOSTLY * gain or sizes.max() < _MOSTLY * (left + written):
            return None
        evidence = f"It was allocated once, with {_mib(sizes.max())}, and becomes resident as it is written."
        excess = Excess("heap", None, role, series, rise, evidence)
        return Unwritten(excess, int(rows[sizes.argmax()]), float(sizes.max()), left)

    def _copy_on_write(self, role: str) -> Excess | None:
        series = self._exact(self.copied(role))
        rise = growth.find_rise(series, _LEAST_EXCESS, _RIVALS)
        if rise is None:
            return None
        evidence = f"Forked processes have made their own copies of {_mib(series.floors[-1])} that they once shared."
        return Excess("copy-on-write", None, role, series, rise, evidence)

    def _not_in_use(self, role: str) -> Excess | None:
        own, reserved = (self._rounds.floors_of(levels) for levels in (self.own(role), self.reserved(role)))
        live = self._totals.of("heap", role=role) + self._totals.pinned(role)
        series = self._beyond_need(own, live)
        least = max(_LEAST_EXCESS, _LEAST_SHARE * own[-1]) + self._swing(role)
        rise = growth.find_rise(series, least, _RIVALS)
        if rise is None or _has_levelled_off(series.floors[rise.first_round :], least):
            return None
        first = rise.first_round
        gain, taken = series.floors[-1] - series.floors[first], self._beyond_need(reserved, live)
        if _MOSTLY * gain <= self._gain("device", "reserved", role, first) <= gain / _MOSTLY:
            return None  # this device's memory is the host's, and may come from malloc
        if reserved.any() and taken.floors[-1] - taken.floors[first] >= gain / 2:
            # While less is resident than is live, first writes raise it too, so the allocator's own figure must rise.
            if series.floors[-1] < 0:
                series, rise = taken, growth.find_rise(taken, least, _RIVALS)
            more, changed = (_mib(floors[-1] - floors[first]) for floors in (reserved, self._rounds.floors_of(live)))
            evidence = f"The allocator took {more} more, while live blocks changed by {changed}."
            return Excess("fragmentation", None, role, series, rise, evidence) if rise else None
        if gain - self._written_since(role, first) < least / 2:
            return None
        evidence = f"Resident memory grew by {_mib(gain)}"
        evidence += (
            " more than live blocks did, and not inside malloc." if live.any() else ", in blocks that were not seen."
        )
        return Excess("unexplained", None, role, series, rise, evidence)

    def _written_since(self, role: str, first: int) -> float:
        """The most that known memory other than new heap blocks can have added to a role's own pages."""
        # The pages of a large block count only once they are written, as when a buffer that was made early fills.
        untouched = float(self._sites.in_large_blocks[self._rows("heap", role), first].sum())
        # A device's memory is resident on the host where the two are unified. The kernel's figures are read at
        # other moments than the device's, so allow half as much again.
        on_device = max(self._gain("device", level, role, first) for level in _LEVELS)
        return untouched + self._gain("mmap", "live", role, first) + 1.5 * on_device

    def _gain(self, resource: str, level: str, role: str, first: int) -> float:
        floors = self._rounds.floors_of(self._totals.of(resource, level, role))
        return max(float(floors[-1] - floors[first]), 0.0)

    def _swing(self, role: str) -> float:
        """How far the live heap moves within a round. An allocator may creep up to that peak and keep it for reuse."""
        live = self._totals.of("heap", role=role)
        return float(np.median(-self._rounds.floors_of(-live) - self._rounds.floors_of(live)))

    def _in_pools(self) -> list[Excess | None]:
        recording = self._sites.recording
        accounts = recording.accounts
        found: list[Excess | None] = []
        for account in beside_stacks(recording):
            resource, device = accounts.resource.iat[account], accounts.device.iat[account]
            own = [one for one in recording.accounts_of(resource) if accounts.device.iat[one] == device]
            live = self._totals.of_accounts(np.array(own))
            chunks = self._totals.of_accounts(np.array([account])) - beside_levels(recording, account)
            series = self._beyond_need(self._rounds.floors_of(chunks), live)
            least = max(_LEAST_EXCESS, _LEAST_SHARE * chunks.max())
            rise = growth.find_rise(series, least, _RIVALS) if live.any() else None
            idle = self._rounds.floors_of(chunks) - self._rounds.floors_of(live)
            if rise is not None:
                what = device or "pinned memory"
                evidence = f"{_mib(idle[-1])} of {what} is reserved from the driver and holds no live tensor."
                found.append(Excess("fragmentation" if device else resource, device, "main", series, rise, evidence))
        return found

    def _beyond_need(self, taken: np.ndarray, live: np.ndarray) -> growth.Series:
        """The floors of what an allocator has taken, less what live blocks have needed so far.

        It may keep what they have freed, so their need never falls. It rises with their floor, or with their peak, from
        the end of warm-up: what set-up held may have gone back to the kernel.
        """
        rounds = np.arange(len(self._rounds)).clip(min=self._rounds.warm_up)
        floors, peaks = self._rounds.floors_of(live)[rounds], -self._rounds.floors_of(-live)[rounds]
        highs = np.maximum.accumulate([floors, peaks], axis=1)
        need = floors[0] + (highs - highs[:, :1]).max(axis=0)
        return growth.Series(taken - need, np.zeros(len(taken)), self._rounds.positions)

    def _rows(self, resource: str, role: str) -> np.ndarray:
        table = self._sites.table
        return np.flatnonzero(((table.resource == resource) & (table.role == role)).to_numpy())

    def _exact(self, levels: np.ndarray) -> growth.Series:
        return growth.Series(self._rounds.floors_of(levels), np.zeros(len(self._rounds)), self._rounds.positions)


def _has_levelled_off(floors: np.ndarray, least: float) -> bool:
    """An allocator trims its heaps and takes them back, which is no growth while it stays near an earlier high."""
    return bool(floors[-1] - floors[: (len(floors) + 1) // 2].max() < least / 4)


def _inherited_levels(recording: Recording, accounts: np.ndarray) -> dict[str, np.ndarray]:
    """By role and snapshot, the sum of the first readings of the forked processes that are alive."""
    changes, snapshots = recording.changes, len(recording.snapshots)
    chosen = np.flatnonzero(account_flags(recording, accounts)[changes.account.to_numpy()])
    chosen = chosen[recording.processes.forked.to_numpy(bool)[changes.process.to_numpy()[chosen]]]
    process, snapshot, amount = (changes[name].to_numpy()[chosen] for name in ("process", "snapshot", "bytes"))
    forks, first, fork_of_row = np.unique(process, return_index=True, return_inverse=True)
    last = len(process) - 1 - np.unique(process[::-1], return_index=True)[1]
    gone = np.where(np.bincount(fork_of_row, amount, len(forks)) == 0, snapshot[last], snapshots)
    roles = role_codes(recording)[forks]
    levels = {}
    for code, role in enumerate(ROLES):
        size = amount[first] * (roles == code)
        steps = np.bincount(snapshot[first], size, snapshots + 1) - np.bincount(gone, size, snapshots + 1)
        levels[role] = np.cumsum(steps[:-1])
    return levels


def _mib(size: float) -> str:
    return f"{size / (1 << 20):,.0f} MiB"
