"""One screen about a running job: resources against their limits, what grows, and how long is left."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

import numpy as np
from rich.text import Text

from leaktrace.analysis.run import Run
from leaktrace.report.series import Panel, timeline_panels
from leaktrace.report.terminal.layout import TONE_STYLES, Layout
from leaktrace.report.terminal.summary import join_sections
from leaktrace.report.words import units
from leaktrace.report.words.diagnosis import Wording, put_in_words
from leaktrace.report.words.text import shorten, visible
from leaktrace.trace.resources import NEARLY_FULL

BAR, HISTORY, FINDINGS, SITES = 10, 16, 2, 5
BESIDE_HISTORY = 58  # columns that the rest of a resource's line may take
SILENT_SECONDS = 30


def live_lines(run: Run, layout: Layout, silence: float) -> list[Text]:
    """`silence` is how many seconds ago the trace last grew."""
    wording = put_in_words(run.diagnosis, run.folder)
    panels = timeline_panels(run)
    return join_sections(
        [
            _headline(run, wording, layout, silence),
            _resources(panels, layout) if panels else [layout.text("  Nothing has been recorded yet.")],
            *(layout.card(card) for card in wording.findings[:FINDINGS]),
            layout.paragraph(wording.caveat, "  "),
            _growing(wording, layout),
        ]
    )


def _headline(run: Run, wording: Wording, layout: Layout, silence: float) -> Iterable[Text]:
    recording = run.recording
    yield layout.text("leaktrace: ", (wording.answer, TONE_STYLES[wording.tone]), f" {wording.scope}, so far")
    running = units.plural(int(recording.processes.end.isna().sum()), "process")
    command = shorten(visible(shlex.join(recording.jobs[0].command)), max(20, layout.width - 42))
    yield layout.text(f"  {command}   {units.duration(recording.duration)}, {running} running")
    if silence > SILENT_SECONDS:
        warning = f"The trace has not grown for {units.duration(silence)}: the job is idle, or no longer traced."
        yield from layout.paragraph(warning, "  ", "yellow")


def _resources(panels: list[Panel], layout: Layout) -> Iterable[Text]:
    widest = max(len(panel.title) for panel in panels)
    length = max(6, min(HISTORY, layout.width - BESIDE_HISTORY - widest))
    for panel in panels:
        now = panel.main.iloc[-1]
        moments = np.linspace(panel.main.index[0], panel.main.index[-1], length)
        history = panel.main.to_numpy()[np.searchsorted(panel.main.index, moments, side="right") - 1]
        line = layout.text(f"  {panel.title:<{widest}} {units.amount(now, panel.resource):>9}  ")
        yield line + layout.text((layout.sparkline(history.tolist(), 0), "cyan"), *_against_limit(panel))


def _against_limit(panel: Panel) -> list[str | tuple[str, str]]:
    if panel.limit is None:
        return []
    used = panel.limit.used if panel.limit.used is not None else panel.main.iloc[-1]
    share = used / panel.limit.value
    bar = ("#" * round(min(share, 1) * BAR)).ljust(BAR, ".")
    words = f" {share:4.0%} of {units.amount(panel.limit.value, panel.resource)} ({panel.limit.name})"
    return ["  ", (f"[{bar}]", "bold red" if share >= NEARLY_FULL else "green"), words]


def _growing(wording: Wording, layout: Layout) -> Iterable[Text]:
    if rows := [row for row in wording.growing if not row.minor]:
        yield layout.text("  growing:")
        yield from layout.rows(rows[:SITES], indent=4)
