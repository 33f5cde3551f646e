"""The object that `leaktrace.open` returns: a thin front above `analysis` and `report`."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from leaktrace.analysis.schedule.epochs import Schedule, find_schedule
from leaktrace.analysis.usage import tables
from leaktrace.analysis.usage.live import At
from leaktrace.analysis.usage.timeline import timeline
from leaktrace.errors import LeaktraceError
from leaktrace.trace.file.reader import Paths, read

if TYPE_CHECKING:
    from leaktrace.analysis.run import Run
    from leaktrace.report.flame.graph import FlameGraph
    from leaktrace.report.html.explorer import Explorer

_FINDING_NUMBERS = {"line": "Int64", "rank": "Int64", "fatal": "bool"}
_FINDING_NUMBERS |= dict.fromkeys(("growth", "low", "high", "total"), "float64")
_FINDING_OBJECTS = ("forecast", "parts", "via", "rates", "work_left", "holder", "bound")


class Record(dict[str, Any]):
    """An object of the JSON report. Its keys can be read as attributes too."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(key) from None


class Trace:
    """One trace, or several merged. See docs/frames.md."""

    def __init__(self, paths: Paths) -> None:
        self._recording = read(paths)

    @cached_property
    def _schedule(self) -> Schedule:
        return find_schedule(self._recording)

    @cached_property
    def _run(self) -> Run:
        from leaktrace.analysis.run import Run

        return Run(self._recording)

    @property
    def paths(self) -> list[str]:
        """The files that were read."""
        return [job.path for job in self._recording.jobs]

    @cached_property
    def processes(self) -> pd.DataFrame:
        """process, parent, host, pid, role, rank, command, start, end, exit"""
        return tables.processes(self._recording)

    @cached_property
    def timeline(self) -> pd.DataFrame:
        """time, epoch, phase, process, resource, device, level, bytes, count"""
        return timeline(self._recording, self._schedule)

    def live(self, at: At = "end", *, resource: str | None = None, epoch: int | None = None) -> pd.DataFrame:
        """What was live at "end", at "peak", after some seconds, or at the end of an epoch; the largest first.

        process, resource, device, level, file, line, function, stack, bytes, count, via_file, via_line, via_function
        """
        if epoch is not None and at != "end":
            raise LeaktraceError("give either at= or epoch=, not both")
        return tables.live(self._recording, self._schedule, at, resource, epoch)

    def diff(self, start: At, end: At = "end", *, resource: str | None = None) -> pd.DataFrame:
        """The columns of `live`, as changes from one moment to another; the largest rise first."""
        return tables.diff(self._recording, self._schedule, start, end, resource)

    @cached_property
    def stacks(self) -> pd.DataFrame:
        """stack, depth, language, file, line, function, library, source, user"""
        return tables.stacks(self._recording)

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """process, epoch, phase, start, end"""
        return tables.epochs(self._schedule)

    @cached_property
    def descriptors(self) -> pd.DataFrame:
        """Examples of what stacks kept open: time, process, number, kind, target, stack, file, line, function"""
        return tables.descriptors(self._recording)

    @cached_property
    def segments(self) -> pd.DataFrame:
        """Who made the shared memory that stacks held, and the named segments that the job left behind."""
        return tables.segments(self._recording)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """One row for each cause of growth, with the JSON report's keys as columns."""
        from leaktrace.report.json import FINDING_KEYS, finding_records

        rows = finding_records(self._run.diagnosis)
        return pd.DataFrame({key: _finding_column(key, [row[key] for row in rows]) for key in FINDING_KEYS})

    @cached_property
    def holders(self) -> pd.DataFrame:
        """One row for each finding that has a holder: finding, kept_by, kind, path, file, share, capacity"""
        from leaktrace.report.json import finding_records

        held = ((row, one) for row, one in enumerate(finding_records(self._run.diagnosis)) if one["holder"])
        return tables.holders([{"finding": row, "kept_by": one["kept_by"], **one["holder"]} for row, one in held])

    @cached_property
    def peaks(self) -> pd.DataFrame:
        """One row for the peak of each resource, with the JSON report's keys as columns."""
        from leaktrace.report.json import peak_records

        return tables.peaks(peak_records(self._run.diagnosis))

    @property
    def verdict(self) -> str:
        """`leak`, `no leak` or `too short`."""
        return self._run.diagnosis.verdict

    @property
    def ending(self) -> Record:
        """How the job ended, as in the JSON report."""
        from leaktrace.report.json import ending_record

        return _as_records(ending_record(self._run.diagnosis.ending))

    @property
    def notices(self) -> list[Record]:
        """What to know whatever the verdict, as in the JSON report."""
        from leaktrace.report.json import notice_records

        return _as_records(notice_records(self._run.diagnosis))

    def plot(self, resource: str | None = None, *, ax: Any = None) -> Any:
        """Draws each resource over time, or one, and returns matplotlib axes."""
        from leaktrace.report.plot import plot

        return plot(self._run, resource=resource, ax=ax)

    def charts(self) -> Explorer:
        """The page's charts and the flame graph that they steer. They show in a notebook, and have `save(path)`."""
        from leaktrace.report.html.explorer import Explorer

        return Explorer(self._run)

    def flamegraph(
        self,
        view: str | None = None,
        *,
        resource: str | None = None,
        process: int | None = None,
        rank: int | None = None,
        all_frames: bool = False,
    ) -> FlameGraph:
        """A flame graph of `leaks`, `peak`, `end` or `churn`. It shows in a notebook, and has `save(path)`."""
        from leaktrace.report.flame.graph import FlameGraph

        return FlameGraph(self._run, view, resource=resource, process=process, rank=rank, all_frames=all_frames)

    def __repr__(self) -> str:
        from leaktrace.report.terminal.summary import summary_text

        return summary_text(self._run)

    def _repr_html_(self) -> str:
        from leaktrace.report.html.cell import cell_html

        return cell_html(self._run)


def _finding_column(key: str, values: list[Any]) -> pd.Series:
    if key in _FINDING_NUMBERS:
        return pd.Series(values, dtype=_FINDING_NUMBERS[key])
    is_text = key not in _FINDING_OBJECTS and all(value is None or isinstance(value, str) for value in values)
    return tables.text(values) if is_text else pd.Series(values, dtype=object)


def _as_records(value: Any) -> Any:
    if isinstance(value, dict):
        return Record({key: _as_records(item) for key, item in value.items()})
    return [_as_records(item) for item in value] if isinstance(value, list) else value
