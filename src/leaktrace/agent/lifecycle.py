"""Connects the agent's parts at a process's start, after a fork, and when `leaktrace attach` comes or goes."""

from __future__ import annotations

import atexit
import os
import sys

from . import children, events, frameworks, native, patching, script_end
from .loop import epoch_at, progress, steps, tracking
from .patching import always, guarded, watch, when_imported


def start(is_late: bool = False) -> None:
    native.set_gc_header(sys.getsizeof([]) - [].__sizeof__())
    _begin_process()
    os.register_at_fork(after_in_child=guarded(_begin_process))
    # The interpreter waits for the script's threads before any exit handler runs, and this handler would run last.
    when_imported("threading", lambda threading: watch(threading, "_shutdown", always, script_end.at_exit))
    native.find_exit_handlers(atexit, atexit.register(guarded(script_end.at_exit)))
    children.watch_imports()
    frameworks.watch_imports()
    if is_late:
        when_imported("leaktrace", _show_progress)
        children.tell_present_role()
    else:
        _show_progress(None)
        epoch_at.watch_target(os.environ.get("LEAKTRACE_EPOCH_AT"))


def enter() -> None:
    """For a collector that knows nothing of what an earlier one was told."""
    _drop_labels()
    events.forget_notices()
    _begin_process()
    patching.put_in_place()
    frameworks.tell_settings()
    children.tell_present_role()


def leave() -> None:
    try:
        children.end_early()
    finally:
        patching.withdraw()


def _show_progress(marks: object) -> None:
    sys.modules[f"{__package__}.progress"] = progress  # where the marks of every release look for it


def _drop_labels() -> None:
    native.set_phase_label(0)
    native.set_pass_label(0)


def _begin_process() -> None:
    tracking.reset()
    progress.reset()
    steps.reset()
    script_end.reset()
    if native.active():
        native.begin_turns()
    else:
        native.stop_turns()
