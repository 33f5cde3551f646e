"""Runs out of memory on a plugin of 64 MiB, in the way that its argument names."""

import contextlib
import sys

import numpy as np
import paddle

paddle.set_device("demo_npu:0")
kept = []


def tensor(mebibytes):
    return np.ones(int(mebibytes * (1 << 18)), "float32")


def full():
    batches = []
    while True:
        batches.append(paddle.to_tensor(tensor(4)))  # full


def fragmented():
    # A small tensor settles in each large chunk but the last, which is idle and stays in the pool all the same.
    for size in (12, 13, 14):
        paddle.to_tensor(tensor(size))
        filler = paddle.to_tensor(tensor(size - 1))
        kept.append(paddle.to_tensor(tensor(1)))  # pins
        del filler
    paddle.to_tensor(tensor(15))
    paddle.to_tensor(tensor(24))  # fragmented


def idle_chunks():
    for size in (18, 20, 22, 24):
        paddle.to_tensor(tensor(size))


def pinned_chunks():
    """With chunks of 20 MiB, each is kept by a small tensor."""
    fillers = []
    for _ in range(3):
        fillers.append(paddle.to_tensor(tensor(19)))
        kept.append(paddle.to_tensor(tensor(1)))
    fillers.clear()
    paddle.to_tensor(tensor(24))


def too_large():
    paddle.to_tensor(tensor(100))  # too large


def survives():
    kept.append(paddle.to_tensor(tensor(48)))
    with contextlib.suppress(OSError, MemoryError):
        paddle.to_tensor(tensor(32))  # caught
    raise KeyError("another error")


globals()[sys.argv[1]]()
