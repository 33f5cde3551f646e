"""Reads, from the loops and conditions on a stack, whether its code would leave as much again if it ran again."""

from __future__ import annotations

import re
from enum import Enum, auto

from leaktrace.analysis.leaks.suites.left import Left
from leaktrace.analysis.leaks.suites.runner import Stacks
from leaktrace.analysis.via import COMPREHENSION
from leaktrace.trace.recording import Recording

_LOOP = re.compile(r"(async )?for\b|while\b")
_FOR_CLAUSE = re.compile(r"[\w)\]}] for [\w(), ]+ in ")
_REMEMBERS = re.compile(r"@.*(cache|memo|lazy|once)", re.IGNORECASE)
_ASKS_IF_THERE = re.compile(r"\bis (not )?None\b| in |\bhasattr\(|^try:|^if (not )?[\w.]+:")


class _Control(Enum):
    """A loop or a condition on the way from a test to an allocation."""

    LOOP = auto()
    ONCE = auto()  # a condition that asks whether the holder is there, or filled
    BY_KEY = auto()  # one that asks whether it has an entry, or a statement that replaces it
    IF_THERE = auto()  # one that asks whether something is there, which may be the holder by another name
    OTHER = auto()  # any other condition


class Reader:
    def __init__(self, recording: Recording, stacks: Stacks) -> None:
        self._stacks = stacks
        self._files, self._lines, self._functions, self._sources = (
            recording.frames[name].to_numpy() for name in ("file", "line", "function", "source")
        )
        self._headers = {(row[0], row[1]): row[2] for fact in recording.facts_of("control") for row in fact["lines"]}

    def is_looped(self, left: Left) -> bool:
        """Whether its blocks are from the iterations of a loop that nothing would skip in another run of the test.

        A loop beneath a later condition may have made them all in the first iteration.
        """
        controls = self._controls(left)
        guards = [at for at, control in enumerate(controls) if control not in (_Control.LOOP, _Control.OTHER)]
        return controls[:1] == [_Control.LOOP] and not (guards and _Control.LOOP in controls[guards[0] :])

    def is_made_once(self, left: Left) -> bool:
        """Whether all of it is one value, which another run would find there or replace."""
        if not left.holder or not left.kept_by:
            return False
        controls, route = self._controls(left), left.holder.route
        before_loops = controls[: controls.index(_Control.LOOP)] if _Control.LOOP in controls else controls
        is_an_entry = any(one.edge == "key" for one in route) and _Control.IF_THERE in controls
        is_remembered = any(one.type == "lru_cache" for one in route[:-1])
        return is_an_entry or is_remembered or _Control.ONCE in controls or _Control.BY_KEY in before_loops

    def is_remembered(self, left: Left) -> bool:
        """Whether it is made only where its holder lacks it."""
        return not {_Control.ONCE, _Control.BY_KEY}.isdisjoint(self._controls(left))

    def _controls(self, left: Left) -> list[_Control]:
        """From the test's function inwards. Its own conditions choose among cases, unless they name the holder."""
        frames = self._stacks.beneath_runner(left.stack)
        functions = [(self._functions[frame] or "").rpartition(".")[2] for frame in frames]
        first = functions.index(left.test.function) if left.test.function in functions else None
        names, controls = _Names(left), [_Control.LOOP] * self._stacks.is_repeated(left.stack)
        for at, frame in list(enumerate(frames))[first:]:
            source = self._sources[frame] or ""
            for header in self._headers.get((self._files[frame], self._lines[frame]), ()):
                control = names.read(f"if arguments in {functions[at]}:" if _REMEMBERS.match(header) else header)
                if control and not (at == first and control in (_Control.IF_THERE, _Control.OTHER)):
                    controls.append(control)
            if names.is_assigned(source):
                controls.append(_Control.BY_KEY)
            if COMPREHENSION.match(functions[at]) or _FOR_CLAUSE.search(source):
                controls.append(_Control.LOOP)
        return controls


class _Names:
    """The variables and attributes that lead to a holder."""

    def __init__(self, left: Left) -> None:
        route = left.holder.route[1:] if left.holder and left.kept_by else ()
        self._all = {one.name for one in route if one.name and not one.is_item} - {"self"}
        self._own = re.escape(route[-1].name) if route and route[-1].name and not route[-1].is_item else None

    def read(self, header: str) -> _Control | None:
        if header.startswith("@"):
            return None
        if _LOOP.match(header):
            return _Control.LOOP
        if self._all.isdisjoint(re.findall(r"\w+", header)):
            return _Control.IF_THERE if _ASKS_IF_THERE.search(header) else _Control.OTHER
        is_by_key = self._own and re.search(rf" in [\w.]*\b{self._own}\b|\b{self._own}[.\[]", header)
        return _Control.BY_KEY if is_by_key else _Control.ONCE

    def is_assigned(self, source: str) -> bool:
        return bool(self._own and re.match(rf"[\w.]*\b{self._own} = ", source))
