"""A whole diagnosis in words, in the order in which it is told."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from leaktrace.analysis.postmortem.device_memory import FRAGMENTED, HELD_ELSEWHERE
from leaktrace.analysis.results import LEAK, NO_LEAK, TOO_SHORT, Diagnosis, Ending, GrowingSite, Level, Notice, Peak
from leaktrace.analysis.schedule.suites import TEST
from leaktrace.report.words import units, work
from leaktrace.report.words.cards import Card, Row, place, site_row
from leaktrace.report.words.finding import finding_card, test_name
from leaktrace.report.words.holder import bound_words
from leaktrace.report.words.peak import peak_card
from leaktrace.report.words.post_mortem import ending_card, usage_words
from leaktrace.report.words.text import short_path, visible
from leaktrace.trace.resources import NEARLY_FULL, resource_of

BAD, GOOD, UNSURE = "bad", "good", "unsure"

_OWN_LINE = ("pinned", "device")
_UNWRITTEN = 1.1  # times the peak of resident memory
_MANY = 50  # descriptors, threads or processes; every job with a loader has a few dozen
_MANY_FINDINGS, _MOST_TESTS = 5, 20
_MANY_MORE = 10  # descriptors, threads or processes gained; a loader that starts adds fewer


@dataclass
class Wording:
    tone: str  # of the answer
    answer: str  # `1 leak`
    scope: str  # `in 12 epochs, 27 processes`
    caveat: str  # what the run could and could not show, and what the answer has to do with a death
    post_mortem: Card | None
    findings: list[Card]
    peaks: list[Card]  # those that stand out
    growing: list[Row]
    levels: list[Row]
    notices: list[str]


def put_in_words(diagnosis: Diagnosis, folder: str) -> Wording:
    ending = diagnosis.ending
    return Wording(
        tone=BAD if diagnosis.verdict == LEAK else GOOD if diagnosis.verdict == NO_LEAK and not ending.died else UNSURE,
        answer=answer(diagnosis),
        scope=scope(diagnosis),
        caveat=visible(_about_the_death(diagnosis) if ending.ran_out else _caveat(diagnosis)),
        post_mortem=ending_card(ending, diagnosis.findings, folder) if ending.died else None,
        findings=[finding_card(finding, diagnosis, folder) for finding in diagnosis.findings],
        peaks=[peak_card(peak, diagnosis, folder) for peak in _told_peaks(diagnosis)],
        growing=[_growing_row(site, ending, folder) for site in diagnosis.growing],
        levels=list(_level_rows(diagnosis)),
        notices=[visible(notice) for notice in _notices(diagnosis, folder)],
    )


def answer(diagnosis: Diagnosis) -> str:
    if diagnosis.verdict == LEAK:
        return units.plural(len(diagnosis.findings), "leak")
    if diagnosis.ending.ran_out:
        if _was_unused(diagnosis):
            return "a shortage that is not a leak"
        return "a peak or start-up" if diagnosis.verdict == NO_LEAK else "a peak, start-up or a very fast leak"
    return "too short to tell" if diagnosis.verdict == TOO_SHORT else diagnosis.verdict


def scope(diagnosis: Diagnosis) -> str:
    ending = diagnosis.ending
    preposition = (
        "in" if diagnosis.verdict == LEAK or (diagnosis.verdict == NO_LEAK and not ending.ran_out) else "after"
    )
    length = work.length(diagnosis.rounds, diagnosis.duration)
    if diagnosis.tests:
        length = f"{units.plural(diagnosis.tests, TEST)} ({units.duration(diagnosis.duration)})"
    words = f"{preposition} {length}, {units.plural(diagnosis.processes, 'process')}"
    return f"{words}, stopped by {ending.stopped_by.replace('SIGINT', 'Ctrl-C')}" if ending.stopped_by else words


def _was_unused(diagnosis: Diagnosis) -> bool:
    """Whether the request failed for want of memory that no block of the job's was using."""
    failure = diagnosis.ending.out_of_memory
    return failure is not None and failure.diagnosis in (FRAGMENTED, HELD_ELSEWHERE)


def _about_the_death(diagnosis: Diagnosis) -> str:
    if any(finding.fatal for finding in diagnosis.findings):
        return ""
    instead = "" if _was_unused(diagnosis) else " What ran out went to a peak or to start-up."
    if diagnosis.findings:
        return f"The growth below does not account for the death.{instead}"
    if diagnosis.verdict == TOO_SHORT and instead:
        return "No leak was seen, but the job died too soon to tell these apart."
    return f"No leak was seen.{instead}"


def _caveat(diagnosis: Diagnosis) -> str:
    rounds = diagnosis.rounds
    if diagnosis.verdict == LEAK:
        return _leaking_tests(diagnosis)
    if diagnosis.verdict == NO_LEAK and diagnosis.smallest_left:
        return (
            "No test leaves more and more behind. Imports, the session's fixtures and what is made once do not count. "
            f"A leak of {units.size(diagnosis.smallest_left)} in all would have shown."
        )
    if diagnosis.verdict == NO_LEAK and diagnosis.smallest_leak is not None:
        rates = diagnosis.smallest_rates or ((rounds.per, diagnosis.smallest_leak),)
        unit = work.choose_unit(rates, rounds)
        least = units.rate(dict(rates)[unit], unit, "heap").lstrip("+")
        nothing = "Nothing grows without a bound." if diagnosis.filling else "Nothing keeps growing after warm-up."
        return f"{nothing} A leak of {least} or more would have shown."
    if diagnosis.verdict != TOO_SHORT:
        return ""
    if not any(level.amount for level in diagnosis.peaks):
        return "Nothing was recorded: the job has not begun, ended at once, or could not be traced."
    return " ".join(filter(None, (diagnosis.reason, "" if diagnosis.ending.died else _run_longer(diagnosis))))


def _leaking_tests(diagnosis: Diagnosis) -> str:
    """A log may be all that is kept of a run, and a summary has room for few findings."""
    names = list(dict.fromkeys(one.phase or one.tests.largest[0][0] for one in diagnosis.findings if one.tests))
    if len(diagnosis.findings) < _MANY_FINDINGS or not names:
        return ""
    rest = f" and {len(names) - _MOST_TESTS:,} more" if len(names) > _MOST_TESTS else ""
    return f"Left by {', '.join(map(test_name, names[:_MOST_TESTS]))}{rest}."


def _run_longer(diagnosis: Diagnosis) -> str:
    more = diagnosis.more_work
    unit = work.choose_unit(more, diagnosis.rounds) if more else None
    if unit and unit not in (work.SECOND, "epoch"):
        return f"Run it for about {units.plural(units.roughly(dict(more)[unit]), f'more {unit}')}."
    if diagnosis.more_epochs:
        return f"Run it for {units.plural(diagnosis.more_epochs, 'more epoch')}."
    return f"Run it for about {units.duration(diagnosis.more_seconds)} more." if diagnosis.more_seconds else ""


def _growing_row(growing: GrowingSite, ending: Ending, folder: str) -> Row:
    """Beneath a death for want of something, the post-mortem has the sites that matter."""
    label = f"{units.resource_name(growing.resource, growing.device)} {units.signed(growing.total, growing.resource)}"
    row = site_row(label, growing.site, folder, minor=ending.ran_out or not _grew_much(growing), via=growing.via)
    others = f" and {units.plural(growing.tests - 1, 'more test')}" if growing.tests > 1 else ""
    return replace(row, text=f"{row.text}, left by {test_name(growing.test)}{others}") if growing.test else row


def _grew_much(growing: GrowingSite) -> bool:
    resource = resource_of(growing.resource)
    return growing.total >= (_MANY_MORE if resource.counted else resource.least_growth)


def _level_rows(diagnosis: Diagnosis) -> Iterable[Row]:
    """The host on one line, then pinned memory and each device on their own."""
    # Beside a post-mortem of what it held at the end, the usual levels would read as a second answer.
    levels = [] if diagnosis.ending.died and diagnosis.ending.cause != "error" else diagnosis.steady
    leaking = {(finding.resource, finding.device) for finding in diagnosis.findings}
    steady = {(level.resource, level.device): level for level in levels}
    told = _told_peaks(diagnosis)
    peaks = {(peak.resource, peak.device): peak for peak in diagnosis.peaks}
    words_of = {key: "" if peak in told else _peak(peak) for key, peak in peaks.items()}

    held: dict[str, list[str]] = {}
    for level in (level for level in levels if level.resource not in (*_OWN_LINE, "mmap") and _is_news(level)):
        held.setdefault(_state(level, diagnosis), []).append(_held(level, peaks.get(("resident", None))))
    heap_peak = words_of.get(("heap", None))
    words = [words_of.get(("resident", None), heap_peak and f"heap {heap_peak}")]
    words += [f"{state}: {', '.join(amounts)}" for state, amounts in held.items()]
    if any(words):
        yield Row("host", "; ".join(filter(None, words)))
    for key in sorted({*steady, *peaks}, key=lambda key: (key[0] != "pinned", key[1] or "")):
        if key[0] in _OWN_LINE:
            state = "leaks" if key in leaking else ""
            if key in steady:
                state = f"{_state(steady[key], diagnosis)}: {units.size(steady[key].amount)}"
            label = key[1] if key[0] == "device" and key[1] else key[0]
            beside = _beside(peaks[key]) if words_of.get(key) and key not in leaking else ""
            if text := "; ".join(filter(None, (words_of.get(key), state, beside))):
                yield Row(label, text)


def _beside(peak: Peak) -> str:
    amount = sum(one.bytes for one in peak.beside_pool)
    return f"{units.size(amount)} more beside the pool" if amount >= resource_of(peak.resource).least_growth else ""


def _told_peaks(diagnosis: Diagnosis) -> list[Peak]:
    """Devices of one kind do alike, so the one that ended the job, or else the highest, stands for them."""
    told: dict[str, Peak] = {}
    for peak in sorted(diagnosis.peaks, key=lambda peak: (not peak.is_fatal, -peak.amount)):
        if peak.stands_out:
            told.setdefault(peak.resource, peak)
    return list(told.values())


def _held(level: Level, resident: Peak | None) -> str:
    words = units.named_amount(level.amount, level.resource)
    is_beyond = level.resource == "heap" and resident is not None and level.amount > _UNWRITTEN * resident.amount
    return f"{words} asked for, not all written" if is_beyond else words


def _is_news(level: Level) -> bool:
    resource = resource_of(level.resource)
    return level.amount >= (_MANY if resource.counted else resource.least_growth)


def _state(level: Level, diagnosis: Diagnosis) -> str:
    """Nothing is called steady that a run was too short to judge, or that the same report shows to have grown."""
    sites = filter(_grew_much, diagnosis.growing)
    grew = any((one.resource, one.device) == (level.resource, level.device) for one in sites)
    grew |= level.device is not None and any(finding.device == level.device for finding in diagnosis.findings)
    return "held" if grew or diagnosis.verdict == TOO_SHORT else "steady"


def _peak(peak: Peak) -> str:
    return f"peak {units.size(peak.amount)}" if peak.amount else ""


def _notices(diagnosis: Diagnosis, folder: str) -> Iterable[str]:
    ending = diagnosis.ending
    if ending.cause == "unknown":
        yield ending.message
    if ending.cause == "running" and ending.usage and ending.usage[0].share >= NEARLY_FULL:
        yield f"The job is near a limit: {usage_words(ending.usage[0])}."
    if ending.cause == "killed" and ending.usage and ending.usage[0].share >= NEARLY_FULL:
        # Schedulers and earlyoom send signals of their own when memory is short, and some kernels count no kills.
        yield f"It was near a limit when it ended, which may be why: {usage_words(ending.usage[0])}."
    for one in diagnosis.filling:
        rate = work.Rate.of(one, diagnosis.rounds)
        name = one.holder.path if one.holder else f"The buffer from {place(one.site, folder)}"
        yield f"{name} is still filling, {rate.words(one.growth, one.resource)}, and will fit. {bound_words(one, rate)}"
    yield from (_notice(notice, folder) for notice in diagnosis.notices if not notice.minor)


def _notice(notice: Notice, folder: str) -> str:
    if not notice.file:
        return notice.message
    return f"{notice.message} ({short_path(notice.file, folder)}{f':{notice.line}' if notice.line else ''})"
