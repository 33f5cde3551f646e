"""`at="end"` and `leaktrace.run` on real programs."""

import sys
from pathlib import Path

import pytest
from support.running import run_bounded

import leaktrace

PROGRAMS = Path(__file__).with_name("programs")
MIB = 1 << 20


def heap_of_the_program(frame):
    return frame[(frame.resource == "heap") & (frame.file == str(PROGRAMS / "releases.py"))]["bytes"].sum() / MIB


@pytest.mark.parametrize(
    ("how", "at_end"),
    [
        ("local", 64),
        ("after_a_larger_peak", 64),
        ("global", 64),
        ("raises", 64),
        ("module_level", 0),
        ("freed_early", 0),
    ],
)
def test_the_end_shows_what_a_script_had_built_up(run_traced, how, at_end):
    result = run_traced([sys.executable, PROGRAMS / "releases.py", how], options=["--sample-bytes", "16384"])
    trace = leaktrace.open(result.trace)
    # A peak that is no record gets a snapshot once it has fallen by 16 MiB, unless a regular one comes in that fall.
    missed = 16 if how == "after_a_larger_peak" else 0
    assert at_end - missed - 2 <= heap_of_the_program(trace.live()) <= at_end + 2
    assert heap_of_the_program(trace.live("peak")) == pytest.approx(96 if how == "after_a_larger_peak" else 64, abs=2)


def test_teardown_hides_nothing_where_the_agent_cannot_load(run_traced):
    trace = leaktrace.open(run_traced([sys.executable, "-I", PROGRAMS / "releases.py", "global"]).trace)
    assert heap_of_the_program(trace.live()) == pytest.approx(64, rel=0.3)


def test_what_a_c_program_freed_does_not_show(run_traced, compile_c):
    trace = leaktrace.open(run_traced([compile_c(PROGRAMS / "frees_all.c")], options=["--sample-bytes", "1"]).trace)
    assert trace.live(resource="heap")[["function", "bytes"]].to_numpy().tolist() == [["main", 8 * MIB]]
    assert trace.live("peak", resource="heap")["bytes"].sum() == 72 * MIB


def test_run_returns_the_trace_of_a_job_that_fails(tmp_path):
    code = """
import sys, leaktrace
trace = leaktrace.run([sys.executable, sys.argv[1], "raises"], output="job.ltrace")
ending = trace.ending
print(trace.verdict, ending.exit, ending["cause"], ending.function, ending.largest[0].line)
"""
    result = run_bounded([sys.executable, "-c", code, PROGRAMS / "releases.py"], cwd=tmp_path)
    assert result.stdout == "too short 1 error raises 8\n", result.stderr
