"""An attach that only reads /proc, and the answers where there can be no more, or none."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest
from support.confinement import child_cgroup
from support.interpreters import tool
from support.running import LEAKTRACE, MIB, Running, run_bounded

import leaktrace

NOBODY = 65534
AS_NOBODY = f"import os; os.setgid({NOBODY}); os.setuid({NOBODY})"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")


def test_growth_is_found_with_its_forecast_and_nothing_is_touched(start_job):
    job = start_job("heap")
    job.attach("--outside", "--seconds", 6, "--quiet")
    report = job.report()
    (finding,) = report["findings"]
    assert finding["resource"] == "unexplained" and 6 * MIB < finding["rates"]["second"] < 14 * MIB
    assert finding["forecast"]["seconds"] > 0
    assert [notice["kind"] for notice in report["notices"]] == ["began late"]
    assert "leaktrace" not in job.maps()


def test_descriptors_are_named_by_their_targets(start_job):
    job = start_job("descriptors")
    summary = job.attach("--outside", "--seconds", 5).stderr
    assert [finding["resource"] for finding in job.report()["findings"]] == ["fd"]
    assert "job.py" in summary


def test_segments_are_counted(start_job):
    job = start_job("segments")
    job.attach("--outside", "--seconds", 5, "--quiet")
    (finding,) = (one for one in job.report()["findings"] if one["resource"] == "shm")
    assert 6 * MIB < finding["rates"]["second"] < 14 * MIB


def test_the_whole_tree_is_seen_and_a_healthy_one_has_no_leak(start_job):
    script = 'RANK=0 "$@" & RANK=1 "$@" & wait'
    job = start_job("nothing", prefix=["sh", "-c", script, "sh"])
    job.wait_until(lambda: job.stdout.count("ready") == 2)
    job.attach("--outside", "--seconds", 6, "--quiet")
    processes = leaktrace.open(job.trace).processes
    assert processes.role.tolist() == ["launcher", "main", "main"] and sorted(processes["rank"][1:]) == [0, 1]
    assert job.report()["verdict"] == "no leak"


@pytest.mark.parametrize("is_old_kernel", [False, True])
def test_a_kill_for_memory_gets_its_post_mortem(start_job, without, is_old_kernel):
    """The shell reaps the job at once, and without a pidfd nothing tells its status."""
    with child_cgroup(90 * MIB) as confined:
        job = start_job("heap", prefix=["sh", "-c", '"$@"; exit $?', "sh", *confined])
        (job.pid,) = {one.pid for one in job.tree()} - {job.pid}
        result = job.attach("--outside", prefix=without("pidfd_open") if is_old_kernel else ())
        assert "the job died" in result.stderr and job.wait().status == 128 + signal.SIGKILL
    ending = job.report()["ending"]
    assert (ending["exit"], ending["limit"]) == (-signal.SIGKILL, "cgroup")


def test_without_ptrace_it_falls_back_and_says_what_would_allow_more(start_job, without, may_enter):
    job = start_job("heap")
    result = job.attach("--seconds", 2, "--quiet", prefix=without("ptrace"))
    assert result.status == 0 and "watched from outside" in result.stderr and "SYS_PTRACE" in result.stderr
    assert "not entered" in [notice["kind"] for notice in job.report()["notices"]]
    assert "leaktrace" not in job.maps()


def test_a_job_with_no_free_descriptor_is_told_so(start_job):
    job = start_job("nothing")
    resource.prlimit(job.pid, resource.RLIMIT_NOFILE, (4, 4))
    assert "no descriptors to spare" in job.attach("--seconds", 1, "--quiet").stderr


def test_a_stopped_job_stays_as_it_is(start_job):
    job = start_job("nothing")
    job.process.send_signal(signal.SIGSTOP)
    assert "it is stopped" in job.attach("--seconds", 1, "--quiet").stderr
    job.process.send_signal(signal.SIGCONT)
    assert "leaktrace" not in job.maps() and job.stop() == "ready\ndone\n"


def test_a_program_that_is_no_python_is_watched_from_outside(tmp_path, may_enter):
    with Running([tool("sleep"), 60]) as job:
        result = run_bounded([*LEAKTRACE, "attach", job.process.pid, "--seconds", 1, "-o", tmp_path, "--quiet"])
    assert result.status == 0 and "does not run CPython" in result.stderr


@needs_root
def test_root_watches_another_users_job_from_outside(tmp_path):
    with Running(
        [sys.executable, "-c", f"import time; {AS_NOBODY}; print('ready', flush=True); time.sleep(60)"]
    ) as job:
        job.wait_for_output("ready")
        result = run_bounded([*LEAKTRACE, "attach", job.process.pid, "--seconds", 1, "-o", tmp_path, "--quiet"])
    assert result.status == 0 and f"sudo -u '#{NOBODY}'" in result.stderr


@needs_root
def test_another_users_job_is_refused(start_job):
    job = start_job("nothing")
    imports = "import sys, leaktrace.cli.attach, leaktrace.cli.main as cli, locale, shutil"  # nobody may read them
    script = f"{imports}; {AS_NOBODY}; sys.exit(cli.main())"
    result = run_bounded([sys.executable, "-c", script, "attach", job.pid])
    assert result.status == 2 and "belongs to another user (uid 0)" in result.stderr


def test_a_process_that_has_gone_is_refused(tmp_path):
    gone = subprocess.Popen(["true"])
    os.waitid(os.P_PID, gone.pid, os.WEXITED | os.WNOWAIT)
    for words in ("has ended", "there is no process"):
        result = run_bounded([*LEAKTRACE, "attach", gone.pid], cwd=tmp_path)
        assert result.status == 2 and words in result.stderr and not list(tmp_path.iterdir())
        gone.wait()


def test_a_job_that_is_run_under_leaktrace_is_refused(start_traced, tmp_path):
    with start_traced([sys.executable, "-c", "import os, time; print(os.getpid(), flush=True); time.sleep(60)"]) as job:
        job.wait_for_output("\n")
        for pid in (job.stdout.strip(), job.process.pid):
            result = run_bounded([*LEAKTRACE, "attach", pid], cwd=tmp_path)
            assert result.status == 2 and "already traced" in result.stderr


def test_a_job_that_is_attached_to_is_refused(start_job, tmp_path, may_enter):
    job = start_job("nothing")
    with job.attaching():
        job.wait_until(job.is_entered)
        time.sleep(0.1)
        result = run_bounded([*LEAKTRACE, "attach", job.pid], cwd=tmp_path)
    assert result.status == 2 and "already traced" in result.stderr


@pytest.mark.parametrize(("words", "named"), [(["abc"], "PID"), ([], "PID"), (["1", "--seconds", "nan"], "--seconds")])
def test_bad_arguments_are_named(words, named):
    result = run_bounded([*LEAKTRACE, "attach", *words])
    assert result.status == 2 and named in result.stderr and len(result.stderr.splitlines()) == 1
