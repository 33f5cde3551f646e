"""Keeps 40 MB as large blocks and as much in small objects, and dies with them."""

import os


def keep_large():
    return [bytes(1_000_000) for _ in range(40)]


def keep_small():
    return [bytes(400 - 33) for _ in range(100_000)]


kept = keep_large(), keep_small()
os._exit(0)
