"""`leaktrace compare`: did the fix work?"""

from __future__ import annotations

import argparse
import sys

from leaktrace.analysis.run import Run
from leaktrace.report.terminal.compare import ComparisonView, comparison_lines
from leaktrace.report.terminal.layout import Layout, show
from leaktrace.report.terminal.progress import progress


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="leaktrace compare", description="Say which findings are gone, remaining or new, and how the peaks moved."
    )
    parser.add_argument("before", metavar="BEFORE", help="the trace from before the change")
    parser.add_argument("after", metavar="AFTER", help="the trace from after it")
    options = parser.parse_args(argv)
    with progress("comparing"):
        view = ComparisonView(Run.open([options.before]), Run.open([options.after]))
    show(comparison_lines(view, Layout.of(sys.stdout)), sys.stdout)
    return 0
