"""Where the job is: the user's epochs and phases, and the label that new blocks get."""

from __future__ import annotations

from .. import events, native
from ..patching import guarded
from . import labels, steps, suite
from .thinning import Series

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class EnteredPhase:
    def __init__(self, name: str) -> None:
        label = labels.label_for(("phase", name), {"phase": name})
        self.label = label.value
        self.fields: dict[str, object] | None = (
            {"phase": name, "label": self.label} if label.series.begin().is_sent else None
        )


_phases: list[EnteredPhase] = []
_inherited_label = 0
_epochs: dict[str, Series] = {}  # by who says that they begin
# A framework's test of whether its compiler is reading a mark, and not running it.
is_compiled_away: Callable[[], bool] | None = None


def reset() -> None:
    """In a new process, which keeps the label of the pass that started it."""
    global _inherited_label
    _inherited_label = native.label()
    _phases.clear()
    for series in _epochs.values():
        series.drop_latest()
    set_pass_label(0)
    suite.return_to(0)
    apply_label()
    labels.forget()


@guarded
def begin_epoch(source: str) -> None:
    if source not in _epochs:
        _epochs[source] = Series()
    epoch = _epochs[source].begin()
    epoch.send("epoch", {"number": epoch.number, "source": source})
    if epoch.is_sent:
        native.at_boundary()


def send_latest() -> None:
    for series in list(_epochs.values()):
        series.send_latest()
    labels.send_latest()


@guarded
def count_step() -> None:
    native.count(steps.MARK)


@guarded
def enter_phase(name: str) -> EnteredPhase:
    phase = EnteredPhase(str.__str__(name)[: events.LONGEST_TEXT])
    if phase.fields:
        events.send("phase_start", phase.fields, snapshot=True)
    _phases.append(phase)
    apply_label()
    return phase


@guarded
def leave_phase(phase: EnteredPhase) -> None:
    if phase not in _phases:
        return  # it was entered before a fork, or could not be
    _phases.remove(phase)
    apply_label()
    if phase.fields:
        events.send("phase_end", phase.fields, snapshot=True)


def or_inherited(pass_label: int) -> int:
    return pass_label or _inherited_label


def set_pass_label(label: int) -> None:
    native.set_pass_label(or_inherited(label))


def apply_label() -> None:
    """A test keeps its blocks, whatever phases it enters."""
    innermost = _phases[-1:]
    native.set_phase_label(suite.label() or (innermost[0].label if innermost else 0))
