"""What watching a running job costs, in CPU time.

`refresh` replays the simulated week of week.py into a growing file, and times the running verdict and the watcher's own
look at each age of the run. `share` runs real jobs, and reads the share of a core of the watcher, the judge and `live`.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import pty
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

import psutil
import week

from leaktrace.analysis.watch.gauges import gauges
from leaktrace.analysis.watch.lookout import Lookout
from leaktrace.analysis.watch.verdict import RunSoFar
from leaktrace.trace.file.chunks import ChunkScanner
from leaktrace.trace.file.present import Present
from leaktrace.trace.file.reader import Follower, follow_thinned

MIB, HOUR, DAY = 1 << 20, 3600, 86400
AGES = {"hour 2": 1.5 * HOUR, "day 1": DAY / 2, "day 3": 2.5 * DAY, "day 7": 6.5 * DAY}
REFRESHES = 12
# Between refreshes. Together they span the hours in which a thinned run fills up again, and pay for thinning it.
FIRST_PAUSE, LATER_PAUSE = 150, 900
LEAKTRACE = [sys.executable, "-m", "leaktrace"]
JOB = """
import sys, time
kept = []
while True:
    kept.append(b"x" * int(sys.argv[1]))
    time.sleep(0.1)
"""


class Replay:
    """Copies a trace chunk by chunk, and follows it as the watcher does."""

    def __init__(self, source: Path, copy: Path) -> None:
        self._scanner = ChunkScanner(str(source))
        self._chunks, self._content, self._copied = self._scanner.scan(), source.read_bytes(), 0
        self._file = open(copy, "wb", buffering=0)  # noqa: SIM115
        self.present, self._lookout = Present(str(copy)), Lookout()

    def advance(self, seconds: float) -> float:
        """Returns the CPU time that the watcher's looks took, for each second of the run."""
        began, cpu = self.present.time, 0.0
        while self.present.time < seconds:
            next(self._chunks)
            self._copied += self._file.write(self._content[self._copied : self._scanner.offset])
            started, before = time.process_time(), self.present.time
            self.present.read_on()
            if self.present.time > before:
                self._lookout.see(self.present.time, gauges(self.present))
                if seconds - self.present.time < LATER_PAUSE:
                    self._lookout.approaching()
            cpu += time.process_time() - started
        return cpu / (self.present.time - began)


def refresh(folder: Path, scratch: Path) -> None:
    whole = folder / "whole.ltrace"
    if not whole.exists():
        week.record(whole, folder / "tenth.ltrace", 1000)
    replay, follower = Replay(whole, scratch / "growing"), follow_thinned(scratch / "growing")
    first_hour = Replay(whole, scratch / "first")
    first_hour.advance(HOUR)
    yardstick = follow_thinned(scratch / "first")
    _timed_refresh(yardstick)
    print("age      refresh s   against hour 1      rows   snapshots   watcher % of a core   findings")
    for name, age in AGES.items():
        replay.advance(age)
        follower.has_ended()
        cost = first = looks = 0.0
        for _ in range(REFRESHES):  # in turns with the first hour's, so that both meet the same noise
            looks += replay.advance(replay.present.time + (FIRST_PAUSE if age < 2 * HOUR else LATER_PAUSE))
            seconds, (rows, snapshots), found = _timed_refresh(follower)
            cost, first = cost + seconds, first + _timed_refresh(yardstick)[0]
        figures = (
            f"{cost / REFRESHES:9.2f} {cost / first:16.2f} {rows:9} {snapshots:11} {100 * looks / REFRESHES:21.2f}"
        )
        print(f"{name:8} {figures}   {found}", flush=True)
    if found != [(week.simulated.LEAK_LINE, "metric.outputs")]:
        sys.exit("the last verdict is wrong")


def _timed_refresh(follower: Follower) -> tuple[float, tuple[int, int], list[tuple[object, object]]]:
    started = time.process_time()
    run = RunSoFar(follower.read())
    found = [(one.site.line, one.holder and one.holder.path) for one in run.diagnosis.findings]
    return time.process_time() - started, (len(run.recording.changes), len(run.recording.snapshots)), found


def share(scratch: Path, seconds: float) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    ways = {"steady": (0, []), "leaking, --metrics": (100_000, ["--metrics", str(port)])}
    with contextlib.ExitStack() as running:
        watched = {}
        for name, (size, options) in ways.items():
            trace = scratch / f"{size}.ltrace"
            command = [*LEAKTRACE, "--quiet", "-o", trace, *options, sys.executable, "-c", JOB, str(size)]
            watched[name] = _start(running, command)
        time.sleep(2)
        screen, terminal = pty.openpty()
        watched["live"] = _start(
            running, [*LEAKTRACE, "live", trace], stdout=terminal, env={**os.environ, "TERM": "xterm"}
        )
        threading.Thread(target=lambda: all(iter(lambda: os.read(screen, 1 << 16), b"")), daemon=True).start()
        marks = []
        for _ in range(2):
            for _ in range(round(seconds / 2 / 15)):  # Prometheus's usual interval
                time.sleep(15)
                urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read()
            marks.append({name: _use(process) for name, process in watched.items()})
    for name in watched:
        (half, _), (whole, memory) = marks[0][name], marks[1][name]
        shares = f"{whole / seconds:.2%} of a core from its start, {(whole - half) / seconds * 2:.2%} in the later half"
        print(f"{name:20} {shares}; MiB of its own: {memory}")


def _start(running: contextlib.ExitStack, command: list[object], **popen: object) -> psutil.Process:
    process = running.enter_context(subprocess.Popen(list(map(str, command)), **popen))
    running.callback(process.terminate)
    return psutil.Process(process.pid)


def _use(process: psutil.Process) -> tuple[float, list[int]]:
    """Of a launcher's watcher and judge, or of `live`."""
    own = [one for one in process.children(recursive=True) if "leaktrace.cli.watch" in one.cmdline()[-1]] or [process]
    memory = [(one.memory_info().rss - one.memory_info().shared) // MIB for one in own]
    return sum(sum(one.cpu_times()[:4]) for one in own), memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["refresh", "share"])
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="of week.py's traces, to use or to leave them in")
    parser.add_argument("--minutes", type=int, default=5, help="for which the real jobs run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "share":
            share(Path(scratch), 60 * arguments.minutes)
        else:
            folder = arguments.keep or Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            refresh(folder, Path(scratch))


if __name__ == "__main__":
    main()
