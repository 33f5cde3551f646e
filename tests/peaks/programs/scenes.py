"""Peaks of the host's memory, with no framework. The argument names the scene."""

import mmap
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import leaktrace

MIB = 1 << 20


def work(seconds):
    """Allocates now and then, as any job does, which gives the agent its turns."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        np.ones(MIB, np.uint8)
        time.sleep(0.01)


def epochs(during, count=6):
    for epoch in range(count):
        leaktrace.epoch()
        for step in range(5):
            work(0.05)
            during(epoch, step)
            leaktrace.step()


def held(size=200):
    def evaluate(epoch, step):
        if (epoch, step) == (3, 2):
            with leaktrace.phase("eval"):
                scores = np.ones(size * MIB, np.uint8)  # held
                work(1.5)
                del scores

    epochs(evaluate)


def smaller():
    held(size=80)


def brief():
    def spike(epoch, step):
        if (epoch, step) == (4, 0):
            np.ones(96 * MIB, np.uint8)  # brief

    epochs(spike)


def untouched():
    """Each of the first two asks for far more than the third, and takes nothing."""

    def ask(epoch, step):
        if (epoch, step) == (3, 2):
            arena = mmap.mmap(-1, 400 * MIB, flags=mmap.MAP_PRIVATE)  # arena
            spare = np.empty(300 * MIB, np.uint8)  # spare
            table = np.ones(100 * MIB, np.uint8)  # table
            work(1)
            del arena, spare, table

    epochs(ask)


def filling():
    spare = np.empty(600 * MIB, np.uint8)  # noqa: F841
    buffer = np.empty((100, 4 * MIB), np.uint8)  # buffer

    def write(epoch, step):
        buffer[5 * epoch + step] = 1

    epochs(write)


def backlog():
    with ThreadPoolExecutor(1) as pool:
        for _ in range(150):
            pool.submit(lambda page: time.sleep(0.03), np.ones(2 * MIB, np.uint8))  # page
            time.sleep(0.012)


def serve():
    cache = {}
    for key in range(40):
        cache[key] = np.ones(2 * MIB, np.uint8)  # cached
        time.sleep(0.08)


def workers():
    work(0.5)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for result in [pool.apply_async(serve) for _ in range(2)]:
            result.get()
    work(2)


def dies(limit):
    arena = mmap.mmap(-1, 400 * MIB, flags=mmap.MAP_PRIVATE)  # unused  # noqa: F841
    table = np.ones(100 * MIB, np.uint8)  # written  # noqa: F841
    if limit:
        resource.setrlimit(limit, (900 * MIB, 900 * MIB))
    epochs(lambda epoch, step: None)  # so the table is set-up, however long it took to fill
    if not limit:
        raise ValueError
    np.ones(2000 * MIB, np.uint8)


def at_data_limit():
    dies(resource.RLIMIT_DATA)


def at_no_limit():
    dies(None)


globals()[sys.argv[1]]()
