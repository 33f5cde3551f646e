"""Real jobs are warned of in time and once, and neither the watching nor the user's command harms them."""

import json
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from support.confinement import child_cgroup
from support.running import LEAKTRACE, MIB, run_bounded
from watch.watching import HOSTILE, LEAK_LINE, OPENS_FILES, free_port, helpers, holds, stop, wait_for_figure

import leaktrace
from leaktrace.trace.file.reader import read

SAVE = "cat >part && mv part warning.json"


def saved_report(job):
    path = job.trace.parent / "warning.json"
    job.wait_until(lambda: path.exists() or job.process.poll() is not None)
    return json.loads(path.read_text())


def test_ten_descriptors_a_second_are_warned_of_once_with_their_line_and_in_time(start_traced, tmp_path):
    script = shutil.copy(OPENS_FILES, tmp_path / HOSTILE)
    port = free_port()
    command = f'echo "$LEAKTRACE_JOB_PID $MINE $# $LD_PRELOAD" >>calls; {SAVE}'
    options = ["--on-warning", command, "--metrics", port]
    with start_traced([sys.executable, script], options=options, env={"MINE": "kept"}) as job:
        report, folder = saved_report(job), job.trace.parent
        assert int(job.stdout.split()[-1]) < 500 - 15 * 10
        (folder / "hurry").touch()
        wait_for_figure(job, port, "limit_used_ratio", 0.94, limit="fd")
        wait_for_figure(job, port, "traced_seconds", read(job.trace).duration + 4)
        result = stop(job)
    warning, (finding,) = report["warning"], report["findings"]
    assert (result.status, result.stderr) == (7, f"leaktrace: warning: {warning['message']}\n")
    assert f"训练.py:{LEAK_LINE}. The limit of 500 descriptors is reached in about" in result.stderr
    assert "\x1b" not in result.stderr and not (folder / "run").exists()
    assert (report["verdict"], finding["file"], finding["line"]) == ("leak", str(script), LEAK_LINE)
    assert (warning["finding"], warning["limit"], warning["trace"]) == (finding, "fd", str(job.trace))
    assert warning["seconds"] == pytest.approx((500 - warning["used"]) / finding["rates"]["second"])
    (process,) = leaktrace.open(job.trace).processes.itertuples()
    assert (folder / "calls").read_text() == f"{process.pid} kept 0 \n"


def test_it_warns_by_default_though_the_job_removes_its_trace(start_traced):
    with start_traced(["sh", "-c", 'rm job.ltrace; exec "$@"', "sh", sys.executable, OPENS_FILES]) as job:
        job.wait_until(lambda: job.stderr or job.process.poll() is not None)
        assert int(job.stdout.split()[-1]) < 500 - 15 * 10
        assert f"opens_files.py:{LEAK_LINE}" in job.stderr
        (judge,) = helpers(job, "judge")
        with open(f"/proc/{judge.pid}/oom_score_adj") as file:
            assert file.read() == "1000\n"
        assert stop(job).status == 7
        job.wait_until(lambda: not helpers(job, "judge") + helpers(job, "watcher"))


def test_a_command_that_hangs_keeps_neither_leaktrace_nor_its_pipe_waiting(start_traced):
    options = ["--on-warning", "echo $$ >part; mv part hung; echo noise; sleep 1000; :"]
    with start_traced(holds(descriptors=470), options=options, stderr=subprocess.PIPE) as job:
        job.wait_until((job.trace.parent / "hung").exists)
        (job.trace.parent / "stop").touch()
        warning, noise, killed = job.process.communicate(timeout=60)[1].decode().splitlines()
        assert (job.process.returncode, job.stdout) == (7, "ready\n")
    assert warning.startswith("leaktrace: warning: descriptors (RLIMIT_NOFILE): 473 of 500 in use (95%). That is in")
    assert noise == "noise" and "--on-warning was killed" in killed


def test_a_command_that_fails_is_told_of_and_gets_signals_as_usual(start_traced):
    with start_traced(holds(descriptors=470), options=["--on-warning", f"{SAVE}; kill -TERM $$"]) as job:
        report = saved_report(job)
        job.wait_until(lambda: "--on-warning was ended by signal 15" in job.stderr)
        assert stop(job).status == 7
    assert (report["warning"]["used"], report["warning"]["finding"], report["findings"]) == (473, None, [])
    assert {peak["resource"]: peak["amount"] for peak in report["peaks"]}["fd"] >= 473


def test_a_job_that_fills_its_cgroup_is_warned_of_without_a_judge_that_would_not_fit(start_traced):
    options = ["--on-warning", SAVE]
    with child_cgroup(400 * MIB) as inside, start_traced([*inside, *holds(mib=365)], options=options) as job:
        report = saved_report(job)
        assert not helpers(job, "judge")
        result = stop(job)
    assert result.status == 7 and "the cgroup's memory: 3" in result.stderr and "of 400 MiB in use" in result.stderr
    assert (report["warning"]["limit"], report["verdict"], report["findings"]) == ("cgroup", "too short", [])


def test_no_warnings_gives_none(start_traced):
    port = free_port()
    with start_traced(holds(descriptors=470), options=["--no-warnings", "--metrics", port]) as job:
        wait_for_figure(job, port, "limit_used_ratio", 0.94, limit="fd")
        wait_for_figure(job, port, "verdict", 1)
        assert stop(job).stderr == ""
    with start_traced(holds(), options=["--no-warnings"]) as job:
        job.wait_for_output("ready")
        job.wait_until(job.trace.read_bytes)
        assert not helpers(job, "watcher")


def test_a_steady_job_has_a_small_watcher_that_it_can_do_without(start_traced):
    with start_traced(holds(descriptors=300, mib=200)) as job:
        job.wait_until(lambda: job.stdout and read(job.trace).duration > 5)
        (watcher,) = helpers(job, "watcher")
        watcher.send_signal(signal.SIGTERM)  # as a scheduler sends it to every process
        assert not psutil.wait_procs([watcher], timeout=0.5)[0]
        assert not helpers(job, "judge") and not any("numpy" in one.path for one in watcher.memory_maps())
        watcher.kill()
        result = stop(job)
    assert (result.status, result.stderr) == (7, "")


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--on-warning", " "], "the command is empty"), (["--on-warning", "true", "--no-warnings"], "not allowed with")],
)
def test_bad_options(tmp_path, options, words):
    result = run_bounded([*LEAKTRACE, *options, "touch", "started"], cwd=tmp_path)
    assert (result.status, list(tmp_path.iterdir())) == (2, []) and words in result.stderr


def test_it_says_so_if_there_is_no_trace_to_watch(run_traced):
    result = run_traced(["true"], options=["-o", "/dev/null", "--on-warning", "true"])
    assert result.status == 0 and "there will be no warnings" in result.stderr
