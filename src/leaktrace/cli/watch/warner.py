"""Gives each warning once: a line on stderr, and the user's command."""

from __future__ import annotations

import json
from typing import Any

from leaktrace.analysis.results import TOO_SHORT
from leaktrace.analysis.watch.results import Gauge
from leaktrace.cli.main import say
from leaktrace.cli.watch.commands import Commands
from leaktrace.report.words.fullness import fullness_words

_MOST_WARNINGS = 20  # in one run: a job that makes new code all the time has no end of sites
_NO_REPORT = {"format": 1, "verdict": TOO_SHORT, "findings": []}


class Warner:
    def __init__(self, trace: str, commands: Commands | None) -> None:
        self._trace, self._commands = trace, commands
        self._causes: set[str] = set()
        self.limits: set[str] = set()  # that have been warned of, in either way
        self.explained: set[str] = set()  # those that a finding is heading for
        self.count = 0
        self.report: dict[str, Any] = _NO_REPORT  # the latest
        self.pid: int | None = None

    def of_finding(self, causes: list[str], warning: dict[str, Any]) -> None:
        is_new = self._causes.isdisjoint(causes)
        self._causes.update(causes if self.count < _MOST_WARNINGS else ())
        self.limits.add(warning["limit"])
        self.explained.add(warning["limit"])
        if is_new and self.count < _MOST_WARNINGS:
            self._warn(warning)

    def of_fullness(self, gauge: Gauge) -> None:
        """A limit that a finding was said to be heading for needs no second warning as it fills."""
        if gauge.limit not in self.limits:
            self.limits.add(gauge.limit)
            figures = {"limit": gauge.limit, "value": gauge.value, "used": gauge.used}
            self._warn({"message": fullness_words(gauge), **figures, "seconds": None, "finding": None})

    def _warn(self, warning: dict[str, Any]) -> None:
        self.count += 1
        say(f"warning: {warning['message']}")
        if self._commands:
            record = {**self.report, "warning": {**warning, "trace": self._trace, "pid": self.pid}}
            self._commands.run(json.dumps(record, indent=1).replace("\x7f", "\\u007f"), self.pid)
