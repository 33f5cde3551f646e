"""The real shim in a Python without the GIL."""

import re

import pytest
from stacks.probing import PROGRAMS
from support.environments import FREE_THREADED
from support.interpreters import CHECKOUT, interpreter

import leaktrace

MIB = 1 << 20
PROGRAM = PROGRAMS / "without_gil.py"
HARM = CHECKOUT / "tests" / "harm" / "programs"


def trace_of(run_traced, *python):
    result = run_traced([*python, PROGRAM], options=["--sample-bytes", 16384])
    assert (result.status, result.stdout, result.stderr) == (0, "done\n", "")
    return leaktrace.open(result.trace)


@pytest.mark.parametrize("version", FREE_THREADED)
def test_objects_count_once_at_their_lines(version, run_traced):
    trace = trace_of(run_traced, interpreter(version))
    heap = trace.live(resource="heap")
    lines = enumerate(PROGRAM.read_text().splitlines(), 1)
    expected = {line: int(kept[1]) for line, text in lines if (kept := re.search(r"# keeps (\d+)", text))}
    found = {line: heap[(heap.file == str(PROGRAM)) & (heap.line == line)].bytes.sum() / MIB for line in expected}
    assert len(found) == 4 and found == pytest.approx(expected, abs=13)  # a bytearray asks for an eighth more
    assert trace.live(resource="mmap").bytes.sum() < 10 * MIB
    (notice,) = trace.notices
    assert notice.kind == "agent" and "free-threaded" in notice.message


def test_with_pythons_debugging_allocator_objects_count_as_mappings(run_traced):
    trace = trace_of(run_traced, interpreter(FREE_THREADED[-1]), "-X", "dev")
    assert trace.live(resource="heap").bytes.sum() < 10 * MIB < 300 * MIB < trace.live(resource="mmap").bytes.sum()


@pytest.mark.parametrize("version", FREE_THREADED)
def test_hooks_at_any_instruction_and_daemon_threads_at_exit(version, compile_c, run_traced):
    env = {"TICKER": compile_c(HARM / "ticker.c", shared=True)}
    result = run_traced([interpreter(version), HARM / "interrupted.py"], options=["--sample-bytes", 2048], env=env)
    assert (result.status, result.stderr) == (0, "") and result.stdout.endswith("done\n")
