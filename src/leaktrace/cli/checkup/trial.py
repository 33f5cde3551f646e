"""Runs the probe in the Python that is being checked."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leaktrace.errors import LeaktraceError
from leaktrace.trace.file.reader import read
from leaktrace.trace.recording import Recording

FRAMEWORKS = {"paddle": "Paddle", "torch": "PyTorch"}
_PROBE = Path(__file__).with_name("probe.py")
_SAMPLE_BYTES = "16384"  # a sampling error of 3% on the probe's amounts
_SECONDS = 300  # a framework's first import from a network disk can take minutes

# Python 2 must understand this too, to be told that it is too old.
_IDENTIFY = f"""
import json, platform, sys
if sys.version_info >= (3, 7):
    from importlib.util import find_spec
    sys.path[:] = filter(None, sys.path)
    found = [name for name in {list(FRAMEWORKS)} if find_spec(name)]
else:
    found = None
print(json.dumps([platform.python_implementation(), platform.python_version(), platform.machine(), found]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: str
    description: str
    frameworks: list[str]


@dataclass(frozen=True)
class Trial:
    expected: dict[str, Any]  # what the probe says that it did
    recording: Recording


class TrialFailed(Exception):
    """The probe did not run to its end. The message says why, in one line."""


def identify(python: str) -> Interpreter:
    path = shutil.which(python)
    if path is None:
        why = "is a folder: name the python inside it" if Path(python).is_dir() else "is not a program that can be run"
        raise LeaktraceError(f"{python} {why}")
    try:
        implementation, version, machine, frameworks = json.loads(_run([path, "-c", _IDENTIFY], 30).splitlines()[-1])
    except (TrialFailed, OSError, ValueError, IndexError, TypeError) as problem:
        reason = f": {problem}" if isinstance(problem, (TrialFailed, OSError)) else ""
        raise LeaktraceError(f"{python} does not run as a Python interpreter{reason}") from None
    if frameworks is None:
        raise LeaktraceError(f"{python} is Python {version}, and leaktrace needs 3.7 or later")
    return Interpreter(path, f"{implementation} {version}, {machine}", frameworks)


def try_probe(python: str, target: str) -> Trial:
    with tempfile.TemporaryDirectory(prefix="leaktrace-doctor-") as folder:
        # Outside the package, the probe's lines count as a user's.
        script, result, trace = (Path(folder, name) for name in ("probe.py", "result.json", "probe.ltrace"))
        shutil.copy(_PROBE, script)
        job = [python, str(script), target, str(result)]
        options = ["--quiet", "--sample-bytes", _SAMPLE_BYTES, "-o", str(trace)]
        try:
            _run([sys.executable, "-m", "leaktrace", "run", *options, "--", *job, str(trace)], _SECONDS)
        except TrialFailed as traced:
            raise TrialFailed(f"{_blame(job)}: {traced}") from None
        try:
            return Trial(json.loads(result.read_text()), read(str(trace)))
        except (OSError, ValueError, LeaktraceError) as problem:
            raise TrialFailed(f"left nothing to read: {problem}") from None


def _blame(job: list[str]) -> str:
    try:
        _run(job, _SECONDS)
    except TrialFailed:
        return "fails without leaktrace too"
    return "fails only under leaktrace"


def _run(command: list[str], seconds: int) -> str:
    # Files and not pipes, so that a process left behind cannot keep this waiting.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            _stop(process)
            raise TrialFailed(f"no answer in {seconds} s") from None
        stream = errors if status else output
        stream.seek(0)
        text = stream.read().decode(errors="replace").strip()
    if status:
        raise TrialFailed(text.splitlines()[-1][:200] if text else f"exit status {status}")
    return text


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
