"""Has no loader and no marks. Holds 64 MiB, then frees every other block, and prints when."""

import time


def churn(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        bytes(1 << 18)
        time.sleep(0.01)


blocks = [bytearray(16 << 10) for _ in range(4096)]
churn(0.6)
del blocks[::2]
churn(0.6)
