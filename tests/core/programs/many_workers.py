"""Starts 64 workers, then 2,000 more, 64 at a time, and waits for a file after each lot."""

import os
import time


def run_workers(count, word):
    for first in range(0, count, 64):
        gate, opener = os.pipe()
        workers = []
        for _ in range(min(64, count - first)):
            if (worker := os.fork()) == 0:
                os.close(opener)
                os.read(gate, len(bytes(1 << 20)))
                os._exit(5)
            workers.append(worker)
        os.close(opener)
        os.close(gate)
        for worker in workers:
            os.waitpid(worker, 0)
    time.sleep(1)
    print(word, flush=True)
    while not os.path.exists(word):
        time.sleep(0.02)


run_workers(64, "warm")
run_workers(2000, "done")
