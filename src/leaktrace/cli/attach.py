"""`leaktrace attach PID`: traces a job that is already running, prints the summary, and leaves the job running."""

from __future__ import annotations

import argparse
import contextlib
import math
import signal
import time

from leaktrace.cli import watch
from leaktrace.cli.conclusion import Wanted, report
from leaktrace.cli.main import say
from leaktrace.cli.run import Parser, add_recording_options, hold_closed_streams
from leaktrace.record.attach.attachment import Attachment
from leaktrace.record.launcher import Settings

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="leaktrace attach",
        description="Traces a job that is already running, until Ctrl-C, and says what leaks. The job runs on.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("pid", metavar="PID", type=int, help="the job's first process; all below it are traced too")
    add("--seconds", metavar="N", type=_seconds, default=math.inf, help="leave after this long")
    add("--outside", action="store_true", help="touch nothing, and only read /proc: no lines or holders")
    add_recording_options(parser)
    return parser.parse_args(argv)


def main(argv: list[str]) -> int:
    options = parse(argv)
    hold_closed_streams()
    asked: list[int] = []
    before = {one: signal.signal(one, lambda number, _: asked.append(number)) for one in STOPS if not _is_ignored(one)}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    settings = Settings(options.sample_bytes, not options.no_native)
    with contextlib.ExitStack() as stack:
        watching = stack.enter_context(contextlib.closing(watch.Watch(options)))
        attachment = Attachment(options.pid, settings, options.output, options.outside, say)
        stack.callback(attachment.close)
        try:
            watching.start(attachment.trace.path, attachment.trace.descriptor)
            _stay(attachment, options, asked)
        finally:
            watching.stop()
            for problem in attachment.finish():
                say(problem)
        for number, handler in before.items():
            signal.signal(number, handler)
        if attachment.trace.descriptor is not None and not options.quiet:
            report(attachment.trace.path, Wanted(summary=True, check=False))
    return 0


def _stay(attachment: Attachment, options: argparse.Namespace, asked: list[int]) -> None:
    if not options.quiet:
        until = "Ctrl-C" if options.seconds == math.inf else f"{options.seconds:g} s have passed"
        say(f"tracing process {options.pid} into {attachment.trace.path} until {until}. The job then runs on")
    end = time.monotonic() + options.seconds
    attachment.stay(lambda: bool(asked) or time.monotonic() >= end)


def _is_ignored(number: int) -> bool:
    """As SIGHUP is under nohup. A shell has its background commands ignore SIGINT, and `kill -INT` should work."""
    return number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"it takes a number above 0, not {text!r}")
