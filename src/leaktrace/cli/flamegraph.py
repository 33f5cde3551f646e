"""`leaktrace flamegraph`: where memory leaks, peaks, ends or churns, by stack."""

from __future__ import annotations

import argparse

from leaktrace.analysis.run import Run
from leaktrace.report.flame.graph import FlameGraph, suffix_of
from leaktrace.report.flame.weights import VIEWS
from leaktrace.report.terminal.progress import progress


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    suffix_of(options.output)  # refuse a bad name before the slow part
    with progress("reading") as doing:
        run = Run.open(options.traces, whole=True)
        doing.step = "drawing"
        graph = FlameGraph(run, options.view, options.resource, options.process, options.rank, options.all_frames)
        graph.save(options.output)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="leaktrace flamegraph", description="Draw a resource by stack.")
    parser.add_argument("traces", nargs="+", metavar="TRACE")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="its suffix picks the format: .html, .svg, .folded, .json (speedscope) or .pb.gz (pprof)",
    )
    parser.add_argument("--view", choices=VIEWS, help="default: leaks if there are any, else peak")
    parser.add_argument(
        "--resource",
        metavar="NAME",
        help="heap, mmap, shm, pinned, device, a device such as gpu:0, fd, thread or process "
        "(default: what ran out or leaks, else heap)",
    )
    parser.add_argument("--process", type=int, metavar="N", help="only this process, by its number in the trace")
    parser.add_argument("--rank", type=int, metavar="N", help="only this rank and its workers")
    parser.add_argument("--all-frames", action="store_true", help="keep the interpreter's frames and those of imports")
    return parser
