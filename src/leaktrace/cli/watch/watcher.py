"""The watcher's process. It is small: it follows the gauges, and leaves verdicts to the judge."""

from __future__ import annotations

import itertools
import math
import select
import sys
import time
from typing import Any

from leaktrace.analysis.watch.gauges import gauges, holdings
from leaktrace.analysis.watch.lookout import Lookout
from leaktrace.analysis.watch.results import REACH, Gauge, Growth
from leaktrace.cli.main import say
from leaktrace.cli.watch.commands import Commands
from leaktrace.cli.watch.judge_link import JudgeLink
from leaktrace.cli.watch.warner import Warner
from leaktrace.trace.file.present import Present

# All in seconds.
_TICK = 1.0  # the collector writes any news every two
_URGENT = 120.0  # left until a limit
_SHORTEST_PAUSE, _USUAL_PAUSE, _LONGEST_PAUSE = 2.0, 5.0, 60.0  # between verdicts; the usual one is for metrics
_PATIENCE = 3.0  # for a verdict that may name the cause, once a limit is nearly full


def main(order: dict[str, Any]) -> None:
    commands = Commands(order["command"], order["env"]) if order["command"] else None
    judge = JudgeLink(order["trace"])
    try:
        Watcher(order, judge, commands).run()
    except Exception as error:
        say(f"there will be no more warnings or metrics: {type(error).__name__}: {error}")
    judge.dismiss()
    if commands:
        commands.finish()


class Watcher:
    def __init__(self, order: dict[str, Any], judge: JudgeLink, commands: Commands | None) -> None:
        self._present, self._lookout = Present(f"/proc/self/fd/{order['trace']}"), Lookout()
        self._judge, self._commands = judge, commands
        self._warns, self._warner = order["warns"], Warner(order["name"], commands)
        self._full: dict[str, tuple[Gauge, float]] = {}  # yet to be warned of, and since when
        self._asked = 0.0  # by the trace's clock
        self._has_complained = False
        self._metrics = None
        if order["listener"] is not None:
            from leaktrace.cli.watch.server import serve

            self._metrics = serve(order["listener"])

    def run(self) -> None:
        """Until the job ends, or this process's input closes."""
        judge, present = self._judge, self._present
        for pause in itertools.chain([0.0], itertools.repeat(_TICK)):
            ready = select.select([sys.stdin, judge] if judge.is_busy else [sys.stdin], [], [], pause)[0]
            before = present.time
            present.read_on()
            if sys.stdin in ready or present.has_ended:
                return
            self._warner.pid = present.pid
            if judge in ready and (answer := judge.receive()):
                self._take(answer)
            if present.time > before:
                self._look()
            self._warn_of_fullness()
            if self._commands:
                self._commands.reap()
            if self._metrics:
                self._metrics.update(warnings=self._warner.count)

    def _look(self) -> None:
        judge, present, lookout = self._judge, self._present, self._lookout
        readings = gauges(present)
        lookout.see(present.time, judge.without_itself(readings))
        if self._metrics:
            self._metrics.update(seconds=present.time, holdings=holdings(present), gauges=readings)
        for gauge in lookout.nearly_full() if self._warns else ():
            if gauge.limit not in self._warner.limits:
                self._full.setdefault(gauge.limit, (gauge, time.monotonic()))
        judge.make_way(readings)
        if not judge.is_busy and judge.pace.allows(urgent=True):
            approaching = lookout.approaching()
            if self._is_verdict_due(approaching):
                self._asked = present.time
                judge.ask(list(approaching), readings)

    def _is_verdict_due(self, approaching: dict[str, float]) -> bool:
        if self._full:
            return True
        news = [left for name, left in approaching.items() if name not in self._warner.explained]
        left = min(news, default=math.inf) if self._warns else math.inf
        pause = _USUAL_PAUSE if self._metrics else _LONGEST_PAUSE if approaching else math.inf
        pause = max(min(pause, left / REACH), _SHORTEST_PAUSE)
        return self._present.time - self._asked >= pause and self._judge.pace.allows(left < _URGENT)

    def _take(self, answer: dict[str, Any]) -> None:
        if "problem" in answer:
            if not self._has_complained:
                say(f"the running verdict failed, so a warning may come only at 90% of a limit: {answer['problem']}")
            self._has_complained = True
            return
        self._warner.report = report = answer["report"]
        for alarm in answer["alarms"] if self._warns else ():
            self._warner.of_finding(alarm["causes"], alarm["warning"])
        if self._metrics:
            growth = [Growth(*one) for one in answer["growth"]]
            self._metrics.update(verdict=report["verdict"], judged=report["duration"], growth=growth)

    def _warn_of_fullness(self) -> None:
        for name, (gauge, since) in list(self._full.items()):
            if not self._judge.is_busy or time.monotonic() - since > _PATIENCE:
                self._warner.of_fullness(gauge)
                del self._full[name]
