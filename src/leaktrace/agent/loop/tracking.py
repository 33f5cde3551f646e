"""Follows each pass over a loader (its start, its batches, whether it trains, its end) and each stage of a trainer."""

from __future__ import annotations

from _thread import get_ident
from _weakref import ref
from sys import _getframe
from time import monotonic

from .. import native
from ..patching import guarded
from . import progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from .labels import Label

MOST_OPEN = 64
_SUSPENDS = 0x20 | 0x80 | 0x200  # the flags of generators and coroutines


class Pass:
    def __init__(self, label: Label, caller: FrameType, never_trained: Callable[[], None]) -> None:
        self.label = label
        self.never_trained = never_trained
        self.occurrence = label.series.begin()
        self.serial = _counts.passes
        self.iterator: ref[Any] | None = None
        self.iterator_id = 0
        self.batches = 0
        self.trained = False
        self.last_active = monotonic()
        self.backwards_then = native.backwards()
        self.batches_then = _counts.batches
        self.thread = get_ident()
        # The id of the function whose `for` owns the iterator, or 0. Its frame would keep the job's objects alive.
        self.loop = 0 if caller.f_code.co_flags & _SUSPENDS else id(caller.f_code)
        self.line = caller.f_lineno

    def report(self, kind: str, fields: dict[str, object], snapshot: bool = True, idle: float | None = None) -> None:
        self.occurrence.send(kind, {"pass": self.serial, "label": self.label.value, **fields}, snapshot, idle)


class Stage:
    """A call in which a library's trainer trains, evaluates or predicts (stages.py)."""

    def __init__(self, name: str, label: Label) -> None:
        self.name = name
        self.label = label
        self.occurrence = label.series.begin()
        self.first_pass = _counts.passes  # the serial of the first that begins in it

    def report(self, kind: str) -> None:
        self.occurrence.send(kind, {"stage": self.name, "label": self.label.value, "number": self.occurrence.number})


class _Counts:
    passes = 0
    batches = 0


_counts = _Counts()
_open: list[Pass] = []  # the one that last gave a batch is last
_by_iterator: dict[int, Pass] = {}
_stages: list[Stage] = []  # the innermost is last


def reset() -> None:
    """After a fork: the open passes are the parent's."""
    native.end_steady()
    _open.clear()
    _by_iterator.clear()
    _stages.clear()


def innermost_stage() -> Stage | None:
    innermost = _stages[-1:]
    return innermost[0] if innermost else None


def enter_stage(name: str, label: Label) -> Stage:
    _catch_up()
    stage = Stage(name, label)
    stage.report("stage_start")
    _stages.append(stage)
    progress.set_pass_label(label.value)
    return stage


def leave_stage(stage: Stage) -> None:
    """Its passes end with it, since trainers stop short of a loader's end and keep the iterator."""
    if stage not in _stages:
        return  # it was entered before a fork, or has ended with an outer one
    _catch_up()
    for inner in [one for one in _open[::-1] if one.serial >= stage.first_pass]:
        _end(inner, "abandoned")
    depth = _stages.index(stage)
    ending, _stages[depth:] = _stages[depth:], []
    progress.set_pass_label(_label_with(_open))
    for one in ending[::-1]:
        one.report("stage_end")


def _label_with(passes: list[Pass]) -> int:
    """That of the last of these passes, unless a stage has begun since it did."""
    stage = innermost_stage()
    for last in passes[-1:]:
        if stage is None or last.serial >= stage.first_pass:
            return last.label.value
    return 0 if stage is None else stage.label.value


def start(label: Label, caller: FrameType, fields: dict[str, object], never_trained: Callable[[], None]) -> Pass:
    """Before the loader makes its iterator, so that its workers inherit the label."""
    _catch_up()
    _end_returned_loops()
    for old in [old for old in _open if old.label is label and old.batches] + _open[:-MOST_OPEN]:
        _end(old, "abandoned", late=True)
    new = Pass(label, caller, never_trained)
    _counts.passes += 1
    if new.occurrence.is_sent:
        native.at_boundary()
    new.report("pass_start", {"number": new.occurrence.number, **fields})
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
    new.iterator = ref(iterator, guarded(lambda _: _end(new, "abandoned")))
    new.iterator_id = id(iterator)
    _by_iterator[new.iterator_id] = new


def before_batch(arguments: tuple[object, ...], keywords: object) -> Pass | None:
    _catch_up()
    current = _by_iterator.get(id(arguments[0]))
    if current is None:
        return None
    if current.loop and current.batches < 2:
        _check_loop_owns_iterator(current, _getframe(1))
    if not current.trained:
        _check_training(current)
    if _open[-1] is not current:
        _open.remove(current)
        _open.append(current)
        _end_returned_loops()
        progress.set_pass_label(_label_with(_open))
    return current


def after_batch(current: Pass, batch: object, error: object, traceback: object) -> None:
    _catch_up()
    if error is None:
        _count(current, 1, monotonic())
        if current.batches >= 2 and _open[-1:] == [current]:
            _begin_steady(current)
    elif issubclass(type(error), StopIteration):
        _end(current, "exhausted")
    # After another error the job may ask for the next batch, so the pass stays open.


def end_all() -> None:
    _catch_up()
    for unfinished in _open[::-1]:
        _end(unfinished, "abandoned", late=True)


def _begin_steady(current: Pass) -> None:
    loop = current.loop if current.thread == get_ident() else 0
    label_after = progress.or_inherited(_label_with(_open[:-1]))
    ending = loop, label_after, current.serial if current.occurrence.is_sent else -1, current.batches
    native.begin_steady(current, current.iterator_id, current.trained, current.backwards_then, ending)


def _catch_up() -> None:
    """Takes in the batches, and perhaps the end, of the steady pass that the shim has followed (batches.c)."""
    news = native.end_steady()
    if news:
        current, batches, last, ended = news
        _count(current, batches, last)
        if ended:
            _end(current, "abandoned", late=True, told=current.occurrence.is_sent)


def _count(current: Pass, batches: int, last: float) -> None:
    current.batches += batches
    _counts.batches += batches
    current.batches_then = _counts.batches
    current.last_active = last


def _check_loop_owns_iterator(current: Pass, caller: FrameType) -> None:
    if id(caller.f_code) != current.loop or caller.f_lineno != current.line:
        current.loop = 0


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
    suspects = [old for old in _open if old.loop and old.batches > 1 and old.thread == get_ident()]
    frame: FrameType | None = _getframe(1)  # this function's own would make a cycle, and keep its callers' locals
    while suspects and frame is not None:
        suspects = [old for old in suspects if old.loop != id(frame.f_code)]
        frame = frame.f_back
    for old in suspects:
        _end(old, "abandoned", late=True)


def _end(ending: Pass, how: str, late: bool = False, told: bool = False) -> None:
    """`late` if it really ended with its last batch, and `told` if the shim has sent the fact."""
    if ending in _open:
        _catch_up()  # which may end it
    if ending not in _open:
        return
    _open.remove(ending)
    _by_iterator.pop(ending.iterator_id, None)
    ending.iterator = None
    progress.set_pass_label(_label_with(_open))
    idle = monotonic() - ending.last_active if late else 0.0
    fields = {"how": how, "batches": ending.batches, "trained": ending.trained}
    if not told:
        ending.report("pass_end", fields, snapshot=not late, idle=idle)
    if ending.batches and not ending.trained:
        ending.never_trained()
