import collections
from pathlib import Path

import pytest
from support.lines import line_with
from support.plugin import build_plugin

import leaktrace
from leaktrace.analysis.usage.levels import last_snapshots
from leaktrace.trace.file.reader import read

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def runtime(compile_c):
    """The stand-in for every vendor's runtime."""
    return compile_c(PROGRAMS / "runtime.c", "-Wl,-Bsymbolic", shared=True)


@pytest.fixture(scope="session", params=["paddle_python", "old_paddle_python"])
def on_plugin(request, run_traced, tmp_path_factory):
    """Runs one of the programs on the project's plugin, with Paddle 3.3.1 and with 2.6.2."""
    python = request.getfixturevalue(request.param)
    plugin = build_plugin(python, tmp_path_factory.mktemp("plugin"))

    def run(program, *arguments, env=(), **options):
        return run_traced([python, PROGRAMS / program, *arguments], env={**plugin, **dict(env)}, **options)

    run.version = "3.3.1" if request.param == "paddle_python" else "2.6.2"
    return run


@pytest.fixture(scope="session")
def line_of():
    return lambda program, comment: line_with(PROGRAMS / program, comment)


@pytest.fixture(scope="session")
def held():
    """The bytes held when the script ended, by device or else resource, at one level and perhaps one line."""

    def sums(trace, level, line=None):
        recording = read(str(trace))
        ends = [fact["snapshot"] for fact in recording.facts_of("script_end") if fact["process"] == 0]
        snapshot = ends[0] if ends else last_snapshots(recording)[0]
        rows = leaktrace.open(trace).live(recording.snapshots.time.iat[snapshot])
        rows = rows[(rows.level == level) & (rows["bytes"] != 0)]
        if line is not None:
            rows = rows[rows.line == line]
        where = rows.device.astype(object).fillna(rows.resource.astype(object))
        return collections.Counter(rows["bytes"].groupby(where).sum().to_dict())

    return sums
