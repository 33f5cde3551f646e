"""`leaktrace [run] COMMAND...`: traces a command, prints the summary, and ends as the command did."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import sys
from typing import NoReturn

from leaktrace.cli.main import say
from leaktrace.errors import LeaktraceError
from leaktrace.record.launcher import DEFAULT_SAMPLE_BYTES, Recording, Settings
from leaktrace.record.launcher.signals import Relay, exit_like

LEAK_STATUS = 3


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LeaktraceError(f"{message}. `leaktrace run --help` lists the options")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="leaktrace run",
        usage="leaktrace [run] [OPTIONS] [--] COMMAND...",
        description="Runs a command, traces all its processes, and says what leaks.",
        allow_abbrev=False,
    )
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
    add("--epoch-at", metavar="MODULE:FUNCTION", help="begin an epoch at each call of this function")
    add("--fail-on-leak", action="store_true", help="exit 3 on a leak, unless the job itself failed")
    add("--quiet", action="store_true", help="print no summary")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.command[:1] == ["--"]:
        del options.command[0]
    return options


def main(argv: list[str]) -> int:
    options = parse(argv)
    hold_closed_streams()
    relay = Relay()
    recording = Recording(
        options.command,
        Settings(options.sample_bytes, not options.no_native, options.epoch_at),
        output=options.output,
        env=original_environment(),
        close_fds=False,
        preexec_fn=relay.restore,
    )
    if recording.warning:
        say(recording.warning)
    status = relay.wait(recording.job.pid, recording.reaped)
    recording.ended(status)

    wanted = (options.fail_on_leak or not options.quiet) and os.path.isfile(recording.path)
    summary = Summary(recording.path, relay, options.quiet) if wanted else None
    for problem in recording.finish():
        say(problem)
    leaks = summary is not None and summary.finds_leak()
    if leaks and options.fail_on_leak and status == 0:
        if options.quiet:
            say(f"the job leaks. See: leaktrace report {recording.path}")
        return LEAK_STATUS
    return exit_like(status)


class Summary:
    """The summary, in a process of its own: no crash or interruption of it can change the job's status.

    It imports pandas while the collector finishes, and reads the trace when told to.
    """

    def __init__(self, path: str, relay: Relay, quiet: bool) -> None:
        self._path, self._relay, self._quiet = path, relay, quiet
        relay.forget_pending()
        gate, self._opener = os.pipe()
        try:
            self._pid: int | None = os.fork()
        except OSError as error:
            self._pid = None
            self._excuse(str(error))
        if self._pid == 0:
            status = 1
            try:
                status = self._print(gate)
            finally:
                os._exit(status)

    def finds_leak(self) -> bool:
        os.close(self._opener)
        if self._pid is None:
            return False
        status = self._relay.wait(self._pid, lambda pid, status: None)
        if status < 0:
            self._excuse(f"it was ended by signal {-status}")
        return status == LEAK_STATUS

    def _print(self, gate: int) -> int:
        os.close(self._opener)
        self._relay.restore()
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or numpy starts a thread for each core, for nothing
        try:
            from leaktrace.report.summary import print_summary

            os.read(gate, 1)
            with contextlib.redirect_stderr(io.StringIO() if self._quiet or not sys.stderr else sys.stderr):
                verdict = print_summary(self._path)
                sys.stderr.flush()
        except Exception as error:
            self._excuse(str(error) if isinstance(error, LeaktraceError) else f"{type(error).__name__}: {error}")
            return 1
        return LEAK_STATUS if verdict == "leak" else 0

    def _excuse(self, reason: str) -> None:
        say(f"no summary of {self._path}: {reason}")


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
