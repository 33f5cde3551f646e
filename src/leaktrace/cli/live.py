"""`leaktrace live`: follows a running job from another shell."""

from __future__ import annotations

import argparse
import os
import sys
import time

from rich.console import Console
from rich.live import Live
from rich.text import Text

from leaktrace.analysis.run import Run
from leaktrace.analysis.watch.verdict import RunSoFar
from leaktrace.cli.pace import Pace
from leaktrace.report.terminal.layout import Layout, show
from leaktrace.report.terminal.live import live_lines
from leaktrace.report.terminal.progress import progress
from leaktrace.report.terminal.summary import summary_lines
from leaktrace.trace.file.reader import Follower, follow_thinned

PAUSE_SECONDS = 1.0


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="leaktrace live", description="Follow a running job until it ends. Ctrl-C leaves the job alone."
    )
    parser.add_argument("traces", nargs="+", metavar="TRACE")
    paths = parser.parse_args(argv).traces
    follower = follow_thinned(paths)
    with progress("reading"):
        lines = None if follower.has_ended() else _look(follower)
    console = Console(file=sys.stdout, highlight=False)
    if lines and sys.stdout.isatty() and not console.is_dumb_terminal:
        try:
            _follow(follower, lines, console)
        except KeyboardInterrupt:
            return 0
        lines = None
    if lines is None:
        with progress("reading"):
            lines = summary_lines(Run.open(paths), Layout.of(sys.stdout))
    show(lines, sys.stdout)
    return 0


def _follow(follower: Follower, lines: list[Text], console: Console) -> None:
    """Until the job has ended."""
    pace = Pace()
    with Live(console=console, screen=True, auto_refresh=False) as screen:
        _draw(screen, lines)
        while not follower.has_ended():
            time.sleep(PAUSE_SECONDS)
            if pace.allows():
                started = time.process_time()
                _draw(screen, _look(follower))
                pace.spend(time.process_time() - started)


def _draw(screen: Live, lines: list[Text]) -> None:
    screen.update(Text("\n", no_wrap=True, overflow="crop").join(lines), refresh=True)


def _look(follower: Follower) -> list[Text]:
    run = RunSoFar(follower.read())
    silence = max((_silence(job.path) for job in run.recording.jobs if not job.complete), default=0.0)
    return live_lines(run, Layout.of(sys.stdout), silence)


def _silence(path: str) -> float:
    try:
        return time.time() - os.path.getmtime(path)
    except OSError:  # it was moved while we read it
        return 0.0
