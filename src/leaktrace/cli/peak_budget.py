"""`--fail-on-peak [WHERE=]SIZE`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from leaktrace.analysis.sizes import size

if TYPE_CHECKING:
    from leaktrace.analysis.results import Peak

HOST, PINNED = "host", "pinned"

_BUDGET = re.compile(
    r"(?:(?P<where>host|pinned|[^=\s]+:\d+)=)?(?P<number>\d+\.?\d*|\.\d+) ?(?:(?P<prefix>[kmgt])(?P<suffix>ib?|b)?|b)?",
    re.IGNORECASE,
)


class PeakBudget(NamedTuple):
    where: str | None  # `host`, `pinned` or a device; None for each of them
    bytes: int


def add_option(parser: argparse.ArgumentParser, status: int) -> None:
    parser.add_argument(
        "--fail-on-peak",
        metavar="[WHERE=]SIZE",
        type=_parse,
        action="append",
        default=[],
        help=f"exit {status} if the host's peak or a device's is above SIZE, as in 8GiB, host=20G or gpu:0=7.5GiB",
    )


def excesses(peaks: Iterable[Peak], budgets: Iterable[PeakBudget]) -> Iterator[str]:
    """A sentence for each peak that is over its budget. One for a named place comes before one for all."""
    allowed = dict(budgets)
    for where, peak in _by_place(peaks).items():
        most = allowed.get(where, allowed.get(None))
        if most is not None and peak.amount > most:
            yield f"the peak of {where}, {size(peak.amount)}, is over its budget of {size(most)}"


def unchecked(peaks: Iterable[Peak], budgets: Iterable[PeakBudget]) -> list[str]:
    """The places that have a budget, and of which the trace has nothing."""
    seen = _by_place(peak for peak in peaks if peak.amount)
    return [budget.where or HOST for budget in budgets if (budget.where or HOST) not in seen]


def _by_place(peaks: Iterable[Peak]) -> dict[str, Peak]:
    """The heap stands for the host where resident memory is unknown."""
    names = {"resident": HOST, "heap": HOST, "pinned": PINNED}
    found: dict[str, Peak] = {}
    for peak in peaks:
        if where := peak.device or names.get(peak.resource):
            found.setdefault(where, peak)
    return found


def _parse(text: str) -> PeakBudget:
    match = _BUDGET.fullmatch(text.strip())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is no size. Give one such as 8GiB, host=20G or gpu:0=7.5GiB")
    power = " kmgt".index((match["prefix"] or " ").lower())
    base = 1000 if (match["suffix"] or "").lower() == "b" else 1024
    where = match["where"] and (match["where"] if ":" in match["where"] else match["where"].lower())
    return PeakBudget(where, int(float(match["number"]) * base**power))
