"""What PyTorch's exception says of a device, for pools that report no failure or no blocks."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from leaktrace.analysis.postmortem.failures import DEVICE, Failure, error_text, find_failures
from leaktrace.analysis.schedule.deaths import Death
from leaktrace.analysis.usage.levels import live_at, snapshot_of
from leaktrace.trace import events
from leaktrace.trace.recording import Recording

_SIZE = r"(\d{1,9}(?:\.\d+)?) (bytes|[KMG]iB)"
_UNITS = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
_REQUESTED = re.compile(rf"(?:Tried to allocate|Requested +:) {_SIZE}")
_LIVE, _RESERVED = re.compile(rf"{_SIZE} already allocated"), re.compile(rf"{_SIZE} reserved in total")
_INDEX = re.compile(r"\b(?:GPU|NPU|MLU|device) (\d+)")
_AS_PRINTED = 0.99  # sizes are rounded
_HAS_A_LIMIT = re.compile(r"allowed")


def with_told_figures(failure: Failure, death: Death) -> Failure:
    """Where only the driver was seen to refuse, the exception has the pool's side."""
    text = error_text(death.error or {})
    live, reserved = _size(_LIVE, text), _size(_RESERVED, text)
    if failure.shortage is not DEVICE or failure.fact.get("live") is not None or live is None or reserved is None:
        return failure
    return replace(failure, fact={**failure.fact, "pool": "torch", "live": live, "cached": max(reserved - live, 0)})


def told_failure(recording: Recording, death: Death) -> Failure | None:
    """A pool that stops at the user's limit asks no driver, and some report nothing."""
    text = error_text(death.error or {})
    requested, index = _size(_REQUESTED, text), _INDEX.search(text)
    if death.script_end is None or requested is None or index is None or not _HAS_A_LIMIT.search(text):
        return None
    snapshot, accounts = snapshot_of(recording, death.script_end), recording.accounts
    own = np.where(recording.processes.process == death.process, snapshot, -1)
    rows = live_at(recording, own, np.flatnonzero(accounts.device.fillna("").str.endswith(f":{index[1]}")))
    if rows.empty:
        return None
    device = accounts.device.iat[rows.account.iat[0]]
    own_failures = [one for one in find_failures(recording) if (one.process, one.device) == (death.process, device)]
    if own_failures and not own_failures[-1].recovered and own_failures[-1].requested >= _AS_PRINTED * requested:
        return own_failures[-1]  # the script took long to fail, as it does if it saves a checkpoint first
    held = rows["bytes"].groupby(accounts.level.to_numpy()[rows.account]).sum().to_dict()
    time = death.script_end["time"]
    fact: events.Failure = {
        "kind": "out_of_memory",
        "job": death.script_end["job"],
        "time": time,
        "resource": "device",
        "device": device,
        "pool": "torch",
        "refused": False,
        "requested": requested,
        "live": held.get("live"),
        "reserved": held.get("reserved"),
        "capacity": recording.limit(device, death.process),
    }
    return Failure(
        DEVICE, "a request", "device", device, requested, None, death.process, 0, time, snapshot, False, fact
    )


def _size(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return int(float(match[1]) * _UNITS[match[2]]) if match else None
