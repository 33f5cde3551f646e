"""How much later a job starts under leaktrace, and how soon after a short job's end the summary is complete."""

from __future__ import annotations

import compileall
import statistics
import subprocess
import sys
import tempfile
import time

import leaktrace

RUNS = 15
# CLOCK_MONOTONIC is the same in every process.
JOB = [
    sys.executable,
    "-c",
    "import time; print(time.monotonic()); kept = b'x' * 2**25; time.sleep(0.5); print(time.monotonic())",
]


def measure(prefix: list[str], folder: str) -> tuple[float, float]:
    """Seconds until the job's first line, and from its last line until the command returns."""
    launched = time.monotonic()
    done = subprocess.run([*prefix, *JOB], cwd=folder, capture_output=True, text=True, check=True, timeout=60)
    returned = time.monotonic()
    assert "no summary" not in done.stderr, done.stderr
    first, last = map(float, done.stdout.split())
    return first - launched, returned - last


def main() -> None:
    compileall.compile_dir(leaktrace.__path__[0], quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as folder:
        pairs = [(measure([], folder), measure([sys.executable, "-m", "leaktrace"], folder)) for _ in range(RUNS)]
    for index, (name, target) in enumerate([("the job starts", 150), ("the summary ends", 2000)]):
        later = statistics.median(traced[index] - plain[index] for plain, traced in pairs)
        print(f"{name} {later * 1000:.0f} ms later (median of {RUNS} pairs; at most {target} ms)")


if __name__ == "__main__":
    main()
