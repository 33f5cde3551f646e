#!/usr/bin/env python3
"""False alarms and the smallest leaks found, on seeded simulated series. Prints the tables of docs/verdict.md."""

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support import simulated_floors as simulated  # noqa: E402

EPOCHS = (12, 100)
LARGE_SITES = (25, 200)


def false_alarms(rng, runs, sites):
    print("| Epochs | Sites over 4 MiB | `leak` | `too short` |\n|---|---|---|---|")
    for large, epochs in itertools.product(LARGE_SITES, EPOCHS):
        alarms = doubts = 0
        for _ in range(runs):
            rises = simulated.judge(*simulated.healthy_run(rng, epochs, sites, large)).values()
            alarm = any(rise.certain for rise in rises)
            alarms += alarm
            doubts += bool(rises) and not alarm
        print(f"| {epochs} | {large} | {alarms / runs:.1%} | {doubts / runs:.1%} |", flush=True)


def smallest_found(rng, shape, epochs, small_blocks):
    for rate in 16 * 1024 * 1.1 ** np.arange(90):
        if simulated.share_found(rng, shape, epochs, rate, small_blocks) >= 0.9:
            return f"{rate / simulated.MIB:.2f} MiB"
    return "none"


def smallest_leaks(rng):
    print("\n| Leak | Blocks | " + " | ".join(f"{epochs} epochs" for epochs in EPOCHS) + " |\n|---|---|---|---|")
    for shape in simulated.LEAKING:
        for small_blocks in (False, True):
            cells = " | ".join(smallest_found(rng, shape, epochs, small_blocks) for epochs in EPOCHS)
            print(f"| {shape.__name__.replace('_', ' ')} | {'small' if small_blocks else 'large'} | {cells} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--sites", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    false_alarms(rng, options.runs, options.sites)
    smallest_leaks(rng)


if __name__ == "__main__":
    main()
