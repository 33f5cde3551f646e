"""`leaktrace report`: the verdict on traces, as text, JSON or a page."""

from __future__ import annotations

import argparse
import sys

from leaktrace.analysis.run import Run
from leaktrace.cli import peak_budget
from leaktrace.cli.conclusion import LEAK_STATUS, Wanted, fails_checks
from leaktrace.report.files import write_file
from leaktrace.report.json import report_json
from leaktrace.report.terminal.layout import Layout, show
from leaktrace.report.terminal.progress import progress
from leaktrace.report.terminal.summary import summary_lines


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    with progress("reading") as doing:
        run = Run.open(options.traces, whole=options.whole or options.html is not None)
        doing.step = "looking for leaks"
        diagnosis = run.diagnosis
        if options.html is not None:
            doing.step = "drawing the page"
            from leaktrace.report.html.page import page

            write_file(options.html, page(run))
    if options.json:
        print(report_json(diagnosis), flush=True)
    elif options.html is None:
        show(summary_lines(run, Layout.of(sys.stdout)), sys.stdout)
    wanted = Wanted(False, options.fail_on_leak, tuple(options.fail_on_peak), options.fail_on_short)
    return LEAK_STATUS if fails_checks(run, wanted) else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="leaktrace report", description="Give the verdict on a job, whether it has ended or still runs."
    )
    parser.add_argument("traces", nargs="+", metavar="TRACE", help="a trace, or one from each machine of a job")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON instead of the summary")
    form.add_argument("--html", metavar="FILE", help="write a page that needs no network")
    parser.add_argument("--whole", action="store_true", help="judge every snapshot, even of a very long trace")
    parser.add_argument("--fail-on-leak", action="store_true", help=f"exit with {LEAK_STATUS} if the verdict is a leak")
    parser.add_argument(
        "--fail-on-short", action="store_true", help=f"exit with {LEAK_STATUS} if it is too short to tell"
    )
    peak_budget.add_option(parser, LEAK_STATUS)
    return parser
