"""How each peak moved between two runs, and at which sites."""

from __future__ import annotations

from pathlib import PurePath

from leaktrace.analysis.results import Diagnosis, Peak, PeakChange, PeakSite, SiteChange
from leaktrace.trace.resources import LEAST_BYTES

_COMPARED = ("resident", "pinned", "device")
_MOVED = 0.05  # of the peak; resident memory differs by less from run to run
_MOST_SITES = 5
_NEWSWORTHY_SITE = 0.1  # of how far the peak moved


def peak_changes(before: Diagnosis, after: Diagnosis) -> tuple[PeakChange, ...]:
    old, new = ({(one.resource, one.device): one for one in run.peaks} for run in (before, after))
    compared = _COMPARED if ("resident", None) in old.keys() & new.keys() else ("heap", *_COMPARED)
    return tuple(_change(old[key], new[key]) for key in new if key in old and key[0] in compared)


def _change(before: Peak, after: Peak) -> PeakChange:
    moved = abs(after.amount - before.amount)
    if moved < max(_MOVED * before.amount, LEAST_BYTES):
        return PeakChange(before, after, False, ())
    old, new = _by_text(before), _by_text(after)
    changes = [
        SiteChange((new.get(key) or old[key])[0], *(sum(one.bytes for one in side.get(key, ())) for side in (old, new)))
        for key in {**old, **new}
    ]
    changes.sort(key=lambda one: -abs(one.after - one.before))
    news = [one for one in changes if abs(one.after - one.before) >= _NEWSWORTHY_SITE * moved]
    return PeakChange(before, after, True, tuple(news[:_MOST_SITES]))


def _by_text(peak: Peak) -> dict[tuple[object, ...], list[PeakSite]]:
    """An edit moves lines, so a site is known by its text."""
    found: dict[tuple[object, ...], list[PeakSite]] = {}
    for one in peak.largest:
        text = "".join(one.site.source.split()) if one.site.source else one.site.line
        key = PurePath(one.site.file or "").name, one.site.function, text, one.via and one.via.function
        found.setdefault(key, []).append(one)
    return found
