"""`leaktrace [run] COMMAND...`: traces a command, prints the summary, and ends as the command did."""

from __future__ import annotations

import argparse
import contextlib
import os
from typing import NoReturn

from leaktrace.cli import peak_budget, watch
from leaktrace.cli.conclusion import LEAK_STATUS, Summary, Wanted, understudy_part
from leaktrace.cli.main import say
from leaktrace.errors import LeaktraceError
from leaktrace.record.launcher import DEFAULT_SAMPLE_BYTES, Launch, Settings
from leaktrace.record.launcher.signals import Relay, exit_like


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LeaktraceError(f"{message}. `{self.prog} --help` lists the options")


def add_recording_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="a file or folder for the trace; may hold {host} {rank} {pid} {time}")
    add(
        "--sample-bytes",
        metavar="N",
        type=int,
        default=DEFAULT_SAMPLE_BYTES,
        help="mean heap bytes between samples (default %(default)s); 1 records every allocation",
    )
    add("--no-native", action="store_true", help="record Python frames only")
    add("--quiet", action="store_true", help="print no summary; warnings still come")
    watch.add_options(parser)


def parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="leaktrace run",
        usage="leaktrace [run] [OPTIONS] [--] COMMAND...",
        description="Runs a command, traces all its processes, and says what leaks.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add_recording_options(parser)
    add("--epoch-at", metavar="MODULE:FUNCTION", help="begin an epoch at each call of this function")
    add("--fail-on-leak", action="store_true", help="exit 3 on a leak, unless the job itself failed")
    add("--fail-on-short", action="store_true", help="exit 3 if the run was too short to judge")
    peak_budget.add_option(parser, LEAK_STATUS)
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.command[:1] == ["--"]:
        del options.command[0]
    return options


def main(argv: list[str]) -> int:
    options = parse(argv)
    hold_closed_streams()
    environment = original_environment()
    with contextlib.closing(watch.Watch(options, environment)) as watching:
        status, fails = _trace(options, environment, watching)
    return LEAK_STATUS if fails else exit_like(status)


def _trace(options: argparse.Namespace, environment: dict[str, str], watching: watch.Watch) -> tuple[int, bool]:
    """The job's status, and whether a check fails the run."""
    relay = Relay()
    launch = Launch(
        options.command,
        Settings(options.sample_bytes, not options.no_native, options.epoch_at),
        output=options.output,
        env=environment,
        understudy=lambda path: understudy_part(path, options.quiet),
        close_fds=False,
        prepare=relay.restore,
    )
    with contextlib.closing(launch):
        if launch.warning:
            say(launch.warning)
        watching.start(launch.path, launch.descriptor)
        status = relay.wait(launch.job.pid, launch.reaped, launch.asked_to_stop)
        launch.ended(status)
        watching.stop()
        wanted = Wanted(not options.quiet, options.fail_on_leak, tuple(options.fail_on_peak), options.fail_on_short)
        return status, _conclude(launch, relay, wanted if status == 0 else Wanted(wanted.summary, check=False))


def _conclude(launch: Launch, relay: Relay, wanted: Wanted) -> bool:
    """Finishes the trace and reports on it. Returns whether a check fails the run."""
    summary = Summary(relay, wanted) if any(wanted) and launch.is_kept else None
    for problem in launch.finish():
        say(problem)
    if summary:
        return summary.fails(launch.path, launch.reaped)
    if wanted.unchecked:
        say(f"{wanted.unchecked}: the trace went to {launch.path}")
    return False


def hold_closed_streams() -> None:
    """Keeps the trace and the sockets off descriptors 0 to 2. The job still finds those closed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def original_environment() -> dict[str, str]:
    """This process's environment, without the LC_CTYPE that Python gives itself in the C locale."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(os.fsdecode(entry).partition("=")[::2] for entry in file.read().split(b"\0"))
        if "LC_CTYPE" in given:
            environment["LC_CTYPE"] = given["LC_CTYPE"]
        else:
            environment.pop("LC_CTYPE", None)
    return environment
