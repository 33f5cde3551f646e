"""Takes a search from a finalizer, while a function that has returned lets go of its variables one by one."""

from driven import search

import leaktrace


class Session:
    def __del__(self):
        search()


def step():
    rows = [None] * 5_000_000  # so large that its items are unmapped when it is freed
    table = {0: rows}  # noqa: F841
    session = Session()  # noqa: F841


def train():
    kept = []
    for _ in range(6):
        kept.append(bytes(4 << 20))
        leaktrace.epoch()
        step()


train()
