"""The HTML report: one file that needs no network."""

from __future__ import annotations

import shlex
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from leaktrace.analysis.results import Finding, RoundsSummary, Site
from leaktrace.analysis.run import Run
from leaktrace.report.html import pictures
from leaktrace.report.html.charts import LISTED_PEAKS, Charts
from leaktrace.report.html.explorer import render_with_charts
from leaktrace.report.html.process_tree import process_tree
from leaktrace.report.words import units
from leaktrace.report.words.cards import Card, Row, site_row
from leaktrace.report.words.diagnosis import Wording, put_in_words
from leaktrace.report.words.peak import peak_card
from leaktrace.report.words.text import shorten, visible
from leaktrace.trace.recording import Job

OPEN_FINDINGS, MOST_CHARTED_FINDINGS, MOST_FINDINGS = 4, 12, 60
MOST_NOTICES, MOST_CALLERS, MOST_JOBS, MOST_PEAKS = 50, 6, 16, 24


def page(run: Run) -> str:
    diagnosis, jobs = run.diagnosis, run.recording.jobs
    wording = put_in_words(diagnosis, run.folder)
    tree, memory = process_tree(run)
    charts = Charts(run, memory)
    findings = [
        _finding(run, finding, card, charts if index < MOST_CHARTED_FINDINGS else None)
        for index, (card, finding) in enumerate(zip(wording.findings[:MOST_FINDINGS], diagnosis.findings))
    ]
    split = diagnosis.reconciliation
    return render_with_charts(
        "report.html",
        run,
        charts,
        title=f"leaktrace: {wording.post_mortem.title if wording.post_mortem else wording.answer}",
        wording=wording,
        jobs=[_job(job) for job in jobs[:MOST_JOBS]],
        duration=units.duration(diagnosis.duration),
        death=charts.mark_of(None),
        findings=findings,
        open_findings=OPEN_FINDINGS,
        peaks=_peaks(run, wording, charts),
        notices=wording.notices[:MOST_NOTICES],
        growing_period=next((units.period(one.start, one.end) for one in diagnosis.growing), ""),
        reconciliation=split and any(amount for _, amount in split.parts) and pictures.reconciliation_bars(split),
        process_tree=tree,
        process_charts=[charts.process(row) for row in range(len(memory))],
    )


def _finding(run: Run, finding: Finding, card: Card, charts: Charts | None) -> dict[str, Any]:
    rounds = finding.rounds or run.diagnosis.rounds
    return {
        "card": card,
        "callers": _callers(run, finding),
        "way": pictures.holder_way(finding.holder, run.folder),
        "ranks": pictures.rank_bars(finding),
        "period": units.period(rounds.starts[finding.first_round], rounds.ends[-1]),
        "chart": charts.floors(finding, rounds) if charts else None,
        "round": _round_name(rounds),
    }


def _peaks(run: Run, wording: Wording, charts: Charts) -> list[dict[str, Any]]:
    """Those that the summary tells, and then the others of the host, pinned memory and each device."""
    peaks = []
    for peak in run.diagnosis.peaks:
        card = peak_card(peak, run.diagnosis, run.folder)
        if card in wording.peaks or (peak.resource in LISTED_PEAKS and (card.rows or card.lead)):
            holder = next((one.holder for one in peak.sites[:1] if not one.leaks), None)
            peaks.append(
                {
                    "card": replace(card, lead=""),  # its words are of the uses, which the bar shows
                    "uses": pictures.use_bars(peak) if card.lead else [],
                    "way": pictures.holder_way(holder, run.folder),
                    "mark": charts.mark_of(peak),
                    "told": card in wording.peaks,
                    "fatal": peak.is_fatal,
                }
            )
    return sorted(peaks, key=lambda one: (not one["told"], not one["fatal"]))[:MOST_PEAKS]


def _round_name(rounds: RoundsSummary) -> str:
    if rounds.unit == "second":
        return "window of time"
    is_single = all(later - first == 1 for first, later in zip(rounds.firsts, rounds.firsts[1:]))
    return rounds.unit if is_single else f"stretch of {rounds.unit}s"


def _job(job: Job) -> dict[str, str]:
    return {
        "command": shorten(visible(shlex.join(job.command)), 400),
        "host": visible(job.host),
        "started": f"{datetime.fromtimestamp(job.started, timezone.utc):%Y-%m-%d %H:%M} UTC" if job.started else "",
        "version": visible(job.version),
    }


def _callers(run: Run, finding: Finding) -> list[Row]:
    """The user's own lines that lead to a finding's site, innermost first."""
    recording = run.recording
    stacks = [stack for stack, _ in finding.stacks if recording.stacks.file.iat[stack] == finding.site.file]
    frames = recording.frames.iloc[recording.frames_of(stacks[0])[::-1] if stacks else []]
    frames = frames[frames.user].drop_duplicates(["file", "line"]).fillna({"source": ""})
    sites = list(map(Site, frames.file, frames.line, frames.function, frames.source))
    lines = [(site.file, site.line) for site in sites]
    if (finding.site.file, finding.site.line) not in lines:
        return []
    callers = sites[lines.index((finding.site.file, finding.site.line)) + 1 :][:MOST_CALLERS]
    return [site_row("" if index else "called from", site, run.folder) for index, site in enumerate(callers)]
