"""Calls, generators and new code under a fast native timer, then ends while daemon threads allocate."""

import ctypes
import os
import threading

ticker = ctypes.CDLL(os.environ["TICKER"])
ticks = ctypes.c_int.in_dll(ticker, "ticks")


def numbers(depth):
    if depth:
        yield from numbers(depth - 1)
    yield depth


def descend(depth, last):
    return descend(depth - 1, last) if depth else last()


ticker.set_ticker(ctypes.c_long(150))
while ticks.value < 1200:
    assert descend(300, lambda: sum(map(lambda number: number, numbers(20)))) == 210
    assert eval(f"(lambda: {ticks.value})()") >= 0
ticker.set_ticker(ctypes.c_long(0))

for _ in range(3):
    threading.Thread(target=descend, args=(300, ticker.allocate_for_ever), daemon=True).start()
print("done")
