"""Allocates at the recursion limit, and far below it in a thread with a large stack."""

import sys
import threading


def to_the_limit(depth):
    try:
        return to_the_limit(depth + 1)
    except RecursionError:
        return depth + len(bytes(1_000_000))


def descend(depth):
    return descend(depth - 1) if depth else len([bytes(1_000_000) for _ in range(5)])


print(to_the_limit(0))
sys.setrecursionlimit(100_000)
threading.stack_size(256 << 20)
thread = threading.Thread(target=lambda: print(descend(20_000)))
thread.start()
thread.join()
print("done")
