"""Writes the HTML report of a trace, and prints its size and how long headless Chromium takes to draw it.

For a week-long trace: `python benchmarks/week.py --keep FOLDER`, then this on `FOLDER/whole.ltrace`.
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

# The second callback runs once the first frame, flame graph and all, has been painted.
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def seconds_to_open(path: Path, times: int = 5) -> float:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        seconds = []
        for _ in range(times):
            with browser.new_page(offline=True) as page:
                page.goto(path.as_uri())
                seconds.append(page.evaluate(PAINTED) / 1000)
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace")
    trace = parser.parse_args().trace
    with tempfile.TemporaryDirectory() as folder:
        page, began = Path(folder, "report.html"), time.monotonic()
        subprocess.run([sys.executable, "-m", "leaktrace", "report", trace, "--html", page], check=True)
        print(f"written in {time.monotonic() - began:.1f} s, {page.stat().st_size / 1e6:.2f} MB", end=", ")
        print(f"opens in {seconds_to_open(page):.2f} s")


if __name__ == "__main__":
    main()
