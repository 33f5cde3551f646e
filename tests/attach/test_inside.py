"""What an attach from inside finds."""

import json
import signal
import time
from pathlib import Path

import pytest
from support.interpreters import missing
from support.plugin import build_plugin
from support.running import MIB

import leaktrace

pytestmark = pytest.mark.usefixtures("may_enter")
RATE = 256 * 1024 / 0.02  # of job.py, were it to take no time


def only_finding(job):
    (finding,) = job.report()["findings"]
    return finding


def test_each_python_gives_its_lines_and_runs_on(start_job, any_python, line_of):
    job = start_job("heap", python=any_python)
    for _ in range(2):  # the second collector must be told everything again
        with job.attaching("--quiet") as attached:
            job.wait_until(job.is_entered)
            time.sleep(0.5)
            attached.process.send_signal(signal.SIGINT)
            assert (attached.wait().status, attached.stderr) == (0, "")
        assert not job.is_entered()
        heap = leaktrace.open(job.trace).live().query("resource == 'heap' and level == 'live'")
        assert heap.groupby("line").bytes.sum().idxmax() == line_of("heap leak")
    assert job.stop() == "ready\ndone\n"


def test_a_leak_gets_its_line_rate_and_holder_and_the_late_start_is_told(start_job, line_of):
    job = start_job("heap")
    time.sleep(3)
    held = int(Path(f"/proc/{job.pid}/status").read_text().partition("RssAnon:")[2].split()[0]) << 10
    result = job.attach("--seconds", 6)
    report = job.report()
    (finding,) = report["findings"]
    assert (finding["resource"], finding["line"], finding["kept_by"]) == ("heap", line_of("heap leak"), "history")
    assert 0.5 * RATE < finding["rates"]["second"] < 1.1 * RATE
    assert report["ending"]["cause"] == "running"
    (notice,) = report["notices"]
    unseen = float(notice["message"].partition("never saw the ")[2].partition(" MiB")[0]) * MIB
    assert notice["kind"] == "began late" and held * 0.95 <= unseen < held + 2 * RATE
    assert result.status == 0 and "1 leak" in result.stderr and "never saw" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "resource", "marker"),
    [
        (["objects"], "heap", "small objects"),
        (["descriptors"], "fd", "descriptor leak"),
        (["threads"], "thread", "thread leak"),
        (["heap", "--join"], "heap", "heap leak"),
    ],
)
def test_other_leaks_get_their_lines(start_job, line_of, arguments, resource, marker):
    job = start_job(*arguments)
    job.attach("--seconds", 5, "--quiet")
    finding = only_finding(job)
    assert (finding["resource"], finding["line"]) == (resource, line_of(marker))
    job.stop()


def test_a_full_cache_that_renews_its_items_is_no_leak(start_job):
    job = start_job("renewal")
    job.attach("--seconds", 6, "--quiet")
    live = leaktrace.open(job.trace).live().query("resource == 'heap' and level == 'live'")
    assert live.bytes.sum() > 20 * MIB and job.report()["verdict"] == "no leak"


def test_a_leak_beside_such_a_cache_is_the_only_finding(start_job, line_of):
    job = start_job("renewal_and_heap")
    job.attach("--seconds", 6, "--quiet")
    assert only_finding(job)["line"] == line_of("beside a cache")


def test_later_children_are_followed(start_job, line_of):
    job = start_job("children")
    with job.attaching("--seconds", 7, "--quiet") as attached:
        job.wait_until(job.is_entered)
        job.touch("go")
        job.wait_until(lambda: attached.process.poll() is not None)
        assert attached.stderr == ""
    assert {one["line"] for one in job.report()["findings"]} == {line_of("forked child"), line_of("new program")}
    assert not any("memfd:leaktrace" in Path(f"/proc/{one.pid}/maps").read_text() for one in job.tree())
    job.stop()


def test_a_library_that_is_loaded_later_is_hooked(start_job, line_of):
    job = start_job("late_library")
    assert "/zlib." not in job.maps()
    with job.attaching("--seconds", 3, "--quiet") as attached:
        job.wait_until(job.is_entered)
        job.touch("go")
        attached.wait()
    trace = leaktrace.open(job.trace)
    heap = trace.live().query(f"resource == 'heap' and level == 'live' and line == {line_of('late library')}")
    assert heap.bytes.sum() > 5 * MIB


@pytest.mark.parametrize("preload", ["", "libjemalloc.so.2"])
def test_a_program_at_a_fixed_address_and_another_allocator(start_job, line_of, preload):
    """Debian's Python lends its own stub as the address of malloc."""
    python = Path("/usr/bin/python3")
    job = start_job("heap", python=python if python.exists() else missing(str(python)), env={"LD_PRELOAD": preload})
    if preload and "jemalloc" not in job.maps():
        missing(preload)
    job.attach("--seconds", 1.5, "--quiet")
    heap = leaktrace.open(job.trace).live().query("resource == 'heap' and level == 'live'")
    assert heap.groupby("line").bytes.sum().idxmax() == line_of("heap leak")
    job.stop()


@pytest.mark.parametrize("framework", ["torch", "paddle"])
def test_training_gets_steps_phases_workers_and_holder(start_job, torch_python, line_of, framework):
    job = start_job(framework, "--leak", python=torch_python, program="trials.py", ready="losses")
    # At the default interval, the luck of sampling a hundred blocks would move the rate by 8%.
    assert job.attach("--seconds", 8, "--quiet", "--sample-bytes", 32768).stderr == ""
    trace = leaktrace.open(job.trace)
    # Aligned blocks that are kept may really fragment the heap.
    (finding,) = (one for one in job.report()["findings"] if one["resource"] != "fragmentation")
    assert (finding["line"], finding["kept_by"], finding["phase"]) == (line_of("forward", "trials.py"), "kept", "train")
    assert finding["rates"]["step"] == pytest.approx(16 * 4096 * 4, rel=0.1)
    assert trace.processes.role.tolist()[:3] == ["main", "worker", "worker"]
    assert [notice["kind"] for notice in job.report()["notices"]] == ["began late"]  # and none is untraced


def test_a_death_gets_its_warning_and_its_post_mortem(start_job, line_of):
    job = start_job("descriptors", "--few-descriptors")
    summary = job.attach("--on-warning", f"cat > {job.folder}/warning.json").stderr
    assert "Too many open files" in summary and "leaktrace: warning:" in summary
    assert json.loads((job.folder / "warning.json").read_text())["warning"]["pid"] == job.pid
    ending = job.report()["ending"]
    assert (ending["exit"], ending["limit"], ending["line"]) == (1, "fd", line_of("descriptor leak"))


def test_a_device_that_fills_gets_its_line_and_no_claim_on_what_was_not_seen(
    start_job, paddle_python, tmp_path, line_of
):
    variables = {**build_plugin(paddle_python, tmp_path), "PLUGIN_CAPACITY_MIB": 300}
    job = start_job(python=paddle_python, program="on_plugin.py", env=variables)
    summary = " ".join(job.attach().stderr.split())
    finding = job.report()["findings"][0]
    assert (finding["resource"], finding["line"]) == ("device", line_of("device leak", "on_plugin.py"))
    assert "device out of memory" in summary and "leave out what the device held before" in summary
