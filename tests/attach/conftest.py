import contextlib
import json
import os
import sys
from pathlib import Path

import pytest
from support.lines import line_with
from support.running import LEAKTRACE, Running, run_bounded

PROGRAMS = Path(__file__).with_name("programs")
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


class Job(Running):
    """An untraced program in a folder of its own, which ends when told to."""

    def __init__(self, command, folder, **options):
        super().__init__(command, cwd=folder, **options)
        self.folder, self.pid, self.trace = folder, self.process.pid, folder / "job.ltrace"

    def attaching(self, *options, prefix=()):
        return Running([*prefix, *LEAKTRACE, "attach", self.pid, "-o", self.trace, *options])

    def attach(self, *options, prefix=()):
        with self.attaching(*options, prefix=prefix) as attached:
            self.wait_until(lambda: attached.process.poll() is not None)
            return attached.wait()

    def report(self):
        return json.loads(run_bounded([*LEAKTRACE, "report", "--json", self.trace]).stdout)

    def maps(self):
        return Path(f"/proc/{self.pid}/maps").read_text()

    def is_entered(self):
        return "memfd:leaktrace" in self.maps()

    def touch(self, name):
        (self.folder / name).touch()

    def stop(self):
        self.touch("stop")
        result = self.wait()
        assert (result.status, result.stderr) == (0, "")
        return result.stdout


@pytest.fixture
def start_job(tmp_path_factory):
    with contextlib.ExitStack() as running:

        def start(*arguments, python=sys.executable, program="job.py", prefix=(), ready="ready", **options):
            command = [*prefix, python, PROGRAMS / program, *arguments]
            job = running.enter_context(Job(command, tmp_path_factory.mktemp("attach"), **options))
            job.wait_for_output(ready)
            return job

        yield start


@pytest.fixture
def may_enter():
    if YAMA.exists() and int(YAMA.read_text()) > (2 if os.geteuid() == 0 else 0):
        pytest.skip("this kernel's Yama allows no ptrace of another's child")


@pytest.fixture(scope="session")
def without(compile_c):
    """The words that run a command with no use of a system call."""
    return lambda call: [compile_c(PROGRAMS / "forbid.c", f"-DCALL=SYS_{call}")]


@pytest.fixture(scope="session")
def line_of():
    return lambda comment, program="job.py": line_with(PROGRAMS / program, comment)
