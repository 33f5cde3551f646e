"""Follows each pass over a loader: its start, its batches, whether it trains, and its end."""

from __future__ import annotations

import sys
from _thread import get_ident
from _weakref import ref
from time import monotonic

from . import facts, native, progress, visits
from .watching import guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from .labels import Label

MOST_OPEN = 64
_SUSPENDS = 0x20 | 0x80 | 0x200  # the flags of generators and coroutines


class Pass:
    def __init__(self, label: Label, caller: FrameType, never_trained: Callable[[], None]) -> None:
        self.label = label
        self.never_trained = never_trained
        self.reported = label.allowance.take()
        self.serial = _counts.passes
        self.iterator: ref[Any] | None = None
        self.iterator_id = 0
        self.batches = 0
        self.trained = False
        self.last_active = monotonic()
        self.backwards_then = native.backwards()
        self.batches_then = _counts.batches
        self.thread = get_ident()
        # The function whose `for` owns the iterator. Holding its frame would keep the job's objects alive.
        self.loop: CodeType | None = None if caller.f_code.co_flags & _SUSPENDS else caller.f_code
        self.line = caller.f_lineno

    def report(self, kind: str, fields: dict[str, object], snapshot: bool = True) -> None:
        if self.reported:
            facts.send(kind, {"pass": self.serial, "label": self.label.value, **fields}, snapshot)


class _Counts:
    passes = 0
    batches = 0


_counts = _Counts()
_open: list[Pass] = []  # the one that last gave a batch is last
_by_iterator: dict[int, Pass] = {}


def reset() -> None:
    """After a fork: the open passes are the parent's."""
    native.end_steady()
    _open.clear()
    _by_iterator.clear()


def start(label: Label, caller: FrameType, fields: dict[str, object], never_trained: Callable[[], None]) -> Pass:
    """Before the loader makes its iterator, so that its workers inherit the label."""
    _catch_up()
    _end_returned_loops()
    for old in [old for old in _open if old.label is label and old.batches] + _open[:-MOST_OPEN]:
        _end(old, "abandoned", late=True)
    new = Pass(label, caller, never_trained)
    _counts.passes += 1
    if new.reported:
        visits.at_boundary()
    new.report("pass_start", {"number": label.uses, **fields})
    label.uses += 1
    _open.append(new)
    progress.set_pass_label(label.value)
    return new


def started(new: Pass, iterator: object, error: object, traceback: object) -> None:
    if error is not None:
        _end(new, "failed")
        return
    earlier = _by_iterator.get(id(iterator))
    if earlier is not None:  # persistent workers have one iterator for all passes
        _end(earlier, "abandoned", late=True)
    new.iterator = ref(iterator, guarded(lambda: _end(new, "abandoned")))
    new.iterator_id = id(iterator)
    _by_iterator[new.iterator_id] = new


def before_batch(arguments: tuple[object, ...], keywords: object) -> Pass | None:
    _catch_up()
    current = _by_iterator.get(id(arguments[0]))
    if current is None:
        return None
    if current.loop is not None and current.batches < 2:
        _check_loop_owns_iterator(current, sys._getframe(1))
    if not current.trained:
        _check_training(current)
    if _open[-1] is not current:
        _open.remove(current)
        _open.append(current)
        _end_returned_loops()
        progress.set_pass_label(current.label.value)
    return current


def after_batch(current: Pass, batch: object, error: object, traceback: object) -> None:
    _catch_up()
    if error is None:
        _count(current, 1, monotonic())
        if current.last_active >= visits.due:
            visits.visit()
        if current.batches >= 2 and _open[-1:] == [current]:
            native.begin_steady(current, current.iterator_id, current.trained, current.backwards_then)
    elif issubclass(type(error), StopIteration):
        _end(current, "exhausted")
    # After another error the job may ask for the next batch, so the pass stays open.


def end_all() -> None:
    for unfinished in _open[::-1]:
        _end(unfinished, "abandoned", late=True)


def _catch_up() -> None:
    """Takes over the batches that the shim has counted alone."""
    counted = native.end_steady()
    if counted:
        _count(*counted)


def _count(current: Pass, batches: int, last: float) -> None:
    current.batches += batches
    _counts.batches += batches
    current.batches_then = _counts.batches
    current.last_active = last


def _check_loop_owns_iterator(current: Pass, caller: FrameType) -> None:
    if caller.f_code is not current.loop or caller.f_lineno != current.line:
        current.loop = None


def _check_training(current: Pass) -> None:
    """A pass trains if a backward pass comes between two of its batches, and no other pass runs on meanwhile."""
    backwards = native.backwards()
    other_batches = _counts.batches - current.batches_then
    if current.batches and backwards != current.backwards_then and other_batches < len(_open):
        current.trained = current.label.trains = True
        current.report("pass_trains", {}, snapshot=False)
    current.backwards_then = backwards


def _end_returned_loops() -> None:
    """Paddle's threads keep an abandoned iterator alive, so only the return of its loop's function shows the end."""
    suspects = [old for old in _open if old.loop is not None and old.batches > 1 and old.thread == get_ident()]
    frame: FrameType | None = sys._getframe(1)  # this function's own would make a cycle, and keep its callers' locals
    while suspects and frame is not None:
        suspects = [old for old in suspects if old.loop is not frame.f_code]
        frame = frame.f_back
    for old in suspects:
        _end(old, "abandoned", late=True)


def _end(ending: Pass, how: str, late: bool = False) -> None:
    if ending not in _open:
        return
    _catch_up()
    _open.remove(ending)
    _by_iterator.pop(ending.iterator_id, None)
    ending.iterator = None
    progress.set_pass_label(_open[-1].label.value if _open else 0)
    idle = monotonic() - ending.last_active if late else 0.0
    fields = {"how": how, "batches": ending.batches, "trained": ending.trained, "idle": idle}
    ending.report("pass_end", fields, snapshot=not late)
    if ending.batches and not ending.trained:
        ending.never_trained()


visits.chores.append(_end_returned_loops)
