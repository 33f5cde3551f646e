"""The summary: one screen, with the answer first."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterable

from rich.text import Text

from leaktrace.analysis.run import Run
from leaktrace.report.terminal.layout import TONE_STYLES, Layout, plain, show
from leaktrace.report.terminal.progress import progress
from leaktrace.report.words import units
from leaktrace.report.words.diagnosis import GOOD, Wording, put_in_words
from leaktrace.report.words.text import visible

# How many of each fit on one screen.
FINDINGS, FULL_FINDINGS, SITES, NOTICES = 4, 2, 3, 4


def examine(path: str | os.PathLike[str]) -> Run:
    """Reads and analyses a trace, with progress on a terminal."""
    with progress("reading the trace") as doing:
        run = Run.open([os.fspath(path)])
        doing.step = "looking for leaks"
        _ = run.diagnosis
    return run


def show_summary(run: Run) -> None:
    show([Text(), *summary_lines(run, Layout.of(sys.stderr))], sys.stderr)


def summary_text(run: Run) -> str:
    return plain(summary_lines(run, Layout()))


def summary_lines(run: Run, layout: Layout) -> list[Text]:
    wording = put_in_words(run.diagnosis, run.folder)
    paths = [_nearby(job.path) for job in run.recording.jobs]
    in_full = 1 if wording.post_mortem else FULL_FINDINGS
    sections = [
        _post_mortem(wording, layout),
        _headline(wording, paths, layout),
        layout.paragraph(wording.caveat, "  "),
        *(layout.card(card, brief=index >= in_full) for index, card in enumerate(wording.findings[:FINDINGS])),
        *(layout.card(card) for card in wording.peaks),
        _growing(wording, layout),
        layout.rows(wording.levels, indent=2),
        _notices(wording, layout),
        _rest(wording, paths, layout),
    ]
    return join_sections(sections)


def join_sections(sections: Iterable[Iterable[Text]]) -> list[Text]:
    """One blank line between the sections that have any lines."""
    return [line for section in map(list, sections) if section for line in (Text(), *section)][1:]


def _nearby(path: str) -> str:
    try:
        relative = os.path.relpath(path)
    except OSError:  # the job has removed the working folder
        return path
    return path if relative.startswith("..") else relative


def _post_mortem(wording: Wording, layout: Layout) -> Iterable[Text]:
    if wording.post_mortem:
        context = f" ({wording.post_mortem.context})" if wording.post_mortem.context else ""
        yield layout.text("leaktrace: ", (wording.post_mortem.title, "bold red"), context)
        yield from layout.body(wording.post_mortem)


def _headline(wording: Wording, paths: list[str], layout: Layout) -> list[Text]:
    line = layout.text("leaktrace: ", (wording.answer, TONE_STYLES[wording.tone]), f" {wording.scope}")
    source = layout.text(f"trace: {visible(paths[0])}" if len(paths) == 1 else f"{len(paths)} traces")
    if line.cell_len + 6 + source.cell_len <= layout.width:
        return [line + Text(" " * 6) + source]
    return [line, Text("  ") + source]


def _growing(wording: Wording, layout: Layout) -> Iterable[Text]:
    rows = [row for row in wording.growing if not row.minor]
    if rows and not wording.findings:
        yield layout.text("  grew most, but no leak:" if wording.tone == GOOD else "  grew most:")
        yield from layout.rows(rows[:SITES], indent=4)


def _notices(wording: Wording, layout: Layout) -> Iterable[Text]:
    for notice in wording.notices[:NOTICES]:
        yield from layout.paragraph(notice, "  note: ", first_style="yellow")


def _rest(wording: Wording, paths: list[str], layout: Layout) -> Iterable[Text]:
    """Says what did not fit, and where to see it."""
    counts = {
        "more leak": len(wording.findings) - FINDINGS,
        "more note": len(wording.notices) - NOTICES,
    }
    left_out = " and ".join(units.plural(count, noun) for noun, count in counts.items() if count > 0)
    if left_out:
        command = visible(shlex.join(["leaktrace", "report", *paths, "--html", "report.html"]))
        yield layout.text(f"  {left_out}: {command}")
