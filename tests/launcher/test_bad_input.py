"""Bad input gets one line that names the cause, and nothing is lost."""

import os
from pathlib import Path

import pytest
from support.running import LEAKTRACE, Running, run_bounded

import leaktrace
from leaktrace.errors import LeaktraceError
from leaktrace.record.launcher import record

HELLO = Path(__file__).parent / "programs" / "hello.c"
STARTS = ["touch", "started"]


def only_line(result):
    (line,) = result.stderr.splitlines()
    assert line.startswith("leaktrace: ")
    return line


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["no-such-\x1b[2J\n"], 127, r"no-such-\x1b[2J\n: command not found"),
        (["train.py"], 127, "Try: leaktrace python train.py"),
        (["./train.py"], 126, "not executable"),
        (["./folder"], 126, "is a directory"),
        (["./windows.sh"], 127, r"the interpreter /bin/sh\r was not found"),
        (["-o", "old.ltrace", "./binary"], 126, "Exec format error"),
        (["-o", "train.py", *STARTS], 2, "train.py exists and is not a trace"),
        (["-o", "fifo", *STARTS], 2, "not a regular file"),
        (["-o", "nowhere/trace", *STARTS], 2, "nowhere/trace: No such file or directory"),
        (["--sample-bytes", "0", *STARTS], 2, "--sample-bytes"),
        (["--sample-bytes", "many", *STARTS], 2, "--sample-bytes"),
        (["--epoch-at", "train", *STARTS], 2, "MODULE:FUNCTION"),
        (["--quite", *STARTS], 2, "--quite"),
        (["run", "--"], 2, "no command"),
    ],
)
def test_refusals_start_nothing_and_change_no_file(tmp_path, words, status, cause):
    (tmp_path / "train.py").write_text("print('a week of work')\n")
    (tmp_path / "old.ltrace").write_bytes(b"\x89LTRACE\n and more")
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "fifo")
    for name, content in (("windows.sh", b"#!/bin/sh\r\n"), ("binary", b"\0\1\2")):
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(0o755)
    before = contents(tmp_path)
    result = run_bounded([*LEAKTRACE, *words], cwd=tmp_path)
    assert result.status == status and cause in only_line(result)
    assert contents(tmp_path) == before


def test_a_string_is_not_a_command():
    with pytest.raises(LeaktraceError, match="list of words"):
        record("python train.py")


def test_a_static_program_still_runs(run_traced, compile_c):
    result = run_traced([compile_c(HELLO, "-static")])
    assert (result.status, result.stdout) == (5, "hello\n")
    assert "statically linked" in only_line(result)
    assert leaktrace.open(result.trace).ending.exit == 5


def test_a_setuid_program_still_runs(run_traced, compile_c):
    program = compile_c(HELLO)
    if os.geteuid() != 0 or os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("making another user's setuid program takes root, and a file system that honours it")
    os.chown(program, 65534, -1)
    program.chmod(0o4755)
    result = run_traced([program])
    assert (result.status, result.stdout) == (5, "hello\n")
    assert "is setuid" in only_line(result)


def test_a_finished_trace_is_replaced_and_a_growing_one_is_not(tmp_path):
    traced = [*LEAKTRACE, "--quiet", "-o", "{host}-{rank}-{x}"]
    options = {"cwd": tmp_path, "env": {"RANK": None, "SLURM_PROCID": 5}}
    with Running([*traced, "sh", "-c", "echo on; exec sleep 60"], **options) as first:
        first.wait_for_output("on")
        assert "another leaktrace is writing" in only_line(run_bounded([*traced, "true"], **options))
        first.process.terminate()
        first.wait()
    assert run_bounded([*traced, "false"], **options).stderr == ""
    assert leaktrace.open(tmp_path / f"{os.uname().nodename}-5-{{x}}").ending.exit == 1
