"""Which sites held a peak's rise above the usual level, and what kept their memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaktrace.analysis.leaks.holders import Growing, Holders
from leaktrace.analysis.peaks.moments import Moments
from leaktrace.analysis.results import PeakSite
from leaktrace.analysis.usage.beside import beside_rows
from leaktrace.analysis.usage.levels import live_at
from leaktrace.analysis.usage.sites import site_of
from leaktrace.analysis.usage.written import written_rows
from leaktrace.analysis.via import via_frames, via_of
from leaktrace.trace.recording import Recording

_MOST_SITES, _MOST_COMPARED = 8, 50
_LEAST_SHARE = 0.01  # of the rise
_LEAST_SOUGHT = 0.1  # of the rise, for a site's holder to be looked for
_WORTH_SEEKING = 4 << 20
_FOOT = 0.1  # of the rise: below this it had not begun
_SITE = ["resource", "site", "via"]
_ROW = [*_SITE, "process", "stack"]


@dataclass(frozen=True)
class Held:
    """Each has the columns resource, site, via, process, stack, bytes and count."""

    at_top: pd.DataFrame
    gains: pd.DataFrame  # since the usual level; also with `untouched`, as it was at the top

    @classmethod
    def of(cls, recording: Recording, moments: Moments) -> Held:
        top, usual = (_rows_at(recording, moments, snapshot) for snapshot in (moments.top, moments.usual))
        if moments.accounts is None:
            usual = _without_guesses(recording, top, usual)
            top = _with_unread(top, usual, moments.unread)
        usual = usual.assign(bytes=-usual["bytes"], count=-usual["count"], untouched=0)
        return cls(top, pd.concat([top, usual]).groupby(_ROW, as_index=False).sum())


def find_sites(
    recording: Recording, moments: Moments, held: Held, uses: pd.DataFrame, holders: Holders
) -> list[PeakSite]:
    """`uses` has the bytes of each stack by use."""
    by_site = held.gains.groupby(_SITE)
    sums = by_site["bytes"].sum().nlargest(_MOST_SITES)
    sites = []
    for key, gain in sums[sums > max(_LEAST_SHARE * moments.rise, 0)].items():
        rows = by_site.get_group(key)
        risen = rows[rows["bytes"] > 0]
        stack = int(risen.groupby("stack")["bytes"].sum().idxmax())
        roles = recording.processes.role.to_numpy()[risen.process]
        is_sought = gain >= max(_LEAST_SOUGHT * moments.rise, _WORTH_SEEKING)
        growing = _as_growing(recording, moments, risen)
        sites.append(
            PeakSite(
                resource=key[0],
                site=site_of(recording, stack),
                bytes=int(gain),
                via=via_of(recording, stack),
                holder=holders.at_peak(growing) if is_sought else None,
                role=str(risen["bytes"].groupby(roles).sum().idxmax()),
                processes=risen.process.nunique(),
                use=str(uses.reindex(risen["stack"].unique()).sum().idxmax()),
                blocks=max(int(rows.groupby("process")["count"].sum().max()), 0),
                untouched=int(rows.untouched.sum()),
                stack=stack,
            )
        )
    return sites


def beside_sites(recording: Recording, moments: Moments) -> tuple[PeakSite, ...]:
    """The snapshot of a pool's peak has other rows as they were before it, so the next one counts if it has more."""
    snapshots = moments.top, min(moments.top + 1, len(moments.levels) - 1)
    found = [beside_rows(recording, snapshot, moments.resource, moments.device) for snapshot in snapshots]
    rows = max(found, key=lambda rows: rows["bytes"].sum())
    return largest_sites(recording, _with_sites(recording, rows.assign(resource=moments.resource)))


def largest_sites(recording: Recording, rows: pd.DataFrame) -> tuple[PeakSite, ...]:
    sites = rows.groupby(_SITE).ngroup().to_numpy()
    sums, firsts = np.bincount(sites, rows["bytes"].to_numpy(float)), np.unique(sites, return_index=True)[1]
    largest = np.argsort(-sums, kind="stable")[:_MOST_COMPARED]
    resources, stacks = (rows[name].to_numpy()[firsts[largest]].tolist() for name in ("resource", "stack"))
    return tuple(
        PeakSite(resource, site_of(recording, stack), int(size), via_of(recording, stack))
        for resource, stack, size in zip(resources, stacks, sums[largest])
    )


def _rows_at(recording: Recording, moments: Moments, snapshot: int) -> pd.DataFrame:
    if moments.accounts is None:
        rows = written_rows(recording, snapshot)
    else:
        rows = live_at(recording, snapshot, moments.accounts).assign(resource=moments.resource, untouched=0)
    return _with_sites(recording, rows)[[*_ROW, "bytes", "count", "untouched"]]


def _with_sites(recording: Recording, rows: pd.DataFrame) -> pd.DataFrame:
    stacks = rows["stack"].to_numpy()
    return rows.assign(site=recording.stacks.site.to_numpy()[stacks], via=via_frames(recording)[stacks])


def _without_guesses(recording: Recording, top: pd.DataFrame, usual: pd.DataFrame) -> pd.DataFrame:
    """Where pages were not read, a mapping's written share is only what the heap leaves over, so it is held still."""
    measured = {fact["process"] for fact in recording.facts_of("untouched")}
    mapped = top[top.resource == "mmap"].groupby("stack")[["bytes", "untouched"]].sum()
    shares = usual["stack"].map(mapped["bytes"] / mapped.sum(axis=1))
    is_guess = (usual.resource == "mmap") & ~usual.process.isin(measured) & shares.notna()
    return usual.assign(bytes=usual["bytes"].mask(is_guess, (usual["bytes"] + usual.untouched) * shares))


def _with_unread(top: pd.DataFrame, usual: pd.DataFrame, unread: float) -> pd.DataFrame:
    """A block of the rise may have been half written when it was last read."""
    is_new = ~top["stack"].isin(usual["stack"][usual.untouched > 0])
    untouched = top.untouched * is_new
    written = (untouched * min(unread / max(untouched.sum(), 1), 1)).astype(np.int64)
    return top.assign(bytes=top["bytes"] + written, untouched=top.untouched - written)


def _as_growing(recording: Recording, moments: Moments, rows: pd.DataFrame) -> Growing:
    """As if it had risen evenly since the last time that the level was low."""
    times = recording.snapshots.time.to_numpy()
    low = np.flatnonzero(moments.levels[: moments.top] <= moments.baseline + _FOOT * moments.rise)
    start, end = float(times[low[-1]]) if len(low) else 0.0, float(times[moments.top])
    # A search finds a buffer whole, however little of it is written.
    rates = (rows["bytes"] + rows.untouched) / max(end - start, 1e-6)
    stacks, processes = (rates.groupby(rows[key]).sum().to_dict() for key in ("stack", "process"))
    return Growing(recording, rows.resource.iat[0], stacks, processes, start, end)
