"""A holder, its path and its bound in words."""

from __future__ import annotations

from collections.abc import Iterable

from leaktrace.analysis.results import GARBAGE, NATIVE, Finding, Holder
from leaktrace.report.words import units, work
from leaktrace.report.words.cards import Row
from leaktrace.report.words.text import short_path, shorten
from leaktrace.report.words.work import Rate

_MOST = 0.7  # of the growth; more differs from all by the sampling error
_LONGEST_WAY = 5  # references beyond the holder


def holder_rows(finding: Finding, rate: Rate, folder: str) -> Iterable[Row]:
    if finding.holder is None:
        return
    pace = ""
    if finding.items:
        items = finding.items * rate.factor
        factor, period = units.readable_period(items, rate.unit, "fd")
        pace = f"about +{units.plural(items * factor, 'item')} per {period}"
    yield kept_by_row(finding.holder, folder, pace)


def kept_by_row(holder: Holder, folder: str, pace: str = "", minor: bool = False) -> Row:
    if holder.kind == GARBAGE:
        text = f"garbage: unreachable {holder.type} objects that Python has not freed"
    elif holder.kind == NATIVE:
        what = f"references to {holder.type} objects that no Python object has" if holder.type else ""
        text = f"native code: {what or 'no Python object was found to own it'}"
    else:
        text = f"{holder.path} ({_details(holder, pace, folder)}){_way_on(holder)}"
    return Row("kept by", text, minor=minor)


def bound_words(finding: Finding, rate: Rate) -> str:
    bound, capacity = finding.bound, finding.holder and finding.holder.capacity
    if bound is None:
        return ""
    state = f"at its bound of {units.plural(capacity, 'item')}" if capacity else "once it is all written"
    most = f"{units.amount(bound.amount, finding.resource)} {state}"
    if not bound.fits:
        return f"It would have {most}."
    when = f", in about {work.stretch(bound.work_left, rate.unit, bound.seconds)}" if bound.seconds else ""
    return f"It will have {most}{when}."


def _details(holder: Holder, pace: str, folder: str) -> str:
    kind = "" if holder.path.endswith(f"({holder.type})") or holder.path == holder.type else holder.type
    details = [" in ".join(filter(None, (kind, holder.file and short_path(holder.file, folder)))), pace]
    if holder.share is not None and holder.share < _MOST:
        details.append(f"with about {round(holder.share, 1):.0%} of it")
    if holder.holds_graph:
        details.append("with autograd graphs")
    return ", ".join(filter(None, details)) or holder.type


def _way_on(holder: Holder) -> str:
    way = holder.shown[holder.position + 1 :]
    steps = [shorten(one.text, 40) for one in way if one.edge != "unnamed"]
    if len(steps) > _LONGEST_WAY:
        steps = [*steps[:2], "...", *steps[-2:]]
    return "".join(f" → {step}" for step in [*steps, way[-1].type]) if way else ""
