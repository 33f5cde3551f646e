"""`leaktrace export`: the frames as files."""

from __future__ import annotations

import argparse
from pathlib import Path

import leaktrace
from leaktrace.cli.main import say
from leaktrace.report.export import check_format, make_folder, write_frame
from leaktrace.report.terminal.progress import progress

FRAMES = {
    "processes": lambda trace: trace.processes,
    "timeline": lambda trace: trace.timeline,
    "live_end": lambda trace: trace.live(at="end"),
    "live_peak": lambda trace: trace.live(at="peak"),
    "stacks": lambda trace: trace.stacks,
    "epochs": lambda trace: trace.epochs,
    "findings": lambda trace: trace.findings,
    "holders": lambda trace: trace.holders,
    "peaks": lambda trace: trace.peaks,
    "descriptors": lambda trace: trace.descriptors,
    "segments": lambda trace: trace.segments,
}


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    check_format(options.format)
    with progress("reading") as doing:
        trace = leaktrace.open(options.traces)
        make_folder(options.output)
        for name, frame_of in FRAMES.items():
            doing.step = f"writing {name}"
            write_frame(frame_of(trace), options.output / f"{name}.{options.format}")
    if trace.timeline.empty:
        say("nothing was recorded in this trace, so its tables are empty")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="leaktrace export", description=f"Write the frames: {', '.join(FRAMES)}.")
    parser.add_argument("traces", nargs="+", metavar="TRACE")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER", help="it gets a file for each")
    parser.add_argument("--format", choices=("parquet", "csv"), default="csv", help="default: csv")
    return parser
