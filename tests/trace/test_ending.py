"""The post-mortem's reasoning, on traces that hold just the evidence in question."""

import errno

import pytest
from support.synthetic import SyntheticTrace

from leaktrace.analysis.notices import find_notices
from leaktrace.analysis.postmortem.ending import find_ending, ran_out_of
from leaktrace.analysis.results import Usage
from leaktrace.trace.file.reader import read

MIB = 1 << 20


class Job(SyntheticTrace):
    """A main process that holds 300 MiB of heap and 60 descriptors, ten seconds in."""

    def __init__(self, path, **options):
        super().__init__(path, **options)
        self.main = self.process()
        self.site = self.stack("/job/train.py:3:main:keep.append(load())")
        self.hold(self.main, "heap", self.site, 300 * MIB)
        self.hold(self.main, "fd", self.stack("/job/train.py:5:main"), 0, 60)
        self.fact("limit", limit="fd", value=64, process=self.main)
        self.fact("limit", limit="dev-shm", value=64 * MIB)
        self.snapshot(10)

    def fail(self, resource, error, process=0, call="call"):
        self.snapshot(self.time + 0.01, "failure")
        self.fact("failure", process=process, call=call, resource=resource, errno=error, requested=0, stack=self.site)

    def limit(self, name, value, used):
        """As the collector polls it."""
        self.fact("limit", limit=name, value=value, process=self.main)
        self.hold(self.main, name, 0, used, 0)
        self.snapshot(self.time + 1)

    def raises(self, type, message="", line=3, process=0, **more):
        self.snapshot(self.time + 0.01, "mark")
        error = {"type": type, "message": message, "file": "/job/train.py", "line": line, "function": "main", **more}
        self.fact("script_end", process=process, error=error)

    def judged(self, status):
        recording = read(self.finish(status))
        ending = find_ending(recording)
        return ending, [notice.kind for notice in find_notices(recording, ending)]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path / "job.ltrace")


@pytest.mark.parametrize(("kill", "cause"), [(10.1, "host out of memory"), (1.0, "killed"), (None, "killed")])
def test_sigkill_is_the_kernels_only_by_evidence(job, kill, cause):
    if kill:
        job.fact("oom_kill", kill, source="cgroup", kills=1)
    ending, _ = job.judged(-9)
    assert (ending.exit, ending.cause, ending.process) == (-9, cause, 0)
    assert [(one.site.line, one.bytes) for one in ending.largest] == [(3, 300 * MIB)]


def test_a_kill_is_set_against_the_use_before_the_memory_was_given_back(job):
    job.fact("limit", limit="cgroup", value=600 * MIB)
    for tenths, used in enumerate((590, 600, 400, 200, 20, 3), 1):
        job.snapshot(10 + tenths / 10)
        job.total("cgroup", used * MIB)
        if used == 400:
            job.fact("oom_kill", source="cgroup", kills=1)
    assert job.judged(-9)[0].usage[0] == Usage("cgroup", 600 * MIB, 600 * MIB)


def test_too_many_open_files(job):
    job.fail("fd", errno.EMFILE)
    job.raises("OSError", "[Errno 24] Too many open files", errno=24)
    ending, notices = job.judged(1)
    assert (ending.cause, ending.site.line, ending.site.source) == ("too many open files", 3, "keep.append(load())")
    assert [(one.site.line, one.count) for one in ending.largest] == [(5, 60)]
    assert (ending.usage[0], notices) == (Usage("fd", 60, 64), [])


@pytest.mark.parametrize(("status", "cause"), [(0, "finished"), (1, "error"), (-9, "killed"), (-15, "killed")])
def test_a_failure_that_the_job_survives_is_an_event(job, status, cause):
    job.fail("heap", errno.ENOMEM)
    job.snapshot(10.5)
    if status == 1:
        job.raises("ValueError", "bad shape", line=30)
    ending, notices = job.judged(status)
    assert (ending.cause, notices) == (cause, ["survived failure"])
    assert ending.site.line == (30 if status == 1 else None)


@pytest.mark.parametrize(("seconds", "cause"), [(0.1, "host out of memory"), (20, "error")])
def test_a_crash_is_put_down_to_a_failed_malloc_only_at_once(job, seconds, cause):
    job.fail("heap", errno.ENOMEM)
    job.snapshot(job.time + seconds)
    assert job.judged(-11)[0].cause == cause


@pytest.mark.parametrize(("used", "cause"), [(64, "shm full"), (2, "error")])
def test_a_workers_sigbus_is_a_full_shm_only_if_it_was_full(job, used, cause):
    worker = job.process(job.main)
    job.total("dev-shm", used * MIB)
    job.snapshot(11, "death")
    job.end_process(worker, -7)
    job.snapshot(15)
    job.raises("RuntimeError", "DataLoader worker exited unexpectedly")
    ending, _ = job.judged(1)
    assert (ending.exit, ending.cause, ending.process) == (1, cause, worker)


def test_a_full_disk_is_not_a_full_shm(job):
    job.raises("OSError", "[Errno 28] No space left on device: 'model.pt'", errno=28)
    assert job.judged(1)[0].cause == "error"


@pytest.mark.parametrize(("status", "seconds"), [(-15, 0.1), (-9, 100)])
def test_a_worker_that_was_dismissed_or_outlived_is_not_to_blame(job, status, seconds):
    job.end_process(job.process(job.main), status)
    job.snapshot(job.time + seconds)
    job.raises("ValueError")
    assert job.judged(1)[0].process == job.main


def test_the_rank_that_failed_first_is_found_below_a_shell_and_a_launcher(tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace", ["sh", "run.sh"])
    shell = trace.process()
    trace.end_process(trace.process(shell, ["grep", "x"]), 1)
    launcher = trace.process(shell, ["python", "-m", "torch.distributed.run", "train.py"])
    ranks = [trace.process(launcher, ["python", "train.py"], environment={"RANK": rank}) for rank in "01"]
    for second, process, status in ((5, ranks[1], -9), (6, ranks[0], -15), (7, launcher, 1)):
        trace.snapshot(second)
        trace.end_process(process, status)
    ending = find_ending(read(trace.finish(1)))
    assert (ending.exit, ending.cause, ending.process) == (1, "killed", ranks[1])
    assert ending.message.startswith("Rank 1 (pid 1004) was killed by SIGKILL")


def test_of_several_machines_the_first_to_fail_is_the_ending(tmp_path):
    first, second = Job(tmp_path / "b.ltrace", host="b"), Job(tmp_path / "a.ltrace", host="a")
    second.snapshot(12)
    second.raises("RuntimeError", "Connection closed by peer")
    recording = read([second.finish(1), first.finish(-9)])
    ending = find_ending(recording)
    assert (ending.exit, recording.processes.host[ending.process]) == (-9, "b")


def test_a_cut_trace_has_no_ending_but_tells_what_was_nearly_full(job):
    job.fact("limit", limit="cgroup", value=400 * MIB)
    job.total("cgroup", 396 * MIB)
    job.snapshot(11)
    ending = find_ending(read(job.cut()))
    assert (ending.exit, ending.cause, ending.process) == (None, "unknown", None)
    assert "the cgroup's memory was 99% full" in ending.message


def test_notices_that_come_straight_from_the_trace(job):
    job.process(job.main, ["/sbin/ldconfig", "-p"], traced=False)
    for _ in range(2):
        job.fact("notice", notice="full table", message="The table of stacks is full.")
    job.fact("left_behind", segments=[["batch_7", 3 * MIB, job.main, job.site]])
    recording = read(job.finish(lost_records=12))
    notices = find_notices(recording, find_ending(recording))
    assert [notice.kind for notice in notices] == [
        *("full table", "untraced processes", "lost records", "segments left behind")
    ]
    assert "/sbin/ldconfig" in notices[1].message
    assert (notices[3].line, "3.0 MiB" in notices[3].message) == (3, True)


def test_a_trace_without_rlimits_says_what_can_have_refused_the_call(job):
    job.fact("limit", limit="host", value=24_000 * MIB)
    job.total("host", 2_700 * MIB)
    job.fail("heap", errno.ENOMEM)
    job.raises("MemoryError")
    ending, _ = job.judged(1)
    assert (ending.cause, ending.limit) == ("host out of memory", None)
    assert "RLIMIT_AS or RLIMIT_DATA" in ending.message


@pytest.mark.parametrize(
    ("command", "limit"),
    [("prlimit --nofile=64 --data=9000000 python", "data"), ("prlimit -v9000000 python -d1", "address-space")],
)
def test_a_trace_without_rlimits_may_have_one_in_its_command(tmp_path, command, limit):
    job = Job(tmp_path / "job.ltrace", command=command.split())
    job.fail("heap", errno.ENOMEM)
    job.raises("MemoryError")
    assert job.judged(1)[0].limit == limit


def test_a_limit_that_is_known_not_to_be_set_is_not_suspected(job):
    job.fact("limit", limit="address-space", value=None, process=job.main)
    job.fail("heap", errno.ENOMEM)
    job.raises("MemoryError")
    assert "RLIMIT" not in job.judged(1)[0].message


@pytest.mark.parametrize(("limit", "used"), [("commit", 990 * MIB), ("host", 990 * MIB), ("maps", 1000)])
def test_the_machines_own_limits_refuse_memory_too(job, limit, used):
    job.fact("limit", limit="address-space", value=None, process=job.main)
    job.fact("limit", limit=limit, value=used + used // 100)
    job.hold(job.main, limit, 0, *((0, used) if limit == "maps" else (used, 0)))
    job.fail("mmap", errno.ENOMEM)
    job.raises("OSError", "Cannot allocate memory", errno=errno.ENOMEM)
    ending, _ = job.judged(1)
    assert (ending.limit, ending.usage[0].limit, ending.usage[0].used) == (limit, limit, used)


def test_a_fork_that_is_refused_has_not_met_the_processes_own_limit(job):
    job.limit("address-space", 4000 * MIB, used=500 * MIB)
    job.fail("heap", errno.ENOMEM, call="fork")
    job.raises("OSError", "Cannot allocate memory", errno=errno.ENOMEM)
    assert job.judged(1)[0].limit is None


@pytest.mark.parametrize(("value", "cause"), [(800 * MIB, "host out of memory"), (None, "error")])
def test_a_library_that_cannot_be_mapped_is_put_down_to_a_limit_only_if_there_is_one(job, value, cause):
    job.limit("address-space", value, used=500 * MIB)
    job.raises("ImportError", "libtorch_cpu.so: failed to map segment from shared object")
    ending, _ = job.judged(1)
    assert (ending.cause, ending.limit) == (cause, value and "address-space")


def test_what_was_allocated_since_the_last_reading_counts_against_a_limit(job):
    job.limit("data", 500 * MIB, used=400 * MIB)
    job.hold(job.main, "heap", job.site, 390 * MIB)
    job.raises("MemoryError")
    assert job.judged(1)[0].usage[0] == Usage("data", 490 * MIB, 500 * MIB)


@pytest.mark.parametrize(("others", "cause"), [(90, "too many threads"), (10, "error")])
def test_a_spawn_that_no_hook_saw_fail_needs_a_full_limit(job, others, cause):
    job.fact("limit", limit="pids", value=100)
    job.hold(job.main, "pids", 0, 0, others)
    job.snapshot(11)
    job.raises("BlockingIOError", "Resource temporarily unavailable", errno=errno.EAGAIN)
    assert job.judged(1)[0].cause == cause


@pytest.mark.parametrize(
    ("status", "error", "asked", "stopped_by"),
    [
        (-15, None, None, "SIGTERM"),
        (143, None, None, "SIGTERM"),
        (1, "KeyboardInterrupt", None, "SIGINT"),  # as in Python 3.7
        (1, "SignalException", 209, "SIGTERM"),  # as in torchrun
        (-9, None, 200, "SIGTERM"),  # it was too slow for `docker stop`
        (1, "ValueError", 210.5, None),  # a script's trap sent it after the failure
        (1, "ValueError", 10, None),  # it was ignored
        (1, "MemoryError", 209, None),
        (-9, None, None, None),
    ],
)
def test_a_job_that_was_asked_to_stop_did_not_die(job, status, error, asked, stopped_by):
    job.snapshot(210)
    if asked:
        job.fact("stop", signal=15, happened=asked)
    if error:
        job.raises(error)
    ending, _ = job.judged(status)
    assert (ending.exit, ending.stopped_by, ending.died) == (status, stopped_by, not stopped_by)


def test_a_rank_that_alone_gets_sigterm_is_a_failure(tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace", ["python", "-m", "torch.distributed.run", "train.py"])
    rank = trace.process(trace.process(), ["python", "train.py"], environment={"RANK": "0"})
    trace.snapshot(5)
    trace.end_process(rank, -15)
    ending = find_ending(read(trace.finish(1)))
    assert (ending.process, ending.died) == (rank, True)


def test_what_ran_out_in_a_worker_at_its_own_limit(job):
    workers = [job.process(job.main) for _ in range(2)]
    job.fact("limit", limit="data", value=500 * MIB, used=499 * MIB, process=workers[0])
    job.fail("heap", errno.ENOMEM, workers[0])
    job.raises("MemoryError", process=workers[0])
    job.end_process(workers[0], 1)
    job.raises("RuntimeError", "DataLoader worker exited unexpectedly")
    recording = read(job.finish(1))
    ending = find_ending(recording)
    assert ran_out_of(recording, ending, "heap", None, workers[1:])
    assert ran_out_of(recording, ending, "fragmentation", None, workers)
    assert not ran_out_of(recording, ending, "heap", None, [job.main])
    assert not any(ran_out_of(recording, ending, name, None, workers) for name in ("fd", "shm", "copy-on-write"))


def test_what_ran_out_in_a_cgroup_is_any_processes_resident_memory(job):
    worker = job.process(job.main)
    job.fact("oom_kill", source="cgroup", kills=1)
    recording = read(job.finish(-9))
    ending = find_ending(recording)
    assert all(ran_out_of(recording, ending, name, None, [worker]) for name in ("heap", "shm", "copy-on-write"))
    assert not ran_out_of(recording, ending, "fragmentation", "gpu:0", [job.main])


def test_what_ran_out_on_a_device(job):
    job.fact("out_of_memory", process=0, number=1, requested=MIB, resource="device", device="gpu:1", call="cudaMalloc")
    job.raises("OutOfMemoryError")
    recording = read(job.finish(1))
    asked = [("device", "gpu:1"), ("fragmentation", "gpu:1"), ("device", "gpu:0"), ("heap", None)]
    assert [ran_out_of(recording, find_ending(recording), *one, [0]) for one in asked] == [True, True, False, False]


def device_fails(job, stack=None, number=1):
    job.snapshot(job.time + 0.01, "failure")
    request = {"requested": MIB, "resource": "device", "device": "gpu:0", "call": "cudaMalloc"}
    job.fact("out_of_memory", process=job.main, number=number, stack=stack or job.site, **request)


@pytest.mark.parametrize("since", ["a pass", "a minute", "a recovery", "nothing"])
def test_a_failure_that_the_job_got_over_does_not_explain_a_later_exception(job, since):
    device_fails(job)
    job.snapshot(job.time + (60 if since == "a minute" else 5))
    if since == "a pass":
        job.fact("pass_start", process=job.main, label=1, **{"pass": 1})
    if since == "a recovery":
        job.fact("memory_recovered", process=job.main, first=1, last=1)
    job.raises("RuntimeError", "npu_malloc returned 207001")  # as a custom device's, at the failed call's line
    assert job.judged(1)[0].cause == ("device out of memory" if since == "nothing" else "error")


def test_a_devices_error_that_was_caught_just_before_a_failure_is_not_said_to_be_outlived(job):
    device_fails(job)
    job.fact("script_end", job.time + 0.1, process=job.main, error=None)
    job.snapshot(job.time + 1)
    recording = read(job.finish(1))
    ending = find_ending(recording)
    assert ending.cause == "error" and "The job failed 1.0 s later" in find_notices(recording, ending)[0].message


def test_a_process_on_a_device_may_take_long_to_crash(job):
    device_fails(job)
    job.snapshot(job.time + 15)
    assert job.judged(-6)[0].cause == "device out of memory"


def test_a_failure_while_an_exception_is_handled_is_not_its_cause(job):
    job.raises("ValueError")
    job.fail("heap", errno.ENOMEM)
    assert job.judged(1)[0].cause == "error"


@pytest.mark.parametrize(("status", "cause"), [(1, "host out of memory"), (-11, "error")])
def test_a_script_that_caught_the_error_died_of_it_only_if_it_then_gave_up(job, status, cause):
    job.fail("heap", errno.ENOMEM)
    job.fact("script_end", job.time + 0.1, process=job.main, error=None)
    job.snapshot(job.time + (10 if status == 1 else 1))  # in its teardown
    assert job.judged(status)[0].cause == cause


@pytest.mark.parametrize(
    ("error", "more", "cause"),
    [
        (("RuntimeError", "DataLoader worker exited unexpectedly"), {"line": 30}, "host out of memory"),
        (("OSError", "No such file or directory"), {"errno": errno.ENOENT}, "error"),
    ],
)
def test_an_exception_that_does_not_speak_of_memory(job, error, more, cause):
    job.fail("heap", errno.ENOMEM)
    job.raises(*error, **more)
    assert job.judged(1)[0].cause == cause


def test_the_call_that_the_exception_names_is_the_one_and_the_others_are_no_events(job):
    for line in (7, 3, 8):
        job.site = job.stack(f"/job/train.py:{line}:main")
        job.fail("heap", errno.ENOMEM)
    job.raises("MemoryError", line=3)
    ending, notices = job.judged(1)
    assert (ending.site.line, notices) == (3, [])


def test_a_devices_failure_at_another_line_was_survived(job):
    device_fails(job, job.stack("/job/train.py:7:main"))
    device_fails(job, number=2)
    job.raises("OutOfMemoryError")
    assert job.judged(1)[1] == ["survived failure"]


@pytest.mark.parametrize(
    ("resource", "number", "cause", "limit"),
    [("shm", errno.ENOMEM, "host out of memory", None), ("fd", errno.ENFILE, "too many open files", None)],
)
def test_the_errno_tells_what_ran_out(job, resource, number, cause, limit):
    job.fail(resource, number)
    job.raises("OSError", errno=number)
    ending, _ = job.judged(1)
    assert (ending.cause, ending.limit) == (cause, limit)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("CUDA out of memory. Tried to allocate 2 GiB", "device out of memory"),
        ("Too many open files", "too many open files"),
    ],
)
def test_an_exception_that_can_mean_one_thing_needs_no_failed_call(job, message, cause):
    job.raises("RuntimeError", message)
    assert job.judged(1)[0].cause == cause


def test_one_kill_by_the_kernel_explains_one_death(job):
    job.fact("oom_kill", source="cgroup", kills=1)
    job.end_process(job.process(job.main, ["sort"]), -9)
    job.snapshot(job.time + 3)
    assert job.judged(-9)[0].cause == "killed"
