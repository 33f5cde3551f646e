"""A resource's memory over time in bands: by site, and by use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from leaktrace.analysis.history import History, SiteHistory
from leaktrace.analysis.peaks.uses import Uses
from leaktrace.analysis.results import OTHER, USES
from leaktrace.analysis.run import Run
from leaktrace.report.html.pictures import use_colour
from leaktrace.report.words import units
from leaktrace.report.words.cards import site_row
from leaktrace.report.words.text import visible

SITES = 7  # as many as there are colours
BANDS = SITES + 1 + len(USES)


def stacked_charts(
    run: Run, history: History, snapshots: np.ndarray, changes: pd.DataFrame, uses: Uses
) -> Iterator[dict[str, Any]]:
    """`changes` are the history's own, from which the sites are chosen. A leak's site is among them, however small."""
    key = history.resource, history.device
    if units.is_counted(history.resource) or changes.empty:
        return
    leaks = [one.stacks[0][0] for one in run.diagnosis.findings if (one.resource, one.device) == key and one.stacks]
    sites = history.by_site(snapshots, history.largest_sites(changes, SITES, leaks))
    chart = {"kind": "stacked", "nouns": None, "subject": visible(units.menu_name(*key))}
    yield {**chart, "by": "site", "lines": [_site_band(one, colour, run.folder) for colour, one in enumerate(sites)]}
    by_use = history.by_use(snapshots, uses)
    if by_use.keys() - {OTHER}:
        lines = [{"name": use, "colour": use_colour(use), "values": amounts} for use, amounts in by_use.items()]
        yield {**chart, "by": "use", "lines": lines}


def _site_band(one: SiteHistory, colour: int, folder: str) -> dict[str, Any]:
    if one.site is None:
        return {"name": "other sites", "colour": "rest", "values": one.amounts}
    row = site_row("", one.site, folder, via=one.via)
    search = {"search": row.text} if one.site.file else {}
    return {"name": row.text, "code": row.code, "colour": colour, "values": one.amounts, **search}
