"""Thins out a trace's older facts, and forgets the processes of which nothing else is left.

Facts come in *series*, such as the passes over one loader or the counts of one process. Of each series, what stays is
what was in force at the moments that are kept. The agent leaves out passes and epochs too, so each has its number.
"""

from __future__ import annotations

import signal
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from leaktrace.trace.file.contents import Contents
from leaktrace.trace.file.parsing import PROCESS_KEYS, RawFact
from leaktrace.trace.resources import MOST_MISSED_PEAKS

# Facts of one kind that differ in one of these keys say different things.
_SUBJECTS = ("process", "of", "limit", "source", "purpose", "stack", "role", "path", "name", "message", "device")
_OF_THE_JOB = ("label", "framework", "notice")  # they stay true when the process that told of them has gone
_TROUBLES = ("failure", "out_of_memory", "gap")
_MOST_IN_TROUBLE = 100
_FIRSTS = 2  # of a series: they tell when its work began

_Occurrence = list[RawFact]  # one fact, or those from the start of a pass, stage, phase or gap to its end


def thin_facts(file: Contents, moments: list[float], holding: set[int], most: int) -> dict[int, int]:
    """Facts after the last of `moments` all stay, and about `most` others. So do the processes that are `holding` rows.

    Returns the nearest remaining ancestor of each process that is forgotten.
    """
    until = moments[-1]
    recent = (number for number, one in file.processes.items() if (end := one.get("end")) is None or end > until)
    wanted = _with_ancestors(file, {0, *holding, *recent, *_in_trouble(file)})
    facts = (fact for own in file.facts.values() for fact in own if _is_kept(fact, wanted))
    all_series = list(_series(facts))
    while True:
        kept = [fact for own in all_series for one in _in_force(own, moments) for fact in one]
        if len(moments) == 1 or sum(fact["time"] <= until for fact in kept) <= most:
            break
        moments = moments[::-2][::-1]
    # These are events, of which a later one does not replace an earlier.
    events = [*file.facts.get("oom_kill", ())[:_MOST_IN_TROUBLE], *largest_missed(file)]
    kept = list({id(fact): fact for fact in (*kept, *events) if _is_kept(fact, wanted)}.values())
    file.facts = defaultdict(list)
    for fact in sorted(kept, key=lambda fact: fact["time"]):
        if not _is_of(fact, wanted):
            del fact["process"]
        file.facts[fact["kind"]].append(fact)
    mentioned = {fact[key] for fact in kept for key in PROCESS_KEYS if fact.get(key) is not None}
    return _forget_all_but(file, _with_ancestors(file, wanted | mentioned))


def largest_missed(file: Contents) -> list[RawFact]:
    """The peaks that the analysis looks for between two readings."""
    return sorted(file.facts.get("missed_peak", ()), key=lambda fact: -fact["above"])[:MOST_MISSED_PEAKS]


def _is_kept(fact: RawFact, processes: set[int]) -> bool:
    return fact["kind"] in _OF_THE_JOB or _is_of(fact, processes)


def _in_trouble(file: Contents) -> Iterator[int]:
    """The first few processes that each kind of notice tells of."""
    processes = file.processes.items()
    troubles = [
        [number for number, process in processes if process.get("exit") == -signal.SIGKILL],
        [number for number, process in processes if not process.get("traced", True)],
        *([fact["process"] for fact in file.facts.get(kind, ()) if "process" in fact] for kind in _TROUBLES),
    ]
    return (number for own in troubles for number in list(dict.fromkeys(own))[:_MOST_IN_TROUBLE])


def _is_of(fact: RawFact, processes: set[int]) -> bool:
    return fact.get("process") is None or fact["process"] in processes


def _in_force(series: list[_Occurrence], moments: list[float]) -> list[_Occurrence]:
    starts = [one[0]["time"] for one in series]
    latest = {bisect_right(starts, moment) - 1 for moment in moments} if len(series) > _FIRSTS else set()
    return [one for at, one in enumerate(series) if at < _FIRSTS or at in latest or one[-1]["time"] > moments[-1]]


def _series(facts: Iterable[RawFact]) -> Iterator[list[_Occurrence]]:
    found: dict[Hashable, list[_Occurrence]] = defaultdict(list)
    under_way: dict[Hashable, list[_Occurrence]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: fact["time"]):
        series, span, begins, ends = _place(fact)
        if begins or not under_way[span]:
            found[series].append([fact])
            if begins and not ends:
                under_way[span].append(found[series][-1])
        else:
            under_way[span][-1].append(fact)
            if ends:
                under_way[span].pop()
    return iter(found.values())


def _place(fact: RawFact) -> tuple[Hashable, Hashable, bool, bool]:
    """A fact's series, what it shares with the others of its occurrence, and whether it begins and ends that."""
    kind, process = fact["kind"], fact.get("process")
    family, _, edge = kind.partition("_")
    if kind in ("pass_start", "pass_trains", "pass_end", "stage_start", "stage_end"):
        series = family, process, fact["label"]
        return series, (series, fact["pass" if family == "pass" else "number"]), edge == "start", edge == "end"
    if kind in ("phase_start", "phase_end"):
        return (family, process, fact["phase"]), (family, process, fact["phase"]), edge == "start", edge == "end"
    if kind == "gap":
        return (kind, process), (kind, process), bool(fact.get("open")), not fact.get("open")
    subjects = ("label",) if kind == "label" else _SUBJECTS[kind in _OF_THE_JOB :]
    return (kind, *(str(fact[key]) for key in subjects if key in fact)), None, True, True


def _with_ancestors(file: Contents, numbers: set[int]) -> set[int]:
    found: set[int] = set()
    for start in numbers:
        number: int | None = start
        while number is not None and number not in found:
            found.add(number)
            number = file.processes.get(number, {}).get("parent")
    return found


def _forget_all_but(file: Contents, kept: set[int]) -> dict[int, int]:
    heirs: dict[int, int] = {}
    for number in sorted(file.processes.keys() - kept):  # a parent's number is below its children's
        parent = file.processes.pop(number).get("parent") or 0
        heirs[number] = heirs.get(parent, parent)
    file.thinned.processes += len(heirs)
    file.mentioned_processes &= kept
    return heirs
