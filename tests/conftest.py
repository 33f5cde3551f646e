"""Fixtures for every area. All last the session, so a module's fixture can share one run among its tests."""

from __future__ import annotations

import gc
import subprocess
from pathlib import Path

import pytest
from support.environments import VERSIONS
from support.interpreters import interpreter, tool
from support.running import LEAKTRACE, Running


def pytest_collection_finish():
    gc.freeze()  # or every search for garbage would go through all the tests and their libraries
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def paddle_python():
    """A Python with Paddle 3.3.1."""
    return interpreter("current")


@pytest.fixture(scope="session")
def old_paddle_python():
    """A Python with Paddle 2.6.2."""
    return interpreter("old-paddle")


@pytest.fixture(scope="session")
def torch_python():
    """A Python with PyTorch."""
    return interpreter("current")


@pytest.fixture(scope="session", params=VERSIONS)
def any_python(request):
    """Each supported Python in turn, with numpy and without leaktrace."""
    return interpreter(request.param)


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    """Builds a C or C++ file as a program or a library, and returns its path. `flags` may name further sources."""

    def build(source, *flags, shared=False, name=None, compiler=None):
        source = Path(source)
        target = tmp_path_factory.mktemp("built") / (name or (f"lib{source.stem}.so" if shared else source.stem))
        compiler = tool(compiler or ("cc" if source.suffix == ".c" else "c++"))
        kind = ["-shared", "-fPIC"] if shared else []
        usual = ["-O1", "-g", "-D_GNU_SOURCE=", "-pthread"]
        done = subprocess.run([compiler, *usual, *kind, source, *flags, "-o", target], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return target

    return build


@pytest.fixture(scope="session")
def start_traced(tmp_path_factory):
    """Starts `leaktrace OPTIONS COMMAND` in a new folder, as a `Running`, whose keywords it takes.

    Unless `summary` is set, the run is `--quiet`. `prefix` goes in front of `leaktrace`.
    """

    def start(command, *, options=(), summary=False, prefix=(), **running):
        folder = tmp_path_factory.mktemp("run")
        trace = folder / "job.ltrace"
        quiet = [] if summary else ["--quiet"]
        words = [*prefix, *LEAKTRACE, "run", "-o", trace, *quiet, *options, "--", *command]
        return Running(words, **{"cwd": folder, "trace": trace, **running})

    return start


@pytest.fixture(scope="session")
def run_traced(start_traced):
    """As `start_traced`, but waits for the end, and returns `status`, `stdout`, `stderr` and the path `trace`."""

    def run(command, **options):
        with start_traced(command, **options) as running:
            return running.wait()

    return run
