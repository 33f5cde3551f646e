"""The charts and the flame graph that they steer: as a part of the page, and by themselves in a notebook."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from leaktrace.analysis.run import Run
from leaktrace.analysis.weights import Weights
from leaktrace.report.files import write_file
from leaktrace.report.flame.graph import all_layers
from leaktrace.report.flame.payload import MOST_BYTES, Layer, payload
from leaktrace.report.html.charts import Charts
from leaktrace.report.html.render import framed, render
from leaktrace.report.words import units


class Explorer:
    """Shows in a notebook as a cell's value. `save` writes it to a file."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def save(self, path: str | os.PathLike[str]) -> None:
        """One HTML file that needs no network."""
        write_file(path, self._page())

    def __repr__(self) -> str:
        return f"<charts of {units.duration(self._run.recording.duration)}>"

    def _repr_html_(self) -> str:
        return framed(self._page(), height=820)

    def _page(self) -> str:
        return render_with_charts("charts.html", self._run, Charts(self._run), title="leaktrace: charts")


def render_with_charts(template: str, run: Run, charts: Charts, **values: Any) -> str:
    """The flame graph gets the room that all else leaves."""
    panels = charts.panels()
    values |= {"panels": panels, "more_panels": charts.more_panels, "phases": charts.phases, "timeline": charts.data()}
    fill = partial(render, template, **values)
    layers, rest = _opening_first(run, all_layers(Weights(run))), fill(flame=None)
    if not layers:
        return rest
    return fill(flame=payload(run, layers, room=MOST_BYTES - len(rest.encode()), past=charts.past))


def _opening_first(run: Run, layers: list[Layer]) -> list[Layer]:
    """The graph opens at the leaks, unless the job ran out of something and no leak was why."""
    diagnosis = run.diagnosis
    if not diagnosis.ending.ran_out or any(finding.fatal for finding in diagnosis.findings):
        return layers
    return sorted(layers, key=lambda layer: layer.view != "peak")
