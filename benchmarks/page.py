"""Writes the HTML report of a trace, and prints its size and how long headless browsers take to draw it.

For a week-long trace: `python benchmarks/week.py --keep FOLDER`, then this on `FOLDER/whole.ltrace`.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from views import browsers

# The second callback runs once the first frame, charts and all, has been painted.
PAINTED = "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](performance.now())))"


def seconds_to_open(path: Path, name: str, times: int = 5) -> float:
    with browsers.start(name) as browser:
        seconds = []
        for _ in range(times):
            browser.get("about:blank")
            browser.get(path.as_uri())
            seconds.append(browser.execute_async_script(PAINTED) / 1000)
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace")
    trace = parser.parse_args().trace
    with tempfile.TemporaryDirectory() as folder:
        page, began = Path(folder, "report.html"), time.monotonic()
        subprocess.run([sys.executable, "-m", "leaktrace", "report", trace, "--html", page], check=True)
        print(f"written in {time.monotonic() - began:.1f} s, {page.stat().st_size / 1e6:.2f} MB")
        for name in browsers.NAMES:
            print(f"opens in {seconds_to_open(page, name):.2f} s in {name}")


if __name__ == "__main__":
    main()
