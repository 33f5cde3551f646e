"""Draws timelines with matplotlib, for `trace.plot()`."""

from __future__ import annotations

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from leaktrace.analysis.run import Run
from leaktrace.errors import LeaktraceError
from leaktrace.report.calendar import Calendar
from leaktrace.report.series import Panel, concerns, thinned, timeline_panels
from leaktrace.report.words import units

# Those of the page's light theme.
COLOURS = {
    "line": "#2166c0",
    "second": "#7b8594",
    "bad": "#c4261d",
    "rule": "#dde1e7",
    "quiet": "#5c6674",
}
PHASE_COLOURS = ("#f0a830", "#39a99b", "#a070d8")
PHASE_OPACITY = 0.22
MOST_SPANS, MOST_EPOCH_LINES, BINS = 300, 60, 300


def plot(run: Run, resource: str | None = None, ax: Axes | None = None) -> Any:
    """An array of axes, one for each resource; or one axes, given `resource` or `ax`."""
    from matplotlib import pyplot

    panels = _choose(timeline_panels(run), resource)
    calendar, worrying = Calendar.of(run, MOST_SPANS), concerns(run)
    if ax is None:
        size = (9, 0.9 + 1.7 * len(panels))
        axes = pyplot.subplots(len(panels), squeeze=False, sharex=True, figsize=size, constrained_layout=True)[1][:, 0]
    else:
        axes = np.array([ax], dtype=object)
    for index, (one, panel) in enumerate(zip(axes, panels)):
        _draw_panel(one, panel, calendar, (panel.resource, panel.device) in worrying, label_epochs=index == 0)
        one.set_ylabel(_literal(panel.title))
        _legend(one, calendar if index == 0 else None)
    axes[-1].set_xlabel(calendar.unit)
    return axes[0] if ax is not None or (resource is not None and len(axes) == 1) else axes


def _draw_panel(ax: Axes, panel: Panel, calendar: Calendar, worrying: bool, label_epochs: bool) -> None:
    """Lines hold plain bytes or counts, and only the ticks are in larger units."""
    for (name, line), colour in zip(panel.lines.items(), ("bad" if worrying else "line", "second")):
        line = thinned(line, BINS)
        style: dict[str, Any] = {"color": COLOURS[colour], "linewidth": 1.0 if colour == "second" else 1.5}
        style["zorder"] = 2 if colour == "second" else 3
        ax.step(line.index / calendar.seconds, line.to_numpy(), where="post", label=name, **style)
    top = panel.peak
    if panel.limit and panel.limit_is_near:
        top = max(top, panel.limit.value)
        ax.axhline(panel.limit.value, color=COLOURS["bad"], linestyle="--", linewidth=1, label=panel.limit.name)
    ax.set_xlim(0, calendar.end / calendar.seconds)
    ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    _style_amounts(ax, panel.resource, top)
    _draw_calendar(ax, calendar, label_epochs)


def _style_amounts(ax: Axes, resource: str, top: float) -> None:
    power = 0 if units.is_counted(resource) else min(int(math.log(max(top, 1) / 2, 1024)), len(units.BYTE_UNITS) - 1)
    suffix = "" if units.is_counted(resource) else f" {units.BYTE_UNITS[power]}"
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10], integer=True).tick_values(0, max(top / 1024**power, 1))
    ax.set_yticks(np.array(ticks) * 1024.0**power)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value / 1024**power:,g}{suffix}" if value else "0"))
    ax.set_ylim(0, max(top, 1) * 1.08)
    ax.grid(axis="y", color=COLOURS["rule"], linewidth=0.6)
    ax.set_axisbelow(True)
    ax.tick_params(colors=COLOURS["quiet"], labelsize=9, length=0)
    for side, spine in ax.spines.items():
        spine.set(visible=side == "bottom", color=COLOURS["second"])


def _draw_calendar(ax: Axes, calendar: Calendar, label_epochs: bool) -> None:
    full_height = ax.get_xaxis_transform()
    for colour, spans in zip(cycle(PHASE_COLOURS), calendar.phases.values()):
        times, heights = np.repeat(spans, 2) / calendar.seconds, np.tile([0, 1, 1, 0], len(spans))
        ax.fill(times, heights, transform=full_height, facecolor=colour, alpha=PHASE_OPACITY, zorder=0)
    if not calendar.epochs:
        return
    round_numbers = MaxNLocator(8, steps=[1, 2, 5, 10], integer=True).tick_values(0, max(1, *calendar.epochs))
    starts = {number: start / calendar.seconds for number, start in calendar.epochs.items()}
    named = {number: start for number, start in starts.items() if number in round_numbers}
    lined = starts if len(starts) <= MOST_EPOCH_LINES else named
    ax.vlines(list(lined.values()), 0, 1, transform=full_height, color=COLOURS["rule"], linewidth=0.6, zorder=0.4)
    if label_epochs:
        for index, (number, start) in enumerate(named.items()):
            words = str(number) if index else f"epoch {number}"
            style: dict[str, Any] = {"color": COLOURS["quiet"], "fontsize": 9, "ha": "center" if index else "right"}
            ax.annotate(words, (start, 1), (0 if index else 3, 3), full_height, "offset points", **style)


def _legend(ax: Axes, calendar: Calendar | None) -> None:
    lines = list(ax.get_lines())
    entries: list[tuple[Any, str]] = [(line, str(line.get_label())) for line in lines] if len(lines) > 1 else []
    if calendar and len(calendar.phases) <= len(PHASE_COLOURS):
        for phase, colour in zip(calendar.phases, PHASE_COLOURS):
            entries.append((Patch(facecolor=colour, alpha=PHASE_OPACITY), f"phase {phase}"))
    if entries:
        handles, labels = zip(*entries)
        ax.legend(handles, list(map(_literal, labels)), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _literal(text: str) -> str:
    """matplotlib reads what lies between dollar signs as a formula."""
    return text.replace("$", r"\$")


def _choose(panels: list[Panel], resource: str | None) -> list[Panel]:
    if not panels:
        raise LeaktraceError("nothing to plot: the trace holds no snapshot with anything in it")
    chosen = [panel for panel in panels if resource is None or resource in (panel.resource, panel.device)]
    if not chosen:
        known = ", ".join(panel.device or panel.resource for panel in panels)
        raise LeaktraceError(f"nothing to plot: the trace has no resource {resource!r}; it has {known}")
    return chosen
