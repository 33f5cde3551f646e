"""What follows a job's end: the summary, and the checks of the `--fail-on` options."""

from __future__ import annotations

import contextlib
import io
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from leaktrace.cli.main import as_line, keep_libraries_small, say
from leaktrace.cli.peak_budget import PeakBudget, excesses, unchecked
from leaktrace.errors import LeaktraceError
from leaktrace.record.launcher.signals import Relay
from leaktrace.record.launcher.understudy import Part, finish_trace

if TYPE_CHECKING:
    from leaktrace.analysis.run import Run

LEAK_STATUS = 3
UNCHECKED = "--fail-on-leak could not rule out a leak"


class Wanted(NamedTuple):
    summary: bool
    check: bool  # for a leak
    budgets: tuple[PeakBudget, ...] = ()
    length: bool = False  # check that the run was long enough to judge

    @property
    def unchecked(self) -> str:
        """What to say if the trace cannot be read."""
        missed = [UNCHECKED] * self.check + ["--fail-on-peak could not check the peak"] * bool(self.budgets)
        return ", and ".join(missed + ["--fail-on-short could not check the run"] * self.length)


class Summary:
    """The summary, in a process of its own: no crash or interruption of it can change the job's status.

    It imports pandas while the collector finishes, and reads the trace when it is sent the path.
    """

    def __init__(self, relay: Relay, wanted: Wanted) -> None:
        self._relay, self._wanted = relay, wanted
        relay.forget_pending()
        gate, self._opener = os.pipe()
        try:
            self._pid: int | OSError = os.fork()
        except OSError as error:
            self._pid = error
        if self._pid == 0:
            status = 1
            try:
                status = self._run(gate)
            finally:
                os._exit(status)
        os.close(gate)

    def fails(self, path: str, reaped: Callable[[int, int], None]) -> bool:
        """Lets it read the trace, and returns whether a check failed."""
        with contextlib.suppress(OSError), open(self._opener, "wb") as opener:
            opener.write(os.fsencode(path))
        if isinstance(self._pid, OSError):
            _excuse(path, self._wanted, str(self._pid))
            return False
        status = self._relay.wait(self._pid, reaped)
        if status not in (0, LEAK_STATUS):
            _excuse(path, self._wanted, f"it was ended by signal {-status}" if status < 0 else f"status {status}")
        return status == LEAK_STATUS

    def _run(self, gate: int) -> int:
        os.close(self._opener)
        self._relay.restore()
        with contextlib.suppress(Exception):  # it fails again, and is reported, once the path is known
            _load_analysis()
        with open(gate, "rb") as file:
            path = os.fsdecode(file.read())
        # With no path, the launcher has been killed, and its understudy reports.
        return LEAK_STATUS if path and report(path, self._wanted) else 0


def understudy_part(path: str, quiet: bool) -> Part:
    later = "" if quiet else ", and the summary follows when the job has ended"
    return Part(as_line(f"leaktrace itself was killed. The trace is {path}{later}"), __name__, {"quiet": quiet})


def take_over(order: dict[str, Any], job: str) -> None:
    """Runs in the understudy. `job` is the job's pid, or empty if it was not started."""
    if not job:
        say("that was before the job began, so nothing was recorded")
        return
    path, problems = finish_trace(order, int(job))
    for problem in problems:
        say(problem)
    if not order["options"]["quiet"]:
        report(path, Wanted(summary=True, check=False))


def fails_checks(run: Run, wanted: Wanted) -> bool:
    """Each check is made, since each may have something to say."""
    return any(
        [wanted.check and _leaks(run), _is_over_budget(run, wanted.budgets), wanted.length and _is_too_short(run)]
    )


def _leaks(run: Run) -> bool:
    """Whether the job leaks. A job that passes without having been seen whole gets a line that says so."""
    from leaktrace.analysis.blind_spots import blind_spots
    from leaktrace.analysis.results import LEAK

    if run.diagnosis.verdict == LEAK:
        return True
    if reasons := blind_spots(run.recording, run.diagnosis):
        say(f"{UNCHECKED}. {' '.join(reasons)}")
    return False


def _is_too_short(run: Run) -> bool:
    from leaktrace.analysis.results import TOO_SHORT

    if run.diagnosis.verdict != TOO_SHORT:
        return False
    say(f"--fail-on-short: the run cannot be judged. {run.diagnosis.reason or ''}".rstrip())
    return True


def _is_over_budget(run: Run, budgets: Sequence[PeakBudget]) -> bool:
    """Says which peaks are, and which budgets could not be checked."""
    for where in unchecked(run.diagnosis.peaks, budgets):
        say(f"--fail-on-peak could not check {where}: the trace has no memory there")
    over = list(excesses(run.diagnosis.peaks, budgets))
    for sentence in over:
        say(sentence)
    return bool(over)


def _load_analysis() -> Any:
    keep_libraries_small()
    from leaktrace.report.terminal import summary

    return summary


def report(path: str, wanted: Wanted) -> bool:
    """Prints what is wanted, and returns whether a check failed."""
    fails = False
    try:
        summary = _load_analysis()
        with contextlib.redirect_stderr(sys.stderr if wanted.summary and sys.stderr else io.StringIO()):
            run = summary.examine(path)
        # Before the summary, so that a failure to draw it cannot let a leak pass.
        fails = fails_checks(run, wanted)
        if wanted.summary and sys.stderr:
            summary.show_summary(run)
            sys.stderr.flush()
        elif wanted.check and run.diagnosis.findings:
            test = run.diagnosis.findings[0].phase if run.diagnosis.findings[0].tests else None
            say(f"the job leaks{f', in {test}' if test else ''}. See: leaktrace report {shlex.quote(path)}")
    except Exception as error:
        reason = str(error) if isinstance(error, LeaktraceError) else f"{type(error).__name__}: {error}"
        _excuse(path, Wanted(wanted.summary, check=False) if fails else wanted, reason)
    return fails


def _excuse(path: str, wanted: Wanted, reason: str) -> None:
    say(f"no summary of {path}: {reason}" + (f". So {wanted.unchecked}" if wanted.unchecked else ""))
