"""Why a device, or pinned memory, ran out."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from leaktrace.analysis.code import CodeReader
from leaktrace.analysis.pinning import pinning_loader
from leaktrace.analysis.postmortem.failures import Failure
from leaktrace.analysis.results import OutOfMemory
from leaktrace.analysis.settings import Installed
from leaktrace.analysis.sizes import size
from leaktrace.analysis.usage.beside import beside_rows
from leaktrace.frameworks import Framework, framework_of
from leaktrace.frameworks.record import FRAGMENTS, OWN_LIMIT
from leaktrace.trace import events
from leaktrace.trace.recording import Recording
from leaktrace.trace.resources import NEARLY_FULL

FULL, FRAGMENTED, TOO_LARGE, HELD_ELSEWHERE = "full", "fragmented", "too large", "held elsewhere"

# Every pool has some crumbs, and every driver keeps some memory for itself. Below this share neither is the cause.
_BLAMED_SHARE = 0.15
_RAISE_LIMIT = "Raise the framework's memory limit."
_RELEASE = "Release what the largest sites keep. If all of it is needed, use a smaller batch or mixed precision."
_PARTLY_SEEN = "The request found no room. The figures leave out what the device held before the trace began."
_COPY_BATCHES = "Keep copies of pinned tensors in ordinary memory, and prefetch fewer."
_FEWER_SIZES = "Pad inputs to a few fixed sizes, and move small results that you keep to the host."


def describe(recording: Recording, failure: Failure) -> OutOfMemory:
    fact, framework = failure.fact, _framework(recording, failure)
    own = np.where(recording.processes.process == failure.process, failure.snapshot, -1)
    beside = int(beside_rows(recording, own, failure.resource, failure.device)["bytes"].sum())
    if failure.resource == "pinned":
        capacity, explanation, advice = _of_pinned(recording, failure, framework)
        diagnosis = diagnose({**fact, "capacity": capacity})
    elif recording.began_late and diagnose(fact) != TOO_LARGE:
        capacity, diagnosis, explanation, advice = fact.get("capacity"), FULL, _PARTLY_SEEN, _RELEASE
    else:
        capacity, diagnosis = fact.get("capacity"), diagnose(fact)
        is_crowded = diagnosis == FULL and beside >= _BLAMED_SHARE * (capacity or fact.get("reserved") or math.inf)
        explanation = _explanation(fact, diagnosis, beside if is_crowded else 0)
        advice = _advice(
            Installed(recording), framework, fact, diagnosis, is_crowded and beside > (fact.get("live") or 0)
        )
    return OutOfMemory(
        device=failure.device,
        requested=failure.requested,
        live=fact.get("live"),
        reserved=fact.get("reserved"),
        largest_free=fact.get("largest_free"),
        diagnosis=diagnosis,
        capacity=capacity,
        explanation=explanation,
        advice=advice,
        resource=failure.resource,
        call=failure.call,
        process=failure.process,
        stack=failure.stack,
        time=failure.time,
        snapshot=failure.snapshot,
        beside_pool=None if fact.get("live") is None else beside,
    )


def diagnose(fact: events.Failure) -> str:
    """Blames the largest share of the device that no live block uses, if the request would have fitted there."""
    requested, capacity, free = fact.get("requested") or 0, fact.get("capacity"), fact.get("free")
    if capacity and requested > capacity:
        return TOO_LARGE
    reserved = fact.get("reserved") or (fact.get("live") or 0) + (fact.get("cached") or 0)
    pieces = (fact.get("cached") or 0) + (free or 0)
    elsewhere = capacity - reserved - (free or 0) if capacity else 0
    if free is None and elsewhere < requested:
        pieces, elsewhere = pieces + max(elsewhere, 0), 0  # it may simply be unused
    if not fact.get("refused", True):
        pieces, elsewhere = fact.get("cached") or 0, 0  # the driver was not asked, so its room is beside the point
    enough = _BLAMED_SHARE * (capacity or reserved)
    fragmented = pieces >= max(requested, enough)
    held_elsewhere = elsewhere >= enough and elsewhere > 0 and elsewhere + pieces >= requested
    if held_elsewhere and not (fragmented and pieces > elsewhere):
        return HELD_ELSEWHERE
    return FRAGMENTED if fragmented else FULL


def _framework(recording: Recording, failure: Failure) -> Framework | None:
    """That of the pool, or else the one that the failing call came through."""
    names = (failure.fact.get("pool"), *CodeReader(recording).read(failure.stack).libraries[::-1])
    return next((one for one in map(framework_of, names) if one and one.settings), None)


def _of_pinned(recording: Recording, failure: Failure, framework: Framework | None) -> tuple[int | None, str, str]:
    """The limit that was met, a sentence on it, and the advice."""
    advice = " ".join(filter(None, (pinning_loader(recording, failure.snapshot, failure.stack), _COPY_BATCHES)))
    if failure.fact.get("refused", True):
        return None, "The driver would pin no more of the host's memory.", advice
    if framework is None or framework.pinned_share is None:
        return None, "The framework has reached a limit of its own on pinned memory.", advice
    variable, share = framework.pinned_share
    with contextlib.suppress(ValueError):
        share = float(Installed(recording).variable(framework, variable) or share)
    host = recording.limit("host", failure.process)
    capacity = int(share * host) if host and 0 <= share <= 1 else None
    if capacity and (failure.fact.get("reserved") or 0) + failure.requested < NEARLY_FULL * capacity:
        return None, f"The pinned pool gave nothing: the script has lowered {variable}, or no driver works.", advice
    amount = f", which is {size(capacity)}" if capacity else ""
    explanation = f"The pinned pool has reached its limit, {variable}: {share:g} of the host's memory{amount}."
    return capacity, explanation, f"{advice} Or raise {variable}."


def _explanation(fact: events.Failure, diagnosis: str, beside: int) -> str:
    if diagnosis == TOO_LARGE:
        return "This one request is larger than the whole device."
    if diagnosis == FRAGMENTED:
        return "Enough memory is unused, but it lies in pieces that are each smaller than the request."
    if diagnosis == HELD_ELSEWHERE:
        return "The request would fit beside this process's memory, but something else holds the rest of the device."
    if not fact.get("refused", True):
        return "The framework refused the request without asking the driver, so it has reached a limit of its own."
    if beside:
        return (
            f"Libraries hold {size(beside)} beside the framework's pool, and with its live blocks that leaves no room."
        )
    if fact.get("live") is None:
        return "What this process has reserved leaves no room. How much of that is live is unknown."
    return "Live blocks leave no room for the request."


def _advice(
    installed: Installed, framework: Framework | None, fact: events.Failure, diagnosis: str, is_crowded: bool
) -> str:
    device = fact.get("device")
    if diagnosis == TOO_LARGE:
        return "Check the shapes at this line for an unintended broadcast, or compute the result in slices."
    if diagnosis == HELD_ELSEWHERE:
        return "Look in the vendor's monitor for other processes on this device, and give each rank its own device."
    if diagnosis == FRAGMENTED:
        return f"{installed.remedy(framework, FRAGMENTS, device, fact.get('call') or '')} {_FEWER_SIZES}".strip()
    if not fact.get("refused", True):
        return f"{installed.remedy(framework, OWN_LIMIT, device) or _RAISE_LIMIT} Or use a smaller batch."
    if is_crowded:
        return "Free what libraries have allocated beside the pool, or bound their workspaces and their own pools."
    return _RELEASE
