"""The data behind the page's charts. All but those of floors have a value at each of the same moments."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaktrace.analysis.history import History
from leaktrace.analysis.moments import Mark, extreme_moments, find_marks, progress_at
from leaktrace.analysis.peaks.uses import Uses
from leaktrace.analysis.results import Finding, Notice, Peak, RoundsSummary
from leaktrace.analysis.run import Run
from leaktrace.analysis.weights import Weights
from leaktrace.report.calendar import Calendar, phase_name
from leaktrace.report.flame.payload import Changes, Past, flame_groups
from leaktrace.report.html.stacked import BANDS, stacked_charts
from leaktrace.report.series import RESIDENT, Panel, concerns, timeline_panels
from leaktrace.report.words import units
from leaktrace.report.words.post_mortem import cause_words
from leaktrace.report.words.text import shorten, visible
from leaktrace.trace.resources import TRACED_RESOURCES, resource_of

MOST_PANELS, MOST_WARNINGS = 24, 20
MOST_MOMENTS, FEWEST_MOMENTS = 2000, 300
MOST_VALUES = 80_000  # in all lines together, at about 6 bytes each
MOST_SPANS, MOST_EPOCHS = 3000, 3000
# A trace with more changes than this has its stacks summed at only some of the moments.
MOST_CHANGES, SOME_MOMENTS = 200_000, 200
PHASE_COLOURS = 3

_WHOLE_JOB = ("live", "whole job")  # the names of a line that needs none
LISTED_PEAKS = (RESIDENT, "pinned", "device")  # the others are marked only on their own charts


@dataclass(frozen=True)
class Caption:
    """The words above a panel."""

    chart: int
    title: str
    worrying: bool
    peak: str
    lines: list[str]
    limit: str | None
    limit_drawn: bool


class Charts:
    """Gathers the charts of one page. A method that adds one returns its number, by which the markup names it."""

    def __init__(self, run: Run, processes: np.ndarray | None = None) -> None:
        """`processes` has a row of levels for each small chart that will be asked for."""
        self._run, self._charts = run, list[dict[str, Any]]()
        self._calendar = Calendar.of(run, MOST_SPANS)
        panels = timeline_panels(run)
        self._panels, self.more_panels = panels[:MOST_PANELS], max(0, len(panels) - MOST_PANELS)
        shown = {(panel.resource, panel.device) for panel in self._panels}
        self._histories = [
            History(run.recording, *key) for key in Weights(run).resources_by_device("end") if key in shown
        ]
        self._processes = np.zeros((0, len(run.recording.snapshots))) if processes is None else processes
        self._marks = _with_few_warnings(find_marks(run)) if panels else []

        # A place is a snapshot's number, or beyond those a reading of a running job's totals.
        lines = [line for panel in self._panels for line in panel.lines.values()]
        self._all_times = max(lines, key=len).index.to_numpy() if lines else np.zeros(0)
        self._snapshots = min(len(self._all_times), len(run.recording.snapshots))
        self._places = self._choose_places(lines) if lines else np.zeros(0, int)
        self._shown_snapshots = np.minimum(self._places, self._snapshots - 1)
        self.past = self._find_past() if self._histories else None

    @property
    def phases(self) -> list[tuple[str, int]]:
        """The name and colour of each shaded phase, unless they are too many for a key."""
        names = list(self._calendar.phases)
        return [(name, n % PHASE_COLOURS) for n, name in enumerate(names)] if len(names) <= 2 * PHASE_COLOURS else []

    def panels(self) -> list[Caption]:
        worrying = concerns(self._run)
        return [self._panel(panel, (panel.resource, panel.device) in worrying) for panel in self._panels]

    def floors(self, finding: Finding, rounds: RoundsSummary) -> int:
        return self._add(
            "floors",
            finding.resource,
            finding.device,
            starts=_seconds(rounds.starts),
            ends=_seconds(rounds.ends),
            floors=[round(floor) for floor in finding.floors],
            first=finding.first_round,
        )

    def process(self, row: int) -> int | None:
        """All have one scale."""
        if not len(self._places):
            return None
        line = {"name": "", "colour": 0, "values": _steps(self._processes[row, self._shown_snapshots])}
        return self._add("process", RESIDENT, None, lines=[line], top=int(self._processes.max()))

    def mark_of(self, about: Peak | None) -> int | None:
        """The number of a peak's mark, or else of the death's."""
        return next((number for number, mark in enumerate(self._marks) if mark.about is about), None)

    def data(self) -> dict[str, Any]:
        times = self._all_times[self._places]
        epochs, steps, phases = progress_at(self._run.schedule, times) if len(times) else (times,) * 3
        codes, names = pd.factorize(phases)
        every = max(1, math.ceil(len(self._calendar.epochs) / MOST_EPOCHS))
        starts = {number: start for number, start in self._calendar.epochs.items() if number % every == 0}
        changes, uses = self.past.changes if self.past else [], Uses(self._run.recording)
        return {
            "end": self._calendar.end,
            "times": _seconds(times),
            "epochs": _steps(epochs),
            "steps": _steps(steps),
            "phases": codes.tolist(),
            "phaseNames": ["" if name == "other" else phase_name(name) for name in names],
            "epochStarts": list(zip(map(int, starts), _seconds(list(starts.values())))),
            "shades": [_seconds(spans) for spans in self._calendar.phases.values()],
            "marks": [self._mark(mark) for mark in self._marks],
            "charts": self._charts,
            "stacked": [
                {**chart, "lines": [{**line, "values": _steps(line["values"])} for line in chart["lines"]]}
                for history, own in zip(self._histories, changes)
                for chart in stacked_charts(self._run, history, self._shown_snapshots, own.rows, uses)
            ],
        }

    def _choose_places(self, lines: list[pd.Series]) -> np.ndarray:
        marked = [self._place_of(mark) for mark in self._marks]
        peaks = np.minimum(self._processes.argmax(axis=1), self._snapshots - 1).tolist()
        rows = len(lines) + len(self._processes) + BANDS * len(self._histories)
        most = min(max(MOST_VALUES // rows, FEWEST_MOMENTS), MOST_MOMENTS)
        return extreme_moments(np.array([self._aligned(line) for line in lines]), [*marked, *peaks], most)

    def _aligned(self, line: pd.Series) -> np.ndarray:
        """Its value at every place. Two snapshots may have one time, so only the later readings are found by theirs."""
        later = np.searchsorted(line.index, self._all_times[self._snapshots :], side="right") - 1
        return np.asarray(line.to_numpy()[np.append(np.arange(self._snapshots), later)])

    def _place_of(self, mark: Mark) -> int:
        return min(mark.snapshot, self._snapshots - 1)

    def _moment_of(self, mark: Mark) -> int:
        return int(np.searchsorted(self._places, self._place_of(mark)))

    def _find_past(self) -> Past:
        moments = np.flatnonzero(self._places < self._snapshots)
        marked = np.array([self._moment_of(mark) for mark in self._marks], int)
        if len(self._run.recording.changes) > MOST_CHANGES:
            moments = np.union1d(np.linspace(0, moments[-1], SOME_MOMENTS).astype(int), marked)
        group_of = flame_groups(self._run)[1]
        changes = [
            Changes(one.resource, one.device, one.changes(self._places[moments], group_of)) for one in self._histories
        ]
        return Past(changes, moments, marked)

    def _panel(self, panel: Panel, worrying: bool) -> Caption:
        key = panel.resource, panel.device
        named = [] if len(panel.lines) == 1 and next(iter(panel.lines)) in _WHOLE_JOB else list(panel.lines)
        lines = [
            {"name": name if named else "", "values": _steps(self._aligned(line)[self._places])}
            for name, line in panel.lines.items()
        ]
        limit = f"{panel.limit.name} {units.amount(panel.limit.value, panel.resource)}" if panel.limit else None
        drawn = panel.limit.value if panel.limit and panel.limit_is_near else None
        whole = next((index for index, name in enumerate(panel.lines) if name in _WHOLE_JOB), 0)
        chart = self._add("lines", *key, title=panel.title, lines=lines, limit=drawn, whole=whole)
        return Caption(chart, panel.title, worrying, self._peak_words(panel), named, limit, panel.limit_is_near)

    def _peak_words(self, panel: Panel) -> str:
        """A peak that is not the whole job's says whose it is."""
        key = panel.resource, panel.device
        peaks = [peak.amount for peak in self._run.diagnosis.peaks if (peak.resource, peak.device) == key]
        (name, line), *others = panel.lines.items()
        if not name.startswith("process"):
            return units.amount(max([line.max(), *peaks]), panel.resource)
        whole = [f"{units.amount(other.max(), panel.resource)} in the whole job" for _, other in others]
        return ", ".join([f"{units.amount(line.max(), panel.resource)} in {name}", *whole])

    def _add(self, kind: str, resource: str, device: str | None, **fields: Any) -> int:
        in_flame = self._flame_resource(resource, device)
        self._charts.append({"kind": kind, "nouns": units.nouns(resource), "subject": in_flame, **fields})
        return len(self._charts) - 1

    def _flame_resource(self, resource: str, device: str | None) -> str:
        """The flame graph's resource for a choice on this one's chart. The kernel's figures have no stacks."""
        if resource not in TRACED_RESOURCES:
            on_host = [name for name, _ in concerns(self._run) if resource_of(name).host_level]
            resource = "device" if device else next(iter(on_host), "heap")
        return visible(units.menu_name(resource, device))

    def _mark(self, mark: Mark) -> dict[str, Any]:
        """`chart` is the title of the one chart that has the mark, if not all do."""
        about, ending = mark.about, self._run.diagnosis.ending
        data = {"kind": mark.kind, "time": round(mark.time, 3), "moment": self._moment_of(mark), "listed": True}
        if isinstance(about, Peak):
            name = visible(units.resource_name(about.resource, about.device))
            resource = about.sites[0].resource if about.sites and about.resource == RESIDENT else about.resource
            words = f"{name} peak {units.amount(about.amount, about.resource)}"
            listed = about.resource in LISTED_PEAKS
            return {
                **data,
                "words": words,
                "chart": name,
                "amount": about.amount,
                "subject": self._flame_resource(resource, about.device),
                "listed": listed,
            }
        if isinstance(about, Notice):
            return {**data, "words": visible(about.kind), "detail": shorten(visible(about.message), 300)}
        held = ending.largest[0] if ending.largest else None
        in_flame = self._flame_resource(held.resource, held.device) if held else None
        words = "failed" if ending.cause in ("error", "unknown") else f"died: {cause_words(ending)}"
        return {**data, "words": words, "subject": in_flame}


def _with_few_warnings(marks: list[Mark]) -> list[Mark]:
    late = [mark for mark in marks if isinstance(mark.about, Notice)][MOST_WARNINGS:]
    return [mark for mark in marks if mark not in late]


def _seconds(times: Any) -> list[Any]:
    return list(np.round(np.asarray(times, float), 3).tolist())


def _steps(values: np.ndarray) -> list[int]:
    """Whole numbers as their differences, which are mostly short."""
    return list(np.diff(np.rint(values).astype(np.int64), prepend=0).tolist())
