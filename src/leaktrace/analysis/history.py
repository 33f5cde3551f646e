"""What the stacks held of one resource at each of some snapshots: one by one, by site and by use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.analysis.peaks.uses import Uses
from leaktrace.analysis.results import USES, Site, Via
from leaktrace.analysis.usage.levels import amount_column
from leaktrace.analysis.usage.sites import site_of
from leaktrace.analysis.via import via_frames, via_of
from leaktrace.analysis.weights import accounts_to_weigh
from leaktrace.trace.recording import Recording


@dataclass(frozen=True)
class SiteHistory:
    site: Site | None  # None stands for all the others
    via: Via | None
    amounts: np.ndarray  # at each snapshot


class History:
    """The snapshots that its methods take are in order, and a *moment* is a place among them."""

    def __init__(self, recording: Recording, resource: str, device: str | None) -> None:
        self.resource, self.device = resource, device
        self._recording = recording
        self._wanted = np.isin(recording.accounts.account, accounts_to_weigh(recording, resource, device))

    def changes(self, snapshots: np.ndarray, group_of: np.ndarray) -> pd.DataFrame:
        """Rows of moment, group (of processes), stack and amount. Those up to a moment add up to what was held."""
        keys = ["moment", "group", "stack"]
        sums = [pd.DataFrame(columns=[*keys, "amount"], dtype="int64")]
        for moment, process, stack, amount in self._blocks(snapshots):
            rows = pd.DataFrame({"moment": moment, "group": group_of[process], "stack": stack, "amount": amount})
            sums.append(rows.groupby(keys, as_index=False).sum())
        rows = pd.concat(sums).groupby(keys, as_index=False).sum()
        return rows[rows.amount != 0]

    def by_site(self, snapshots: np.ndarray, stacks: list[int]) -> list[SiteHistory]:
        """The site and via of each of `stacks`, what is usually largest first, and then all the others together."""
        keys = _site_keys(self._recording)
        band_of = np.full(len(keys), len(stacks))
        for band, stack in enumerate(stacks):
            band_of[keys == keys[stack]] = band
        *named, rest = self._by_band(snapshots, band_of, len(stacks) + 1)
        sites = [
            SiteHistory(site_of(self._recording, stack), via_of(self._recording, stack), amounts)
            for stack, amounts in zip(stacks, named)
        ]
        sites.sort(key=lambda one: -np.median(one.amounts))
        return [one for one in (*sites, SiteHistory(None, None, rest)) if one.amounts.any()]

    def largest_sites(self, changes: pd.DataFrame, count: int, wanted: list[int]) -> list[int]:
        """A stack of each of the sites that ever held most. Those of `wanted` are among them."""
        keys = _site_keys(self._recording)
        steps = changes.amount.groupby([keys[changes["stack"].to_numpy()], changes.moment.to_numpy()]).sum()
        most = steps.groupby(level=0).cumsum().groupby(level=0).max().sort_values(ascending=False, kind="stable")
        chosen = list(dict.fromkeys([*keys[wanted].tolist(), *most.index[:count].tolist()]))[:count]
        return [int((keys == key).argmax()) for key in chosen]

    def by_use(self, snapshots: np.ndarray, uses: Uses) -> dict[str, np.ndarray]:
        """A stack's use depends on what else is held, so each moment is split by itself."""
        held = np.zeros(len(self._recording.stacks))
        amounts = np.zeros((len(USES), len(snapshots)))
        for moments, _, stacks, changes in self._blocks(snapshots):
            changed, firsts = np.unique(moments, return_index=True)
            for moment, first, stop in zip(changed, firsts, [*firsts[1:], len(moments)]):
                held += np.bincount(stacks[first:stop], changes[first:stop], len(held))
                holding = np.flatnonzero(held)
                split = uses.split(holding, held[holding])
                amounts[:, moment:] = [[split[use].sum()] for use in USES]
        return {use: own for use, own in zip(USES, amounts) if own.any()}

    def _by_band(self, snapshots: np.ndarray, band_of: np.ndarray, bands: int) -> np.ndarray:
        steps = np.zeros(bands * len(snapshots))
        for moment, _, stack, amount in self._blocks(snapshots):
            steps += np.bincount(band_of[stack] * len(snapshots) + moment, amount, len(steps))
        return steps.reshape(bands, -1).cumsum(axis=1)

    def _blocks(self, snapshots: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """The moment, process, stack and amount of each change."""
        for block in self._recording.blocks(stop=self._recording.rows_until(int(snapshots[-1]))):
            chosen = self._wanted[block["account"]]
            moment = np.searchsorted(snapshots, block["snapshot"][chosen])
            amount = block[amount_column(self.resource)][chosen].astype(np.int64)
            yield moment, block["process"][chosen], block["stack"][chosen], amount


def _site_keys(recording: Recording) -> np.ndarray:
    """For each stack, a number that it shares with those of one site and via function. A line may run a trainer."""
    frames = recording.frames
    functions = np.append(pd.factorize(frames.file.fillna("") + " " + frames.function.fillna(""))[0], -1)
    return np.asarray(recording.stacks.site.to_numpy(np.int64) * len(functions) + functions[via_frames(recording)])
