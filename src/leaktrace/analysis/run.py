"""What every view draws: a recording, and the analysis of it, which is done once and only if it is asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from leaktrace.analysis.diagnosis import diagnose
from leaktrace.analysis.results import Diagnosis
from leaktrace.analysis.schedule.epochs import Schedule, find_schedule
from leaktrace.analysis.thinned import verdict_stands
from leaktrace.trace.file.reader import read, read_for_verdict
from leaktrace.trace.recording import Recording


class Run:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    @classmethod
    def open(cls, paths: Sequence[str], whole: bool = False) -> Run:
        """Unless it must be `whole`, a long trace is thinned out, if that leaves enough for its verdict.

        Several are not: each would keep its own moments, and their peaks would add up.
        """
        if not whole and len(paths) == 1:
            run = cls(read_for_verdict(paths))
            if not run.recording.jobs[0].forgotten_snapshots or verdict_stands(run.recording, run.diagnosis):
                return run
            del run  # before the larger one is read
        return cls(read(paths))

    @cached_property
    def schedule(self) -> Schedule:
        return find_schedule(self.recording)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.recording, self.schedule)

    @property
    def folder(self) -> str:
        """Where the job ran: its own files are named from there."""
        return self.recording.jobs[0].cwd
