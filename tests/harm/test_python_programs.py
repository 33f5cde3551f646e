"""Python's modes, its tools and its odd stacks behave as they do untraced."""

import sys
from pathlib import Path

import pytest
from support.interpreters import interpreter
from support.running import LEAKTRACE

import leaktrace

PROGRAMS = Path(__file__).with_name("programs")
PLAIN = PROGRAMS / "plain.py"
OFTEN = 2048


@pytest.fixture(scope="module")
def ticker(compile_c):
    return compile_c(PROGRAMS / "ticker.c", shared=True)


def functions(trace):
    return set(trace.stacks.function)


@pytest.mark.parametrize(
    ("version", "mode"),
    [("3.7", ""), ("3.14", "-I"), ("3.9", "-S"), ("3.7", "-X dev"), ("3.14", "-X dev"), ("3.12", "-X tracemalloc")],
)
def test_interpreter_modes(version, mode, assert_unharmed):
    assert "build" in functions(assert_unharmed([interpreter(version), *mode.split(), PLAIN], sample_bytes=OFTEN))


def test_a_cleared_environment(assert_unharmed):
    script = 'export NAME=value; env -i "$0" -c "import os; print(os.environ.get(\'NAME\'))"; env -i "$0" "$1"'
    assert_unharmed(["sh", "-c", script, interpreter("3.12"), PLAIN], sample_bytes=OFTEN)


def test_coverage(assert_unharmed):
    script = '"$0" -m coverage run --branch "$1" && "$0" -m coverage report --show-missing'
    assert "build" in functions(assert_unharmed(["sh", "-c", script, sys.executable, PLAIN], sample_bytes=OFTEN))


def test_a_debugger(assert_unharmed):
    session = "tbreak build\ncontinue\np count\nwhere\nstep\nstep\ncontinue\nquit\n"
    trace = assert_unharmed([interpreter("3.11"), "-m", "pdb", PLAIN], sample_bytes=OFTEN, input=session)
    assert "build" in functions(trace)


@pytest.mark.parametrize("version", ["3.7", "3.14"])
@pytest.mark.parametrize("script", ["measured.py", "recursion.py"])
def test_tracemalloc_and_deep_recursion(script, version, assert_unharmed):
    assert_unharmed([interpreter(version), PROGRAMS / script], sample_bytes=65536)


def test_greenlets_and_asyncio(assert_unharmed):
    trace = assert_unharmed([sys.executable, PROGRAMS / "switching.py"], sample_bytes=OFTEN)
    assert {"descend", "task"} <= functions(trace)


def test_hooks_at_any_instruction_and_daemon_threads_at_exit(any_python, ticker, assert_unharmed):
    assert_unharmed([any_python, PROGRAMS / "interrupted.py"], sample_bytes=OFTEN, env={"TICKER": ticker})


def test_leaktrace_inside_leaktrace(assert_unharmed, tmp_path):
    inner = tmp_path / "inner.ltrace"
    command = [*LEAKTRACE, "--quiet", "--sample-bytes", OFTEN, "-o", inner, interpreter("3.11"), PLAIN]
    assert_unharmed(command, sample_bytes=OFTEN)
    assert "build" in functions(leaktrace.open(inner))
