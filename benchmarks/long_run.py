"""Traces a real Paddle job for twenty minutes, to check the simulated week against.

It prints how the trace and the collector grew in the second half of the run, and the verdict.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import leaktrace

MIB = 1 << 20
JOB = """
import sys, time
import numpy as np
import paddle

class Images(paddle.io.Dataset):
    def __len__(self):
        return 320

    def __getitem__(self, index):
        return np.random.rand(3, 32, 32).astype("float32"), np.int64(index % 10)

def layer(inputs, outputs):
    return paddle.nn.Conv2D(inputs, outputs, 3, 2), paddle.nn.BatchNorm2D(outputs), paddle.nn.ReLU()

model = paddle.nn.Sequential(*layer(3, 16), *layer(16, 32), paddle.nn.Flatten(), paddle.nn.Linear(32 * 49, 10))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
train, validation = (paddle.io.DataLoader(Images(), batch_size=size, num_workers=4) for size in (8, 32))
previews, deadline = [], time.monotonic() + float(sys.argv[1])
while time.monotonic() < deadline:
    model.train()
    for images, labels in train:
        paddle.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
        time.sleep(0.25)  # as if a device were at work
    model.eval()
    with paddle.no_grad():
        for images, labels in validation:
            model(images)
    previews.append(np.ones(2 << 20, "uint8"))
"""


def collector_memory(launcher: psutil.Process) -> int:
    collector = next(child for child in launcher.children() if "train.py" not in child.cmdline())
    lines = Path(f"/proc/{collector.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("RssAnon"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python with Paddle")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--output", type=Path, help="keep the trace here")
    arguments = parser.parse_args()
    half = arguments.minutes * 30
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(JOB)
        path = (arguments.output or Path(folder, "job.ltrace")).absolute()
        command = [
            sys.executable,
            "-m",
            "leaktrace",
            "--quiet",
            "-o",
            path,
            arguments.python,
            "train.py",
            str(2 * half),
        ]
        readings = []
        with subprocess.Popen(command, cwd=folder) as launcher:
            for _ in range(2):
                time.sleep(half)
                readings.append((path.stat().st_size, collector_memory(psutil.Process(launcher.pid))))
        trace = leaktrace.open(path)
    (earlier_size, earlier_memory), (size, memory) = readings
    recording = trace._recording
    first, last = (recording.rows_until(recording.snapshot_at(seconds)) for seconds in (half, 2 * half))
    print(f"{trace.epochs.epoch.nunique()} epochs, {len(trace.processes)} processes, {size / 1e6:.1f} MB of trace")
    daily = (size - earlier_size) / half * 86400
    print(f"second half: {daily / 1e6:.0f} MB a day, {(last - first) / half:.0f} rows a second")
    print(f"collector: {earlier_memory / MIB:.1f} MiB halfway, {memory / MIB:.1f} MiB at the end")
    print(trace.verdict, trace.findings[["line", "growth", "per", "kept_by"]].to_numpy().tolist())


if __name__ == "__main__":
    main()
