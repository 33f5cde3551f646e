"""The job behind data/format-1.ltrace. It keeps 2 MiB more at each evaluation, and runs out of descriptors."""

import multiprocessing
import resource
import time

import leaktrace


def load(size):
    return len(bytes(size))


def main():
    previews = []
    for _ in range(12):
        leaktrace.epoch()
        with leaktrace.phase("train"), multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(load, [1 << 20] * 4)
            time.sleep(0.2)
        with leaktrace.phase("eval"):
            previews.append(b"x" * (2 << 20))
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    files = []
    while True:
        files.append(open(__file__))  # noqa: SIM115


main()
