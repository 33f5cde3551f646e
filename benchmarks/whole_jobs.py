"""How much longer a real job takes under leaktrace, from its start to its end, and what leaktrace's processes use.

Unlike slowdown.py, this counts start-up, the collector and the watcher, which compete with the job for every core.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
LEAKTRACE = [sys.executable, "-m", "leaktrace", "run", "--quiet", "--"]
LONGEST_SECONDS = 900

Job = Callable[[list[str]], list[str]]  # from the words in front of Python to the whole command


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of processor time in all its processes."""
    with tempfile.TemporaryDirectory() as folder:
        began, before = time.monotonic(), os.times()
        subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=LONGEST_SECONDS)
        after = os.times()
        used = after.children_user + after.children_system - before.children_user - before.children_system
        return time.monotonic() - began, used


def compare(name: str, job: Job, pairs: int) -> None:
    measure(job([]))  # fills the caches
    runs = []
    for pair in range(pairs):
        order = [[], LEAKTRACE] if pair % 2 else [LEAKTRACE, []]
        timed = {bool(prefix): measure(job(prefix)) for prefix in order}
        runs.append((timed[False], timed[True]))
    for index, what in enumerate(("time", "processor time")):
        ratios = [traced[index] / plain[index] for plain, traced in runs]
        usual = statistics.median(plain[index] for plain, _ in runs)
        spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
        print(f"{name:10} {what:14} {statistics.median(ratios):.3f} ({spread}) of {usual:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--trainer", metavar="PYTHON", help="one that has Transformers, such as .envs/trainers/bin/python"
    )
    parser.add_argument("--paddleclas", metavar="FOLDER", help="where paddleclas/setup.sh has built the job")
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    if not options.trainer and not options.paddleclas:
        parser.error("give --trainer, --paddleclas or both")
    if options.trainer:
        job = [os.path.abspath(options.trainer), str(HERE / "trainer_job.py")]
        compare("trainer", lambda prefix: [*prefix, *job], options.pairs)
    if options.paddleclas:
        script = [str(HERE / "paddleclas/train.sh"), os.path.abspath(options.paddleclas), "healthy"]
        compare("paddleclas", lambda prefix: [*script, *prefix], options.pairs)


if __name__ == "__main__":
    main()
