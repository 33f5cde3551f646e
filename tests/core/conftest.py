import json
from pathlib import Path

import pytest

import leaktrace

PROGRAMS = Path(__file__).parent / "programs"


class Traced:
    """A finished run of a program whose lines of interest end in `# site: NAME`."""

    def __init__(self, source, result):
        assert result.status == 0, result.stderr
        self.source, self.result = source, result
        self.trace = leaktrace.open(result.trace)

    @property
    def printed(self):
        return json.loads(self.result.stdout)

    def line(self, site):
        lines = self.source.read_text().splitlines()
        (number,) = (number for number, text in enumerate(lines, 1) if text.endswith(f"# site: {site}"))
        return number

    def rows(self, site, resource, at="end"):
        live = self.trace.live(at, resource=resource)
        return live[(live.file == str(self.source)) & (live.line == self.line(site))]

    def under(self, function, resource="heap", at="end"):
        """The rows whose stacks pass through a native function."""
        live, stacks = self.trace.live(at, resource=resource), self.trace.stacks
        return live[live["stack"].isin(stacks["stack"][stacks.function == function])]


@pytest.fixture(scope="session")
def programs():
    return PROGRAMS


@pytest.fixture(scope="session")
def traced(run_traced):
    def run(name, *command, **options):
        return Traced(PROGRAMS / name, run_traced(command, **options))

    return run
