"""A summary comes whatever the job does to its group or to the trace, and no check passes in silence."""

import signal
import sys
from pathlib import Path

import pytest
from support.running import LEAKTRACE, MIB, Running, run_bounded
from support.synthetic_job import SyntheticJob

import leaktrace

PROGRAMS = Path(__file__).parent / "programs"
LEAKS_THEN = [sys.executable, PROGRAMS / "leaks_then.py"]
REAPER = [sys.executable, "-S", PROGRAMS / "reaper.py"]
UNCHECKED = "leaktrace: --fail-on-leak could not rule out a leak"


def assert_whole(path, status=0):
    trace = leaktrace.open(path)
    assert (trace.verdict, trace.ending.exit) == ("leak", status)
    assert trace.findings.growth[0] == pytest.approx(16 * MIB, rel=0.1)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_that_kills_its_group_gets_one_summary(run_traced, number):
    result = run_traced([*LEAKS_THEN, 10, f"os.killpg(0, {number:d})"], prefix=REAPER, summary=True)
    assert result.stdout == f"status {-number}\n"
    assert result.stderr.count("1 leak in") == 1 and result.trace.name in result.stderr
    assert ("itself was killed" in result.stderr) == (number == signal.SIGKILL)
    assert_whole(result.trace, -number)


def test_a_job_that_kills_its_group_at_once_and_its_pipeline_with_it(tmp_path):
    name = "a 'b' $c %s \x1b[2J"
    earlier = run_bounded([*LEAKTRACE, "--quiet", "-o", name, "true"], cwd=tmp_path)
    pipeline = ["sh", "-c", '"$@" | { cat; echo survived; }', "sh"]
    result = run_bounded([*REAPER, *pipeline, *LEAKTRACE, "--quiet", "-o", name, "sh", "-c", "kill -9 0"], cwd=tmp_path)
    assert (earlier.status, result.stdout) == (0, "status -9\n")
    assert result.stderr == f"leaktrace: leaktrace itself was killed. The trace is {tmp_path}/a 'b' $c %s \\x1b[2J\n"
    trace = leaktrace.open(tmp_path / name)
    assert (trace.ending.exit, trace.processes.command[0]) == (-9, "sh -c 'kill -9 0'")


def test_a_command_that_cannot_start_leaves_no_helper_to_speak(tmp_path):
    (tmp_path / "binary").write_bytes(b"\0")
    (tmp_path / "binary").chmod(0o755)
    result = run_bounded([*REAPER, *LEAKTRACE, "./binary"], cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("status 126\n", "leaktrace: ./binary: Exec format error\n")


@pytest.mark.parametrize(
    ("act", "warning", "pattern"),
    [
        ("shutil.rmtree('out')", "was removed", "work/leaktrace-*.ltrace"),
        ("shutil.rmtree('out'); os.mkdir('out')", "was removed", "out/job.ltrace"),
        ("os.rename('out', 'old'); os.mkdir('out')", "was moved", "old/job.ltrace"),
        ("shutil.rmtree(os.getcwd())", "was removed", "temporary/leaktrace-*.ltrace"),
    ],
)
def test_a_job_that_clears_the_output_folder_loses_nothing(tmp_path, act, warning, pattern):
    (tmp_path / "work/out").mkdir(parents=True)
    (tmp_path / "temporary").mkdir()
    command = [*LEAKTRACE, "--fail-on-leak", "-o", "out/job.ltrace", *LEAKS_THEN, 5, act]
    result = run_bounded(command, cwd=tmp_path / "work", env={"TMPDIR": tmp_path / "temporary"})
    (saved,) = tmp_path.rglob("*.ltrace")
    assert saved.match(pattern)
    first = result.stderr.splitlines()[0]
    assert result.status == 3 and warning in first and str(saved) in first and "1 leak in" in result.stderr
    assert_whole(saved)


def test_the_name_that_nfs_gives_a_removed_file_is_not_taken_for_a_move(tmp_path):
    # Its client renames an open file in place of removing it, and removes it at the last close (nfs_sillyrename).
    hidden = ".nfs0000000000b869e300000001"
    result = run_bounded([*LEAKTRACE, "--quiet", "-o", "job", "sh", "-c", f"mv job {hidden}; exit 4"], cwd=tmp_path)
    (tmp_path / hidden).unlink()
    assert "was removed" in result.stderr
    assert leaktrace.open(tmp_path / "job").ending.exit == 4


def test_the_summary_of_a_killed_group_runs_no_module_of_the_working_directory(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('imported')")
    # As the installed command starts: `-m` would put the working directory on the launcher's own path.
    start = "import sys; del sys.path[0]; import runpy; runpy.run_module('leaktrace', run_name='__main__')"
    result = run_bounded([*REAPER, sys.executable, "-c", start, "-o", "job", "sh", "-c", "kill -9 0"], cwd=tmp_path)
    assert "imported" not in result.stderr and "trace: job" in result.stderr


def test_what_the_job_put_in_the_place_of_the_trace_is_left_alone(tmp_path):
    with pytest.warns(RuntimeWarning, match="was removed"):
        trace = leaktrace.run(["sh", "-c", "rm job; echo mine >job; exit 4"], output=tmp_path / "job", cwd=tmp_path)
    assert (tmp_path / "job").read_text() == "mine\n"
    assert trace.ending.exit == 4 and Path(trace.paths[0]).parent == tmp_path


def test_a_job_that_removes_the_trace_and_kills_its_group(run_traced):
    job = [*LEAKS_THEN, 10, "os.unlink('job.ltrace'); os.killpg(0, 9)"]
    result = run_traced(job, prefix=REAPER, summary=True)
    assert "was removed" in result.stderr and "1 leak in" in result.stderr
    assert_whole(result.trace, -9)


def test_ctrl_c_in_a_shell_when_the_job_answers_it_by_killing_its_group(tmp_path, terminal):
    keyboard, line = terminal
    shell = [sys.executable, "-S", PROGRAMS / "on_terminal.py", "bash", "-mc", '"$@" 2>&1; echo "ended $?"', "bash"]
    job = ["sh", "-c", "trap 'kill -9 0' INT; echo ready; while :; do sleep 0.1; done"]
    with Running([*shell, *LEAKTRACE, "-o", "job", *job], stdin=line, stderr=line, cwd=tmp_path, timeout=60) as running:
        running.wait_for_output("ready")
        keyboard.write(b"\x03")
        running.wait_until(lambda: "trace: job" in running.stdout)
        assert "ended 137\n" in running.wait().stdout


@pytest.mark.parametrize(
    ("options", "command", "reason"),
    [
        ([], ["true"], "after its start-up"),
        (["-o", "/dev/null"], ["true"], "the trace went to /dev/null"),
    ],
)
def test_fail_on_leak_says_when_it_could_not_look(run_traced, options, command, reason):
    result = run_traced(command, options=["--fail-on-leak", *options])
    (line,) = result.stderr.splitlines()
    assert result.status == 0 and line.startswith(UNCHECKED) and reason in line


@pytest.mark.parametrize(
    ("notice", "is_blind"), [("hidden heap", True), ("of a later release", True), ("shortened stacks", False)]
)
def test_a_notice_counts_against_a_pass_unless_all_memory_was_seen(tmp_path, notice, is_blind):
    job = SyntheticJob(tmp_path / "job.ltrace")
    job.fact("notice", notice=notice, message="Look.")
    for _ in job.epochs():
        job.hold(job.main, "heap", job.line(1), MIB)
    result = run_bounded([*LEAKTRACE, "report", "--fail-on-leak", job.finish()])
    assert (result.status, result.stderr) == (0, f"{UNCHECKED}. Look.\n" * is_blind)


def test_report_says_so_too(run_traced):
    result = run_bounded([*LEAKTRACE, "report", "--json", "--fail-on-leak", run_traced(["true"]).trace])
    assert result.status == 0 and result.stderr.startswith(UNCHECKED)
