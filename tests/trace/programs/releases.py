"""Makes 64 MiB, and lets go of it in the way that the argument names."""

import sys
import time


def build():
    return [bytes(1 << 16) for _ in range(1024)]  # made in a function


def local():
    kept = build()
    return len(kept)


def after_a_larger_peak():
    scratch = bytes(96 << 20)
    del scratch
    kept = build()
    return len(kept)


def freed_early():
    kept = build()
    del kept
    time.sleep(1.5)


def raises():
    kept = build()
    raise ValueError(len(kept))


if sys.argv[1] == "module_level":
    kept = [bytes(1 << 16) for _ in range(1024)]
    del kept
elif sys.argv[1] == "global":
    kept = build()
else:
    globals()[sys.argv[1]]()
