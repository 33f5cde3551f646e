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
_ALLOCATOR_DEPTH = 3  # frames

_known: WeakKeyDictionary[Recording, dict[int, np.ndarray]] = WeakKeyDictionary()


def beside_stacks(recording: Recording) -> dict[int, np.ndarray]:
    """For each reserved account whose pool is known, whether each stack takes its memory beside that pool."""
    if recording not in _known:
        accounts = recording.accounts[recording.accounts.resource.isin(_POOLED)]
        places = accounts.groupby([accounts.resource.astype(object), accounts.device.fillna("")])
        pairs = [dict(zip(own.level, own.account)) for _, own in places]
        _known[recording] = {
            int(pair["reserved"]): _find(recording, pair["live"], pair["reserved"])
            for pair in pairs
            if pair.keys() >= {"live", "reserved"}
        }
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


def _find(recording: Recording, live: int, reserved: int) -> np.ndarray:
    frames, nodes = recording.frames, recording.nodes
    leaves, frame_of = recording.stacks.node.to_numpy(), nodes.frame.to_numpy()
    is_native = np.append((frames.language == "native").to_numpy(bool), False)
    # A function has a frame for each of its calls.
    functions = np.append(pd.factorize(frames.library.fillna("") + " " + frames.function.fillna(""))[0], -1)
    parent_of, reporting = nodes.parent.to_numpy(), leaves[_stacks_of(recording, live)]
    native = reporting[is_native[frame_of[reporting]]]
    is_pools = np.zeros(len(functions), bool)
    if len(native):
        can_tell = is_native[frame_of[leaves]]
        for _ in range(_ALLOCATOR_DEPTH):
            is_pools |= is_native & np.isin(functions, functions[frame_of[native]])
            native = parent_of[native]
    else:  # with Python frames alone, the line must decide
        can_tell = frame_of[leaves] != NO_FRAME
        is_pools[frame_of[reporting]] = True
    runs_through = is_pools[frame_of[nearest(parent_of, is_pools[frame_of])[leaves]]]
    beside = _stacks_of(recording, reserved) & can_tell & ~runs_through
    if beside.any():
        # Blocks that do not fit in the other chunks show that the pool has some other way to get them.
        room = _levels(recording, reserved, ~beside)
        blocks = _levels(recording, live, np.ones(len(beside), bool))
        beside &= (blocks > room).sum() <= (blocks > 0).sum() / 2
    return beside


def _stacks_of(recording: Recording, account: int) -> np.ndarray:
    used = np.zeros(len(recording.stacks), bool)
    for table in (recording.changes, recording.churn):
        used[table["stack"].to_numpy()[table.account.to_numpy() == account]] = True
    return used


def _levels(recording: Recording, account: int, stacks: np.ndarray) -> np.ndarray:
    rows = recording.changes[recording.changes.account.to_numpy() == account]
    sizes = rows["bytes"].to_numpy() * stacks[rows["stack"].to_numpy()]
    return np.bincount(rows.snapshot.to_numpy(), sizes, len(recording.snapshots)).cumsum()
