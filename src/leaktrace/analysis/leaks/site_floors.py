"""The floors of every site, and how a site's growth divides among stacks, phases and processes."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pandas as pd

from leaktrace.analysis.leaks.floors import Changes, find_floors
from leaktrace.analysis.leaks.growth import Series
from leaktrace.analysis.leaks.rounds import Rounds
from leaktrace.analysis.leaks.sampling import sampling_variance
from leaktrace.analysis.results import Site
from leaktrace.analysis.schedule.work import start_up_stacks
from leaktrace.analysis.usage.beside import beside_stacks
from leaktrace.analysis.usage.totals import ROLES, role_codes
from leaktrace.analysis.via import via_frames
from leaktrace.trace.numbering import nearest
from leaktrace.trace.recording import BLOCK_ROWS, INHERITED, NO_FRAME, Recording
from leaktrace.trace.resources import COUNTED_RESOURCES, TRACED_RESOURCES, resource_of

_LARGE_BLOCK = 4 << 20


class SiteFloors:
    """Row N of `table`, `floors` and `variances` is one resource at one site, in all processes of one role.

    A via that moves enough to be judged alone has a row of its own, since one line may run a whole trainer. The site's
    other vias share a row, in which a leak that is spread over them adds up. A row's floor is the sum of the floors of
    its *places*, the lines of Python that allocate in it, so the churn of one does not hide the leak of another.
    """

    def __init__(self, recording: Recording, rounds: Rounds) -> None:
        self.recording, self.rounds = recording, rounds
        self.sample_bytes = max(job.sample_bytes for job in recording.jobs)
        self._keys, places = _key_rows(recording, start_up_stacks(recording, rounds.bounds))
        floors, beside = self._place_floors(places)
        sampled = np.isin(places.account, recording.accounts_of("heap"))
        # A floor that never moves has kept its samples, and so adds no error to a difference.
        moving = sampled & (np.ptp(floors[:, rounds.warm_up :], axis=1) > 0) if len(rounds) else sampled
        places["via"] = places.via.where(self._judged_alone(places, floors), NO_FRAME)
        self._site_of_place, self.table = _sites_of(recording, places)
        self.floors = self._by_site(floors)
        self.variances = self._by_site(sampling_variance(floors, beside, self.sample_bytes) * moving[:, None])
        self.beside = self._by_site(beside)  # blocks beside bytes, and bytes beside a count
        self.in_large_blocks = self._by_site(floors * (floors >= _LARGE_BLOCK * beside) * sampled[:, None])

    def series(self, rows: int | np.ndarray | list[int]) -> Series:
        """The sum of some rows."""
        rows = np.atleast_1d(rows)
        return Series(self.floors[rows].sum(axis=0), self.variances[rows].sum(axis=0), self.rounds.positions)

    def site(self, row: int) -> Site:
        frame = int(self.table.frame.iat[row])
        if frame <= NO_FRAME:
            return Site()
        file, line, function, source = (self.recording.frames[name].iat[frame] for name in _SITE_COLUMNS)
        return Site(file, int(line) or None, function, source)

    def shares(self, rows: list[int], first_rounds: list[int]) -> list[pd.DataFrame]:
        """For each row, what each stack, label and process has gained since its first round, the largest first.

        The columns are those three, `gain`, and `blocks`, the gain in number.
        """
        wanted = np.append(np.isin(self._site_of_place, rows), False)
        chosen = np.flatnonzero(wanted[self._keys])
        sites = self._site_of_place[self._keys[chosen]]
        return [self._shares(row, chosen[sites == row], first) for row, first in zip(rows, first_rounds)]

    def _shares(self, row: int, chosen: np.ndarray, first_round: int) -> pd.DataFrame:
        own = self.recording.changes.take(chosen)
        grouped = own.groupby(["stack", "label", "process"], sort=False)
        shares = grouped.size().index.to_frame(index=False)
        count = own["count"].to_numpy()
        amount = count if self.table.resource.iat[row] in COUNTED_RESOURCES else own["bytes"].to_numpy()
        changes = Changes(own.snapshot.to_numpy(), grouped.ngroup().to_numpy(), amount, count, len(shares))
        spans = [self._spans[at] for at in (first_round, max(first_round, len(self.rounds) - 2), -1)]
        first, earlier, last = np.stack(find_floors(changes, spans)).transpose(2, 0, 1)
        # A process that ends in the last round has no floors there, and takes its share from the round before.
        ended = (np.bincount(shares.process, last[0]) <= 0)[shares.process]
        gains, blocks = np.where(ended, earlier, last) - first
        whole = self.floors[row, -1] - self.floors[row, first_round]
        if gains[gains > 0].sum() < whole / 2:
            # The memory moves between stacks, like an array that is rebuilt a little larger by each caller.
            gains, blocks = np.diff(find_floors(changes, [(at, at + 1) for at, _ in spans[::2]]))[..., 0]
        if gains[gains > 0].sum() < whole / 2 and (blocks > 0).any():
            gains = whole * blocks / blocks[blocks > 0].sum()  # its stacks also freed a few much larger blocks
        return shares.assign(gain=gains, blocks=blocks)[gains > 0].sort_values("gain", ascending=False, kind="stable")

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return list(zip(self.rounds.bounds[:-1].tolist(), self.rounds.bounds[1:].tolist()))

    def _place_floors(self, places: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        rows = self.recording.changes
        snapshot, size, count = (rows[name].to_numpy() for name in ("snapshot", "bytes", "count"))
        floors, beside = find_floors(Changes(snapshot, self._keys, size, count, len(places) + 1), self._spans)
        counted = np.append(self.recording.accounts.resource.isin(COUNTED_RESOURCES).to_numpy()[places.account], False)
        own = np.flatnonzero(counted[self._keys])
        keys = (np.cumsum(counted) - 1)[self._keys[own]]
        changes = Changes(snapshot[own], keys, count[own], size[own], int(counted.sum()))
        floors[counted], beside[counted] = find_floors(changes, self._spans)
        return floors[:-1], beside[:-1]

    def _by_site(self, by_place: np.ndarray) -> np.ndarray:
        return sum_rows(by_place, self._site_of_place, len(self.table))

    def _judged_alone(self, places: pd.DataFrame, floors: np.ndarray) -> np.ndarray:
        """For each place, whether its via moves by as much as a leak must."""
        if len(self.rounds) <= self.rounds.warm_up:
            return np.zeros(len(places), bool)
        vias = places.groupby(list(places.columns), sort=False)
        via_of_place = vias.ngroup().to_numpy()
        moves = np.ptp(sum_rows(floors[:, self.rounds.warm_up :], via_of_place, vias.ngroups), axis=1)
        least = np.array([resource_of(name).least_growth for name in self.recording.accounts.resource])
        return np.asarray(moves[via_of_place] >= least[places.account.to_numpy()])


_SITE_COLUMNS = ("file", "line", "function", "source")


def sum_rows(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The sum of the rows of each group. None is empty."""
    if not rows.size:
        return np.zeros((count, rows.shape[1]))
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(rows[order], np.flatnonzero(np.diff(groups[order], prepend=-1)), axis=0)


def _key_rows(recording: Recording, start_up: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Number the places in use, in order of account, role and site. Rows that are no cause get one number more."""
    place_of_stack, frames_of_place = find_places(recording)
    accounts = recording.accounts
    traced = accounts.resource.isin(TRACED_RESOURCES) & ~((accounts.resource == "heap") & (accounts.level != "live"))
    roles, places = role_codes(recording), len(frames_of_place)
    nothing = len(accounts) * len(ROLES) * places
    keys, used = np.empty(len(recording.changes), np.int32), np.zeros(nothing + 1, bool)
    blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, len(keys), BLOCK_ROWS)]
    for rows in blocks:
        account, process, stack = (recording.changes[name].to_numpy()[rows] for name in ("account", "process", "stack"))
        code = (account.astype(np.int32) * len(ROLES) + roles[process]) * places + place_of_stack[stack]
        is_cause = traced.to_numpy()[account] & ~start_up[stack]
        for reserved, beside in beside_stacks(recording).items():  # a pool's chunks only follow its live blocks
            is_cause &= (account != reserved) | beside[stack]
        keys[rows] = np.where(is_cause, code, nothing)
        used[keys[rows]] = True
    used[nothing] = True
    numbers = np.cumsum(used, dtype=np.int32) - 1
    for rows in blocks:
        keys[rows] = numbers[keys[rows]]
    rest, place = np.divmod(np.flatnonzero(used[:-1]), places)
    (account, role), (frame, via) = np.divmod(rest, len(ROLES)), frames_of_place[place].T
    return keys, pd.DataFrame({"account": account, "role": role, "frame": frame, "via": via})


def find_places(recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """The place of each stack, and the site and via of each place, in order of site."""
    frame_of = recording.nodes.frame.to_numpy()
    python = np.append((recording.frames.language == "python").to_numpy(bool), False)[frame_of]
    innermost = frame_of[nearest(recording.nodes.parent.to_numpy(), python)][recording.stacks.node.to_numpy()]
    sites, stacks = recording.stacks.site.to_numpy(np.int64), np.arange(len(recording.stacks))
    # Stacks that have lost their frames have nothing else in common, so each is a site, numbered below `NO_FRAME`.
    sites = np.where((sites == NO_FRAME) & (stacks > INHERITED), -stacks, sites)
    base = len(recording.frames) + 1
    lines, line_of_stack = np.unique(sites * base + via_frames(recording) + 1, return_inverse=True)
    pairs, places = np.unique(line_of_stack * base + innermost + 1, return_inverse=True)
    site, via = np.divmod(lines[pairs // base], base)
    return places.astype(np.int32), np.column_stack([site, via - 1])


def _sites_of(recording: Recording, places: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    table = places.drop_duplicates(ignore_index=True).copy()
    for name in ("resource", "device", "level"):
        table[name] = pd.Series(recording.accounts[name].to_numpy(object)[table.account], dtype=object)
    table["role"] = pd.Series(np.array(ROLES, object)[table.role], dtype=object)
    return places.groupby(list(places.columns), sort=False).ngroup().to_numpy(), table
