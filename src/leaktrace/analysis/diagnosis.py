"""Puts together all that there is to say about a trace."""

from __future__ import annotations

from dataclasses import replace

from leaktrace.analysis.fatal import with_fatal_first
from leaktrace.analysis.leaks.growth import FEWEST_ROUNDS
from leaktrace.analysis.leaks.overview import growing_sites, steady_levels, until_the_death
from leaktrace.analysis.leaks.reconciliation import reconcile
from leaktrace.analysis.leaks.rounds import cut_rounds
from leaktrace.analysis.leaks.site_floors import SiteFloors
from leaktrace.analysis.leaks.suites import judge_suites
from leaktrace.analysis.leaks.verdict import Judge, Judgement
from leaktrace.analysis.notices import find_notices
from leaktrace.analysis.peaks.explain import Peaks
from leaktrace.analysis.pinning import hidden_pinning
from leaktrace.analysis.postmortem.advice import advise_on_death
from leaktrace.analysis.postmortem.ending import find_ending
from leaktrace.analysis.results import NO_LEAK, ByUnit, Diagnosis, Notice
from leaktrace.analysis.schedule.epochs import Schedule, find_schedule
from leaktrace.analysis.usage.totals import Totals
from leaktrace.trace.recording import Recording

_UNFINISHED = "A process that ran tests was not seen to their end, so what they left is not known."


def diagnose(recording: Recording, schedule: Schedule | None = None) -> Diagnosis:
    """Say what leaks, or that nothing does, or that the run was too short to tell."""
    schedule = schedule or find_schedule(recording)
    totals, ending = Totals(recording), find_ending(recording)
    rounds = cut_rounds(recording, schedule, totals)
    judge = Judge(recording, schedule, totals, rounds)
    judgement = judge.judge()
    filling = () if ending.ran_out else judgement.filling
    if findings := with_fatal_first(judgement.findings, recording, schedule, totals, rounds, ending):
        judgement = Judgement(findings)
    if tested := judge_suites(recording, schedule, findings) if schedule.suites else None:
        findings, filling = tested.findings, ()
        judgement = Judgement(findings, None if findings or tested.is_whole else rounds.as_long_again(_UNFINISHED))
    smallest = judge.smallest_leak() if judgement.verdict == NO_LEAK and not tested else None
    more = None if ending.died or tested else judgement.shortfall  # a job that died cannot run longer
    peaks = Peaks(recording, schedule, ending, findings).explain(totals, rounds)
    to_death = until_the_death(recording, rounds, ending)
    sites = SiteFloors(judge.sites.recording, to_death) if to_death else judge.sites
    return Diagnosis(
        verdict=judgement.verdict,
        findings=findings,
        rounds=rounds.describe(schedule),
        duration=recording.duration,
        processes=len(recording.processes) + sum(job.forgotten_processes for job in recording.jobs),
        smallest_leak=smallest,
        more_seconds=more.seconds if more else None,
        more_epochs=more.epochs if more else None,
        reason=judgement.shortfall.reason if judgement.shortfall else None,
        steady=steady_levels(rounds, judge.totals, findings),
        peaks=peaks,
        growing=tested.growing if tested and not to_death else growing_sites(sites),
        reconciliation=reconcile(sites.recording, sites.rounds, judge.totals, judge.resident),
        ending=replace(ending, advice=advise_on_death(ending, findings, peaks)),
        notices=(*find_notices(recording, ending), *_pinning_notices(recording)),
        lost_records=recording.lost_records,
        smallest_rates=() if smallest is None else _in_recurring_units(rounds.rates(smallest), schedule),
        more_work=more.work if more else (),
        filling=filling,
        tests=sum(len(suite.tests) for suite in schedule.suites.values()),
        smallest_left=tested.smallest if tested else None,
    )


def _in_recurring_units(rates: ByUnit, schedule: Schedule) -> ByUnit:
    """A run of two epochs cannot vouch for what comes once in each."""
    rare = {unit for unit, count in schedule.counts.items() if count.total < FEWEST_ROUNDS}
    return tuple(pair for pair in rates if pair[0] not in rare)


def _pinning_notices(recording: Recording) -> list[Notice]:
    return [Notice("hidden pinning", one.message, one.file, one.line) for one in hidden_pinning(recording)]
