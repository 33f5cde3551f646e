"""A finding in words."""

from __future__ import annotations

from collections.abc import Iterable

from leaktrace.analysis.results import Diagnosis, Finding, Forecast, Part, RoundsSummary, Tests
from leaktrace.report.words import units, work
from leaktrace.report.words.cards import Card, Row, site_row, via_rows
from leaktrace.report.words.holder import bound_words, holder_rows
from leaktrace.report.words.text import shorten
from leaktrace.report.words.work import Rate
from leaktrace.trace.resources import limit_of, resource_of

_ROLES = {"worker": "in workers", "launcher": "in the launcher", "other": "in a helper process"}
_MOST_SITES = 8
_RANKS_NAMED = 2
_TESTS_NAMED = 3
_LONGEST_TEST = 200  # characters; a parameter can make an id of any length
_ALIKE = 0.8  # of the largest rank's growth, in the smallest
_IMMINENT_SECONDS = 60


def finding_card(finding: Finding, diagnosis: Diagnosis, folder: str) -> Card:
    rounds = finding.rounds or diagnosis.rounds
    rate = Rate.of(finding, rounds)
    on_device = f" on {finding.device}" if finding.device and finding.resource != "device" else ""
    in_all = units.signed(finding.total, finding.resource) if finding.tests else ""
    return Card(
        title=units.resource_name(finding.resource, finding.device) + on_device,
        figure=in_all or rate.words(finding.growth, finding.resource),
        floors=finding.floors,
        context=_context(finding),
        rows=list(_rows(finding, rounds, rate, folder)),
        forecast=_outlook(finding, diagnosis, rate),
        advice=finding.advice or "",
    )


def _outlook(finding: Finding, diagnosis: Diagnosis, rate: Rate) -> str:
    if finding.fatal:
        return "It grew until it ended the job."
    if diagnosis.ending.ran_out:  # the time left until some other limit would read as a promise
        return ""
    ahead = _forecast(finding.forecast, finding, rate, diagnosis.ending.died) if finding.forecast else ""
    return f"{ahead} {bound_words(finding, rate)}".strip()


def _forecast(forecast: Forecast, finding: Finding, rate: Rate, died: bool) -> str:
    limit, work_left = limit_of(forecast.limit), finding.work_left
    imminent = dict(work_left).get(rate.unit, forecast.seconds) < 1 and forecast.seconds < _IMMINENT_SECONDS
    verb = ("was" if imminent else "would be") if died else "is"
    if limit.noun:
        setting = f" ({limit.setting})" if limit.noun == "thread" else ""  # threads have more than one limit
        event = f"The limit of {units.plural(forecast.value, limit.noun)}{setting} {verb} reached"
    else:
        name = limit.label if limit.label == limit.name else limit.label[0].upper() + limit.label[1:]
        event = f"{name} ({', '.join(filter(None, (units.size(forecast.value), limit.setting)))}) {verb} full"
    if imminent:
        return f"{event}, or nearly."
    return f"{event} in about {work.stretch(work_left, rate.unit, forecast.seconds)}."


def test_name(name: str) -> str:
    return shorten(name, _LONGEST_TEST)


def _left_by(finding: Finding, tests: Tests) -> str:
    if finding.phase is None:
        return f"left by {units.plural(tests.among, 'test')}"
    times = units.plural(tests.among, "set-up" if tests.are_fixtures else "case")
    return f"left by {test_name(finding.phase)}" + (f" ({times})" if tests.among > 1 else "")


def _test_rows(finding: Finding, tests: Tests, rate: Rate) -> Iterable[Row]:
    if tests.among == 1:
        return
    yield Row("each", f"{units.signed(finding.growth * rate.factor, finding.resource)} on average")
    for index, (name, total) in enumerate(tests.largest):
        text = f"{units.signed(total, finding.resource)} {test_name(name)}"
        yield Row("" if index else "most by", text, minor=finding.phase is not None or index >= _TESTS_NAMED)


def _context(finding: Finding) -> str:
    if finding.tests:
        return _left_by(finding, finding.tests)
    phase = f"during {finding.phase}" if finding.phase and finding.phase != "other" else ""
    return ", ".join(filter(None, (phase, _ROLES.get(finding.role or ""), _which_ranks(finding))))


def rank_name(rank: int | None) -> str:
    return "no rank" if rank is None else f"rank {rank}"


def _which_ranks(finding: Finding) -> str:
    if finding.rank is not None:
        return rank_name(finding.rank)
    parts = sorted(finding.ranks, key=lambda pair: -pair[1])
    if not parts:
        return ""
    if parts[-1][0] is not None and parts[-1][1] >= _ALIKE * parts[0][1]:
        return "both ranks alike" if len(parts) == 2 else f"all {len(parts)} ranks alike"
    growing = [f"{rank_name(rank)} ({part:.0%})" for rank, part in parts if part > 0]
    rest = len(growing) - _RANKS_NAMED
    return ", ".join(growing[:_RANKS_NAMED]) + (f" and {units.plural(rest, 'more rank')}" if rest > 0 else "")


def _rows(finding: Finding, rounds: RoundsSummary, rate: Rate, folder: str) -> Iterable[Row]:
    if finding.site.file or finding.site.function:
        yield site_row(resource_of(finding.resource).verb, finding.site, folder)
    yield from via_rows(finding.via, finding.site, folder)
    yield from holder_rows(finding, rate, folder)
    if finding.native_function:
        library = f" ({finding.native_library.rpartition('/')[2]})" if finding.native_library else ""
        # Beside a library's Python function, the allocator that it reached adds little.
        yield Row("native", shorten(finding.native_function, 120) + library, minor=finding.via is not None)
    if finding.evidence:
        yield Row("evidence", finding.evidence)
    if effects := _effects(finding, rate):
        yield Row("with it", effects)
    if finding.tests:
        yield from _test_rows(finding, finding.tests, rate)
    else:
        yield Row("so far", _extent(finding, rounds, rate), minor=True)
    sites = [part for part in finding.parts if (part.resource, part.device) == (finding.resource, finding.device)]
    if len(sites) > 1:
        for index, part in enumerate(sites[:_MOST_SITES]):
            label, before = "" if index else f"{len(sites)} sites", f"{rate.words(part.growth, part.resource)} at "
            yield site_row(label, part.site, folder, before, minor=True, via=part.via)


def _effects(finding: Finding, rate: Rate) -> str:
    """The other resources that grow for the same cause, each summed over its sites."""
    others: dict[tuple[str, str | None], list[Part]] = {}
    for part in finding.parts:
        if (part.resource, part.device) != (finding.resource, finding.device):
            others.setdefault((part.resource, part.device), []).append(part)
    return ", ".join(
        f"{units.resource_name(*key)} {rate.words(sum(part.growth for part in parts), key[0])}"
        for key, parts in others.items()
    )


def _extent(finding: Finding, rounds: RoundsSummary, rate: Rate) -> str:
    factor, period = units.readable_period(finding.growth * rate.factor, rate.unit, finding.resource)
    low, high = (units.amount(bound * rate.factor * factor, finding.resource) for bound in (finding.low, finding.high))
    interval = "" if low == high else f"; {low} to {high} per {period} (95% interval)"
    since = work.beginning(rounds, finding.first_round)
    when = f"{since} {units.period(rounds.starts[finding.first_round], rounds.ends[-1])}".strip()
    return f"{units.signed(finding.total, finding.resource)} {when}{interval}"
