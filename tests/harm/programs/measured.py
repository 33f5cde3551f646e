"""Starts and stops tracemalloc, which wraps the same allocators, with blocks living across each change."""

import tracemalloc

kept = []
for _ in range(3):
    before = [bytes(100) for _ in range(20_000)]
    tracemalloc.start(5)
    kept = [bytes(200) for _ in range(20_000)]
    largest = tracemalloc.take_snapshot().statistics("lineno")[0]
    print(largest.traceback[0].lineno, largest.size // 100_000, largest.count // 100)
    del before
    tracemalloc.stop()
print("done")
