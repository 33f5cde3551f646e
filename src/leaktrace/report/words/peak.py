"""A peak in words."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from leaktrace.analysis.results import OTHER, Diagnosis, Peak
from leaktrace.report.words import units
from leaktrace.report.words.cards import Card, Row, site_row
from leaktrace.report.words.holder import kept_by_row
from leaktrace.report.words.post_mortem import usage_words
from leaktrace.trace.resources import limit_of

_SITES_SHOWN = 3
_NEWSWORTHY_SITE = 0.1  # of the rise
_NEWSWORTHY_USE = 0.01  # of the peak
_NEWSWORTHY_LIMIT = 0.5  # of the limit, in use
_NEARLY_ALL = 0.9  # of the peak
_NO_SITE = 0.3  # of the rise


def peak_card(peak: Peak, diagnosis: Diagnosis, folder: str = "") -> Card:
    limit = peak.limit if peak.limit and (peak.device or peak.limit.share >= _NEWSWORTHY_LIMIT) else None
    is_own = limit is not None and limit_of(limit.limit).per_process
    room = f" of {units.size(limit.value)}" if limit and not is_own else ""
    rows = list(_site_rows(peak, folder))
    beside = sum(one.bytes for one in peak.beside_pool)
    if beside >= _NEWSWORTHY_USE * peak.amount and peak.beside_pool:
        first = peak.beside_pool[0]
        part = f"{units.size(first.bytes)} of it " if len(peak.beside_pool) > 1 else ""
        before = f"{units.size(beside)} beside the pool, {part}at "
        rows.append(site_row("also", first.site, folder, before, via=first.via))
    if limit and is_own and limit.limit != diagnosis.ending.limit:
        rows.append(Row("limit", usage_words(limit)))
    usual = (
        f"usually {units.size(peak.baseline)}" if peak.baseline and peak.baseline < _NEARLY_ALL * peak.amount else ""
    )
    said = (diagnosis.ending.advice, *(finding.advice for finding in diagnosis.findings))
    return Card(
        title=f"{peak_name(peak)} peak {units.size(peak.amount)}{room}",
        context="; ".join(filter(None, (when(peak), usual))),
        lead=_uses(peak),
        rows=rows,
        advice=peak.advice if peak.advice and peak.advice not in said else "",
    )


def peak_name(peak: Peak) -> str:
    return "host" if peak.resource == "resident" else units.resource_name(peak.resource, peak.device)


def when(peak: Peak) -> str:
    """`in train at epoch 3, step 118, rank 1`, or `after 56 seconds` where nothing was counted."""
    counts = [f"{unit} {count:,}" for unit, count in (("epoch", peak.epoch), ("step", peak.step)) if count is not None]
    phase = f"in {peak.phase}" if peak.phase and peak.phase != "other" else ""
    at = f"at {', '.join(counts)}" if counts else f"after {units.duration(peak.time)}"
    return ", ".join(filter(None, (f"{phase} {at}".strip(), "" if peak.rank is None else f"rank {peak.rank}")))


def _uses(peak: Peak) -> str:
    """Nothing, where nearly all is `other`."""
    if dict(peak.uses).get(OTHER, peak.amount) >= _NEARLY_ALL * peak.amount:
        return ""
    uses = sorted(peak.uses, key=lambda use: (use[0] == OTHER, -use[1]))
    return ", ".join(f"{name} {units.size(size)}" for name, size in uses if size >= _NEWSWORTHY_USE * peak.amount)


def _site_rows(peak: Peak, folder: str) -> Iterable[Row]:
    rise = peak.amount - (peak.baseline or 0)
    for index, one in enumerate(peak.sites):
        minor = index >= _SITES_SHOWN or (index > 0 and one.bytes < _NEWSWORTHY_SITE * rise)
        before = f"in {units.plural(one.processes, 'worker')} at " if one.role == "worker" else ""
        # One line may run a whole trainer, and its source is shown once.
        site = replace(one.site, source=None) if one.site in (above.site for above in peak.sites[:index]) else one.site
        yield site_row(f"+{units.size(one.bytes)}", site, folder, before, minor, one.via)
        if one.holder and not one.leaks:  # a leak's own card has its holder
            yield kept_by_row(one.holder, folder, minor=minor)
    rest = rise - sum(one.bytes for one in peak.sites)
    if rest >= _NO_SITE * rise and rest >= _NEWSWORTHY_SITE * peak.amount:
        where = "smaller sites, freed memory that the allocator keeps, or pages that workers copied"
        yield Row(f"+{units.size(rest)}", where if peak.resource == "resident" else "smaller sites")
