"""A running job's figures as Prometheus's metrics. docs/warnings.md lists them."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from leaktrace.analysis.results import LEAK, NO_LEAK, TOO_SHORT
from leaktrace.analysis.watch.results import Gauge, Growth, Holding
from leaktrace.report.words.text import shorten, visible
from leaktrace.trace.resources import limit_of, resource_of

MOST_VALUES = 64  # of one label, in a whole run. Later ones are all `other`.
_LONGEST_VALUE = 200  # characters
_UNITS = ("bytes", "objects")  # by whether a resource is counted

_Sample = tuple[Mapping[str, object], float]


class Figures(NamedTuple):
    seconds: float = 0.0  # how far the trace goes
    holdings: Sequence[Holding] = ()
    gauges: Sequence[Gauge] = ()
    warnings: int = 0
    verdict: str | None = None
    judged: float = 0.0  # how far the trace went then
    growth: Sequence[Growth] = ()


class Metrics:
    """What `prometheus_client` calls `collect` on. Another thread may call `update` at any time."""

    def __init__(self) -> None:
        self._figures = Figures()
        self._values: dict[str, set[str]] = defaultdict(set)

    def update(self, **figures: Any) -> None:
        self._figures = self._figures._replace(**figures)

    def collect(self) -> Iterator[Metric]:
        figures = self._figures
        gauges = [one for one in figures.gauges if not one.is_pool]
        for is_counted, unit in enumerate(_UNITS):
            held = [one for one in figures.holdings if resource_of(one.resource).counted == is_counted]
            samples = [(_labels(one, "resource", "level", "device", "rank", "role"), one.amount) for one in held]
            yield self._family(f"held_{unit}", "What the job holds.", samples)
            limits = [one for one in gauges if bool(limit_of(one.limit).noun) == is_counted]
            yield self._family(f"limit_{unit}", "The limit.", _by_limit(limits, "value"), max)
            yield self._family(f"limit_used_{unit}", "What counts against the limit.", _by_limit(limits, "used"), max)
            growing = [one for one in figures.growth if resource_of(one.resource).counted == is_counted]
            rates = [(_of_finding(one), one.per_second) for one in growing]
            yield self._family(f"growth_{unit}_per_second", "How fast a finding grows.", rates)
        yield self._family("limit_used_ratio", "How full the limit is.", _by_limit(gauges, "share"), max)
        left = [(_of_finding(one, "limit"), one.seconds_left) for one in figures.growth if one.seconds_left is not None]
        yield self._family("seconds_left", "When a finding reaches a limit, as of the last verdict.", left, min)
        verdicts = [({"verdict": one}, one == figures.verdict) for one in (LEAK, NO_LEAK, TOO_SHORT)]
        yield self._family("verdict", "1 for the last verdict.", verdicts)
        yield self._family("traced_seconds", "How far into the run the trace goes.", [({}, figures.seconds)])
        yield self._family("judged_seconds", "How far into the run the last verdict goes.", [({}, figures.judged)])
        yield CounterMetricFamily("leaktrace_warnings", "Warnings so far.", figures.warnings)

    def _family(
        self, name: str, words: str, samples: Iterable[_Sample], join: Callable[[float, float], float] = operator.add
    ) -> Metric:
        """Samples whose labels come out alike are joined."""
        series: dict[tuple[tuple[str, str], ...], float] = {}
        for labels, amount in samples:
            key = tuple((label, self._bounded(label, value)) for label, value in labels.items())
            series[key] = join(series[key], amount) if key in series else amount
        family = GaugeMetricFamily(f"leaktrace_{name}", words)
        for key, amount in series.items():
            family.add_sample(family.name, dict(key), amount)
        return family

    def _bounded(self, label: str, value: object) -> str:
        text, known = shorten(visible("" if value is None else value), _LONGEST_VALUE), self._values[label]
        if text and text not in known and len(known) >= MOST_VALUES:
            return "other"
        known.add(text)
        return text


def _labels(row: object, *names: str) -> dict[str, object]:
    return {name: getattr(row, name) for name in names}


def _of_finding(growth: Growth, *more: str) -> dict[str, object]:
    return _labels(growth, "resource", "device", "rank", "role", "site", *more)


def _by_limit(gauges: list[Gauge], figure: str) -> list[_Sample]:
    return [(_labels(one, "limit"), getattr(one, figure)) for one in gauges]
