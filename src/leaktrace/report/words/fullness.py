"""The warning that a limit is nearly reached. It needs no verdict, and so no numpy."""

from __future__ import annotations

from leaktrace.analysis.watch.results import Gauge
from leaktrace.report.words import units
from leaktrace.trace.resources import limit_of


def fullness_words(gauge: Gauge) -> str:
    limit = limit_of(gauge.limit)
    used, value, own = (units.against(amount, gauge.limit) for amount in (gauge.used, gauge.value, gauge.own))
    name = limit.label + (f" ({limit.setting})" if limit.setting else "")
    whose = f"The job holds {own} of that" if gauge.pid is None else f"That is in process {gauge.pid}"
    return f"{name}: {used} of {value} in use ({min(gauge.share, 1):.0%}). {whose}."
