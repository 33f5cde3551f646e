"""Before against after: did the fix work?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd
from rich.text import Text

from leaktrace.analysis.compare import compare
from leaktrace.analysis.results import LEAK, NO_LEAK, TOO_SHORT, Change, PeakChange, SiteChange
from leaktrace.analysis.run import Run
from leaktrace.report.html.cell import lines_html
from leaktrace.report.json import finding_record, peak_site_record
from leaktrace.report.terminal.layout import Layout, plain
from leaktrace.report.terminal.summary import join_sections
from leaktrace.report.words import units
from leaktrace.report.words.cards import Card, Row, site_row
from leaktrace.report.words.diagnosis import answer, put_in_words, scope
from leaktrace.report.words.finding import finding_card
from leaktrace.report.words.peak import peak_name, when
from leaktrace.report.words.post_mortem import cause_words
from leaktrace.report.words.work import Rate

_STYLES = {"gone": "bold green", "remaining": "bold red", "new": "bold red", "undecided": "bold yellow"}
_KEYS = ["resource", "device", "file", "line", "function", "kept_by", "per"]


class ComparisonView:
    """Shows as a cell's value. `changes` has a row for each finding of either run."""

    def __init__(self, before: Run, after: Run) -> None:
        self._before, self._after = before, after
        comparison = compare(before.diagnosis, after.diagnosis)
        self._changes, self._peaks = comparison.changes, comparison.peaks

    @property
    def changes(self) -> pd.DataFrame:
        """`status` is gone, remaining, new or undecided; `before` and `after` are the growth in each run."""
        rows = []
        for change in self._changes:
            latest = change.after or change.before
            assert latest
            growths = [finding.growth if finding else None for finding in (change.before, change.after)]
            record = finding_record(latest)
            rows.append([change.status, *map(record.get, _KEYS), *growths, record["via"]])
        frame = pd.DataFrame(rows, columns=["status", *_KEYS, "before", "after", "via"])
        return frame.astype({"line": "Int64", "before": "float64", "after": "float64"})

    @property
    def peaks(self) -> pd.DataFrame:
        """A row for each peak of both runs. `sites` lists those that moved, with their bytes `before` and `after`."""
        rows = [
            (
                *(one.after.resource, one.after.device, one.before.amount, one.after.amount),
                [_site_change_record(site) for site in one.sites],
            )
            for one in self._peaks
        ]
        return pd.DataFrame(rows, columns=["resource", "device", "before", "after", "sites"])

    def __repr__(self) -> str:
        return plain(self._lines(Layout()))

    def _repr_html_(self) -> str:
        return lines_html(self._lines(Layout()))

    def _lines(self, layout: Layout) -> list[Text]:
        runs = [Row("before", _outcome(self._before)), Row("after", _outcome(self._after))]
        return join_sections(
            [
                [layout.text("leaktrace: ", self._answer())],
                layout.rows(runs, indent=2),
                *(self._change(change, layout) for change in self._changes),
                *(self._peak(change, layout) for change in self._peaks if change.has_moved),
                layout.paragraph(put_in_words(self._after.diagnosis, "").caveat, "  after: "),
            ]
        )

    def _answer(self) -> tuple[str, str]:
        counts = Counter(change.status for change in self._changes)
        tally = ", ".join(f"{count} {status}" for status, count in counts.items())
        verdict = self._after.diagnosis.verdict
        if verdict != LEAK and self._after.diagnosis.ending.ran_out:
            return f"the second run died: {cause_words(self._after.diagnosis.ending)}", _STYLES["new"]
        if verdict == TOO_SHORT:
            return "the second run is too short to tell", _STYLES["undecided"]
        if verdict == NO_LEAK:
            return (f"fixed ({tally})" if counts else "no leak found in either run"), _STYLES["gone"]
        return f"{'still leaks' if counts['remaining'] else 'leaks'} ({tally})", _STYLES["remaining"]

    def _change(self, change: Change, layout: Layout) -> Iterable[Text]:
        finding = change.after or change.before
        assert finding
        run = self._after if change.after else self._before
        card = finding_card(finding, run.diagnosis, run.folder)
        if change.before and change.after:
            unit = Rate.of(change.after, change.after.rounds or run.diagnosis.rounds).unit
            rate = Rate.of(change.before, change.before.rounds or self._before.diagnosis.rounds, unit)
            was = rate.words(change.before.growth, change.before.resource)
            card = replace(card, context=f"was {was}")
        elif change.before:
            card = replace(card, figure="", floors=(), forecast="", context=f"was {card.figure}")
        return layout.card(card, brief=change.after is None, prefix=(change.status, _STYLES[change.status]))

    def _peak(self, change: PeakChange, layout: Layout) -> Iterable[Text]:
        before, after = change.before.amount, change.after.amount
        rows = [
            site_row(
                units.signed(one.after - one.before, "heap"),
                one.latest.site,
                (self._after if one.after else self._before).folder,
                via=one.latest.via,
            )
            for one in change.sites
        ]
        context = f"was {units.size(before)}; now {when(change.after)}"
        card = Card(f"{peak_name(change.after)} peak {units.size(after)}", context=context, rows=rows)
        return layout.card(card, prefix=("lower", _STYLES["gone"]) if after < before else ("higher", _STYLES["new"]))


def _site_change_record(change: SiteChange) -> dict[str, object]:
    record = peak_site_record(change.latest)
    place = {key: record[key] for key in ("file", "line", "function", "source", "via")}
    return {**place, "before": change.before, "after": change.after}


def comparison_lines(view: ComparisonView, layout: Layout) -> list[Text]:
    return view._lines(layout)


def _outcome(run: Run) -> str:
    diagnosis = run.diagnosis
    words = [f"{answer(diagnosis)} {scope(diagnosis)}"]
    words += [f"peak {units.size(level.amount)}" for level in diagnosis.peaks if level.resource == "resident"]
    words += [f"ending: {cause_words(diagnosis.ending)}"] if diagnosis.ending.died else []
    return "; ".join(words)
