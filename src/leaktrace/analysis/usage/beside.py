"""Memory beside a pool: what NCCL, cuDNN, CuPy or a custom operator takes straight from the driver.

A pool asks for a chunk and reports a block under one call of its allocator. So a chunk is the pool's if its stack runs
through one of the last few functions of a live block's.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from leaktrace.analysis.usage.levels import live_at
from leaktrace.trace.numbering import nearest
from leaktrace.trace.recording import NO_FRAME, Recording

_POOLED = ("device", "pinned")
_ALLOCATOR_DEPTH = 3  # functions that have a name

_known: WeakKeyDictionary[Recording, dict[int, np.ndarray]] = WeakKeyDictionary()


def beside_stacks(recording: Recording) -> dict[int, np.ndarray]:
    """For each reserved account whose pool is known, whether each stack takes its memory beside that pool."""
    if recording not in _known:
        accounts = recording.accounts[recording.accounts.resource.isin(_POOLED)]
        places = accounts.groupby([accounts.resource.astype(object), accounts.device.fillna("")])
        pairs = [dict(zip(own.level, own.account)) for _, own in places]
        pairs = [pair for pair in pairs if pair.keys() >= {"live", "reserved"}]
        _known[recording] = _find(recording, pairs) if pairs else {}
    return _known[recording]


def beside_rows(recording: Recording, snapshot: int | np.ndarray, resource: str, device: str | None) -> pd.DataFrame:
    """As `live_at`. Without a device, the rows are of all devices."""
    table, stacks = recording.accounts, beside_stacks(recording)
    accounts = [
        account
        for account, flags in stacks.items()
        if table.resource.iat[account] == resource and device in (None, table.device.iat[account]) and flags.any()
    ]
    rows = live_at(recording, snapshot if accounts else -1, np.array(accounts, int))
    return rows[np.array([stacks[account][stack] for account, stack in zip(rows.account, rows["stack"])], bool)]


def beside_levels(recording: Recording, account: int) -> np.ndarray:
    """At each snapshot."""
    return _levels(recording, account, beside_stacks(recording)[account])


def _find(recording: Recording, pairs: list[dict[str, int]]) -> dict[int, np.ndarray]:
    used = np.zeros((len(recording.accounts), len(recording.stacks)), bool)
    for table in (recording.changes, recording.churn):
        used[table.account.to_numpy(), table["stack"].to_numpy()] = True
    allocators, found = _Allocators(recording), {}
    for pair in pairs:
        live, reserved = int(pair["live"]), int(pair["reserved"])
        beside = used[reserved] & allocators.passed_by(used[live])
        if beside.any():
            # Blocks that do not fit in the other chunks show that the pool has some other way to get them.
            room, blocks = _levels(recording, reserved, ~beside), _levels(recording, live, used[live])
            beside &= (blocks > room).sum() <= (blocks > 0).sum() / 2
        found[reserved] = beside
    return found


class _Allocators:
    def __init__(self, recording: Recording) -> None:
        frames, nodes = recording.frames, recording.nodes
        self._leaves = recording.stacks.node.to_numpy()
        self._frame_of, self._parent_of = nodes.frame.to_numpy(), nodes.parent.to_numpy()
        self._is_native = np.append((frames.language == "native").to_numpy(bool), False)
        # A function has a frame for each of its calls. Those without a name may be shared with any caller.
        names = frames.function.fillna("")
        self._functions = np.append(pd.factorize(frames.library.fillna("") + " " + names)[0], -1)
        is_named = np.append(((names != "") & ~names.str.startswith("0x")).to_numpy(bool), True)
        self._named_above = nearest(self._parent_of, is_named[self._frame_of])

    def passed_by(self, of_blocks: np.ndarray) -> np.ndarray:
        """Flags the stacks that are seen to bypass the pool's allocator. `of_blocks` flags its live blocks' stacks."""
        frame_of, is_native, functions = self._frame_of, self._is_native, self._functions
        reporting = self._leaves[of_blocks]
        native = reporting[is_native[frame_of[reporting]]]
        is_pools = np.zeros(len(functions), bool)
        if len(native):
            can_tell = is_native[frame_of[self._leaves]]
            for _ in range(_ALLOCATOR_DEPTH):
                native = self._named_above[native]
                is_pools |= is_native & np.isin(functions, functions[frame_of[native]])
                native = self._parent_of[native]
        else:  # with Python frames alone, the line must decide
            can_tell = frame_of[self._leaves] != NO_FRAME
            is_pools[frame_of[reporting]] = True
            is_pools[NO_FRAME] = False
        return can_tell & ~is_pools[frame_of[nearest(self._parent_of, is_pools[frame_of])[self._leaves]]]


def _levels(recording: Recording, account: int, stacks: np.ndarray) -> np.ndarray:
    changes = recording.changes
    rows = np.flatnonzero(changes.account.to_numpy() == account) if stacks.any() else np.zeros(0, int)
    snapshots, own, sizes = (changes[name].to_numpy()[rows] for name in ("snapshot", "stack", "bytes"))
    return np.bincount(snapshots, sizes * stacks[own], len(recording.snapshots)).cumsum()
