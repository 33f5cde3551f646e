"""How a job died, in words."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from leaktrace.analysis.results import Ending, Finding, OutOfMemory, Usage
from leaktrace.report.words import units
from leaktrace.report.words.cards import Card, Row, place, site_row, via_rows
from leaktrace.report.words.text import shorten
from leaktrace.trace.resources import COUNT_UNTOUCHED, NEARLY_FULL, limit_of, resource_of

_NEWSWORTHY_SHARE = 0.5  # of a limit; one that was emptier had nothing to do with the death
_NEWSWORTHY_SITE = 0.1  # of what the largest site holds
_KERNEL_KILLS_AT = ("cgroup", "host")
_SITES_SHOWN = 3


def ending_card(ending: Ending, findings: Sequence[Finding], folder: str) -> Card:
    when = "" if ending.time is None else f"after {units.duration(ending.time)}"
    status = "" if ending.exit is None else f"signal {-ending.exit}" if ending.exit < 0 else f"exit {ending.exit}"
    fatal = next((finding for finding in findings if finding.fatal), None)
    died = f"the job died: {cause_words(ending)}{', from a leak' if fatal else ''}"
    return Card(
        title="the job failed" if ending.cause in ("error", "unknown") else died,
        context=", ".join(filter(None, (when, status))),
        lead=ending.out_of_memory.explanation if ending.out_of_memory else ending.message,
        rows=list(_rows(ending, fatal, folder)),
        advice="" if ending.advice in (one.advice for one in findings) else ending.advice or "",
    )


def cause_words(ending: Ending) -> str:
    """The host is named only if it was the host's memory, or the cgroup's share of it, that ran out."""
    cause = ending.cause if ending.limit in _KERNEL_KILLS_AT else ending.cause.removeprefix("host ")
    setting = limit_of(ending.limit).setting if ending.limit else None
    return f"{cause} at {setting}" if setting else cause


def usage_words(usage: Usage) -> str:
    limit = limit_of(usage.limit)
    used, value = (units.against(amount, usage.limit) for amount in (usage.used, usage.value))
    return f"{limit.label} {used} of {value}"


def _rows(ending: Ending, fatal: Finding | None, folder: str) -> Iterable[Row]:
    if fatal:
        where = f" at {place(fatal.site, folder)}" if fatal.site.file else ""
        yield Row("cause", f"the first leak below: {units.resource_name(fatal.resource, fatal.device)}{where}")
    if ending.site.file or ending.site.function:
        yield site_row("failed at", ending.site, folder)
        yield from via_rows(ending.via, ending.site, folder)
    if failure := ending.out_of_memory:
        yield Row(failure.device or "pinned", f"{failure.diagnosis}: {_pool_words(failure)}")
        yield Row("error", shorten(ending.message.removesuffix(failure.explanation).strip(), 90))
    yield from _limit_rows(ending)
    # An ordinary exception has its traceback, and a leak that filled the limit has its own card.
    yield from _largest_rows(ending, folder, wanted=ending.cause != "error" and not fatal)
    if ending.out_of_memory:
        yield Row("in full", ending.message, minor=True)


def _largest_rows(ending: Ending, folder: str, wanted: bool) -> Iterable[Row]:
    largest, counts_untouched = ending.largest, ending.limit in COUNT_UNTOUCHED
    amounts = [large.count if units.is_counted(large.resource) else large.bytes for large in largest]
    news = [
        amount >= max(_NEWSWORTHY_SITE * amounts[0], resource_of(large.resource).least_growth)
        for large, amount in zip(largest, amounts)
    ]
    shown = max(1, sum(news[:_SITES_SHOWN])) if wanted else 0
    for index, (large, amount) in enumerate(zip(largest, amounts)):
        label = "largest" if index == 0 else "also" if index == shown else ""
        held = units.named_amount(amount, large.resource, large.device)
        held += " beside the pool" * large.beside_pool
        if large.untouched > large.bytes / 2 and counts_untouched:
            held += f" ({units.size(large.untouched)} of it never written)"
        yield site_row(label, large.site, folder, f"{held} at ", minor=index >= shown, via=large.via)


def _limit_rows(ending: Ending) -> Iterable[Row]:
    met = next((usage for usage in ending.usage if usage.limit == ending.limit), None)
    if met:
        limit = limit_of(met.limit)
        command = f" ({limit.command})" if limit.command else ""
        asked = ""
        if ending.requested and not limit.noun:
            asked = f", and {units.size(ending.requested)} more asked for"
        elif limit.per_process and not limit.noun and met.share < NEARLY_FULL:
            asked = ", and an unknown amount more asked for"
        yield Row("limit", f"{usage_words(met)}{command}{asked}")
    # After a bare SIGKILL the first question is whether memory was short, so its answer is shown either way.
    memory = next((one for one in ending.usage if one.limit in _KERNEL_KILLS_AT and ending.cause == "killed"), None)
    others = [one for one in ending.usage if one is not met and (one.share >= _NEWSWORTHY_SHARE or one is memory)]
    if others:
        yield Row("in use", ", ".join(map(usage_words, others)))


def _pool_words(failure: OutOfMemory) -> str:
    figures = {
        "asked for": failure.requested,
        "live": failure.live,
        "reserved": failure.reserved,
        "of it beside the pool": failure.beside_pool or None,
        "largest free block": failure.largest_free,
        "capacity": failure.capacity,
    }
    return ", ".join(f"{name} {units.size(value)}" for name, value in figures.items() if value is not None)
