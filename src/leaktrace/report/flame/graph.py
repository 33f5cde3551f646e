"""A flame graph of a trace, which shows in a notebook and saves in the format that a suffix names."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from leaktrace.analysis.run import Run
from leaktrace.analysis.weights import Weights
from leaktrace.errors import LeaktraceError
from leaktrace.report.files import write_file
from leaktrace.report.flame.folded import folded
from leaktrace.report.flame.payload import Layer, payload
from leaktrace.report.flame.pprof import pprof
from leaktrace.report.flame.profile import Profile
from leaktrace.report.flame.speedscope import speedscope
from leaktrace.report.flame.svg import svg
from leaktrace.report.flame.tree import Tree
from leaktrace.report.flame.weights import VIEWS
from leaktrace.report.html.render import framed, render
from leaktrace.report.words import units
from leaktrace.report.words.text import visible

PAGE_SUFFIXES = (".html", ".htm")
FORMATS: dict[str, Callable[[Profile], str | bytes]] = {
    ".svg": svg,
    ".folded": folded,
    ".txt": folded,
    ".json": speedscope,
    ".speedscope": speedscope,
    ".pprof": pprof,
    ".pb.gz": pprof,
}


def suffix_of(path: str | os.PathLike[str]) -> str:
    name = Path(path).name.lower()
    for suffix in (*PAGE_SUFFIXES, *FORMATS):
        if name.endswith(suffix):
            return suffix
    raise LeaktraceError(f"cannot tell a format from the name {path}; end it in .html, .svg, .folded, .json or .pb.gz")


def all_layers(weights: Weights) -> list[Layer]:
    """Every view and resource that has something to draw, the most telling first."""
    choices = [(view, *key) for view in VIEWS for key in weights.resources_by_device(view)]
    layers = [Layer(*choice, weights.rows(*choice)) for choice in choices]
    return [layer for layer in layers if len(layer.rows)]


class FlameGraph:
    """Shows in a notebook as a cell's value. `save` writes it to a file, and `total` is the width of its root."""

    def __init__(
        self,
        run: Run,
        view: str | None = None,
        resource: str | None = None,
        process: int | None = None,
        rank: int | None = None,
        all_frames: bool = False,
    ) -> None:
        if view is not None and view not in VIEWS:
            raise LeaktraceError(f"there is no view {view!r}; choose one of {', '.join(VIEWS)}")
        self._run, self._all_frames, self._weights = run, all_frames, Weights(run)
        self._processes = _chosen_processes(run.recording.processes, process, rank)
        self._whose = "".join(f" in {name} {n}" for name, n in (("process", process), ("rank", rank)) if n is not None)
        self._layer = self._first_layer(view, resource)

    @property
    def total(self) -> int:
        """In bytes, or a count for descriptors, threads and processes."""
        return int(self._layer.rows.amount.sum())

    def save(self, path: str | os.PathLike[str]) -> None:
        """The suffix picks the format: `.html`, `.svg`, `.folded`, `.json` (speedscope) or `.pb.gz` (pprof)."""
        suffix = suffix_of(path)
        write_file(path, self._page() if suffix in PAGE_SUFFIXES else FORMATS[suffix](self._profile()))

    def __repr__(self) -> str:
        return f"<flame graph: {self._title()}>"

    def _repr_html_(self) -> str:
        return framed(self._page(), height=560)

    def _title(self) -> str:
        amount = units.named_amount(self.total, self._layer.resource, self._layer.device)
        return visible(f"{VIEWS[self._layer.view]}{self._whose}: {amount}")

    def _first_layer(self, view: str | None, name: str | None) -> Layer:
        """The most telling layer that fits what was asked for."""
        of_several = name == "device" and len(self._weights.devices()) > 1
        for candidate in [view] if view else ["leaks", "peak", "end"]:
            for resource, device in self._weights.resources_by_device(candidate):
                if name in (None, resource, device) and not (of_several and device):
                    rows = self._chosen(self._weights.rows(candidate, resource, device))
                    if len(rows):
                        return Layer(candidate, resource, device, rows)
        raise LeaktraceError(self._why_empty(view, name))

    def _why_empty(self, view: str | None, name: str | None) -> str:
        known = [*dict.fromkeys(self._weights.resources("end") + self._weights.resources("leaks"))]
        known += self._weights.devices()
        if not known:
            return "nothing to draw: the trace holds no allocation"
        if name is not None and name not in known:
            return f"nothing to draw: the trace has no resource {name!r}; it has {', '.join(known)}"
        if view == "leaks" and not self._run.diagnosis.findings:
            return f"no leaks to draw: the verdict is {self._run.diagnosis.verdict!r}; try the view peak or end"
        where = f"the view {view}" if view else "any view"
        return f"nothing to draw: there is no {name or 'block'}{self._whose} in {where}"

    def _chosen(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows if self._processes is None else rows[rows.process.isin(self._processes)]

    def _profile(self) -> Profile:
        tree = Tree(self._run.recording, self._all_frames)
        by_stack = self._layer.rows.groupby("stack").amount.sum()
        by_leaf = by_stack.groupby(pd.Series(tree.leaves(by_stack.index), by_stack.index)).sum()
        samples = [(tree.path(node), amount) for node, amount in zip(by_leaf.index, by_leaf.tolist())]
        return Profile(self._title(), self._layer.resource, self._run.folder, samples)

    def _page(self) -> str:
        """Opens at the chosen layer, and offers the others."""
        first = self._layer
        others = [
            Layer(layer.view, layer.resource, layer.device, self._chosen(layer.rows))
            for layer in all_layers(self._weights)
            if (layer.view, layer.resource, layer.device) != (first.view, first.resource, first.device)
        ]
        data = payload(self._run, [first, *(layer for layer in others if len(layer.rows))], self._all_frames)
        return render("flame.html", title=f"leaktrace: flame graph{self._whose}", flame=data)


def _chosen_processes(processes: pd.DataFrame, process: int | None, rank: int | None) -> pd.Series | None:
    if process is None and rank is None:
        return None
    if process is not None and process not in range(len(processes)):
        raise LeaktraceError(f"there is no process {process!r}: they are numbered from 0 to {len(processes) - 1}")
    ranks = sorted(set(processes["rank"].dropna()))
    if rank is not None and rank not in ranks:
        known = f"its ranks are {', '.join(map(str, ranks))}" if ranks else "the job has no ranks"
        raise LeaktraceError(f"there is no rank {rank!r}: {known}")
    chosen = processes if rank is None else processes[processes["rank"].eq(rank).fillna(False)]
    return chosen.process if process is None else chosen.process[chosen.process == process]
