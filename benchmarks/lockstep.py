"""Times one program under several tools on a noisy machine.

Whole runs on a shared machine differ by 30%. Here one process per tool stays alive, and they take turns on one core
at slices of about 25 ms, so all meet the same noise. The program runs a slice for each line of stdin and answers
"SLICE seconds". Start-up is not measured, nor work that a tool does on another core.
"""

from __future__ import annotations

import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

WARM_UP = 5


class Slowdown(NamedTuple):
    median: float  # over launches, of the median ratio to the untraced slice of the same turn
    low: float
    high: float
    total: float  # the ratio of total times, which shows the rare pauses that a median hides

    def __str__(self) -> str:
        return f"{self.median:.3f} (launches {self.low:.3f} to {self.high:.3f}, total {self.total:.3f})"


def compare(
    tools: Mapping[str, str], command: Sequence[str], turns: int = 100, launches: int = 3
) -> dict[str, Slowdown]:
    """`command` begins with a Python, and each tool is a command line in which `{python}` stands for that.

    The result has a `control` too, a second untraced process, whose distance from 1 is the noise.
    """
    tools = {"plain": "{python}", "control": "{python}", **tools}
    runs = [_launch(tools, command, turns) for _ in range(launches)]
    results = {}
    for name in list(tools)[1:]:
        medians = [statistics.median(a / b for a, b in zip(run[name], run["plain"])) for run in runs]
        total = statistics.median(sum(run[name]) / sum(run["plain"]) for run in runs)
        results[name] = Slowdown(statistics.median(medians), min(medians), max(medians), total)
    return results


def _launch(tools: Mapping[str, str], command: Sequence[str], turns: int) -> dict[str, list[float]]:
    python, *arguments = map(str, command)
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {
            name: subprocess.Popen(
                [*shlex.split(line.replace("{python}", shlex.quote(python))), *arguments],
                cwd=tempfile.mkdtemp(dir=scratch),
                env={**os.environ, "OMP_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            for name, line in tools.items()
        }
        seconds: dict[str, list[float]] = {name: [] for name in jobs}
        try:
            for _ in range(WARM_UP + turns):
                for name in random.sample(list(jobs), len(jobs)):
                    seconds[name].append(_take_turn(name, jobs[name]))
        finally:
            for job in jobs.values():
                job.communicate()
    return {name: values[WARM_UP:] for name, values in seconds.items()}


def _take_turn(name: str, job: subprocess.Popen[str]) -> float:
    assert job.stdin and job.stdout
    job.stdin.write("\n")
    job.stdin.flush()
    for line in job.stdout:
        if line.startswith("SLICE "):
            return float(line.split()[1])
    sys.exit(f"{name} ended early: {job.args}")
