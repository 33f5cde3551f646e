"""The work interval of jobs that count nothing: imports, set-up, idle time and teardown are no part of it."""

import pytest
from support.synthetic_job import MIB, PACKAGES, SyntheticJob

from leaktrace.analysis.diagnosis import diagnose
from leaktrace.trace.file.reader import read

IMPORT = "<frozen importlib._bootstrap>:1176:_find_and_load"
LIBRARY, OWN = f"{PACKAGES}/tables/__init__.py:3:<module>", "/job/loop.py:3:<module>"


def grow(job, stack, seconds, turnover=0, cpu=None):
    """Keeps 10 MiB a second, and frees `turnover` times as much again."""
    for _ in job.ticks(seconds, cpu):
        job.add("heap", stack, MIB)
    job.churn(job.main, "heap", stack, round(10 * seconds * (1 + turnover)) * MIB)


def compute(job, stack, seconds, mib=1000):
    """Frees all that it allocates between two snapshots."""
    list(job.ticks(seconds))
    job.churn(job.main, "heap", stack, mib * MIB)


def import_libraries(job, seconds):
    """Ten modules, one after another, with moments in which they keep nothing."""
    for tick in job.ticks(seconds):
        module = f"{PACKAGES}/big/part{int(tick // seconds)}.py:1:<module>"
        statement = f"{PACKAGES}/big/__init__.py:{int(tick // seconds) + 1}:<module>"
        job.add("heap", job.line(1, IMPORT, statement, IMPORT, module), MIB * (tick % 4 == 0), int(tick % 4 == 0))


def judged(diagnosis):
    return pytest.approx((diagnosis.rounds.starts[0], diagnosis.rounds.ends[-1]), abs=0.45)


def leaks(diagnosis):
    return [(one.site.line, pytest.approx(one.growth / MIB, rel=0.1)) for one in diagnosis.findings]


@pytest.mark.parametrize("seconds", [3, 130])
def test_imports_are_start_up_however_long_they_take(job, seconds):
    import_libraries(job, seconds)
    compute(job, job.line(9), 3)
    diagnosis = job.diagnose()
    assert (diagnosis.verdict, judged(diagnosis)) == ("no leak", (seconds, seconds + 3))


@pytest.mark.parametrize("module", [LIBRARY, OWN])
def test_one_slow_module_is_start_up_if_work_follows_it(job, module):
    grow(job, job.line(1, IMPORT, module), 15, turnover=20)
    compute(job, job.line(9), 2)
    diagnosis = job.diagnose()
    assert (diagnosis.verdict, judged(diagnosis)) == ("no leak", (15, 17))


@pytest.mark.parametrize(("module", "imports"), [(OWN, 20), (LIBRARY, 2)])
def test_a_job_may_do_all_its_work_in_an_import(job, module, imports):
    import_libraries(job, imports)
    grow(job, job.line(2, IMPORT, module), 4)
    assert [finding.growth for finding in job.diagnose().findings] == [pytest.approx(10 * MIB, rel=0.1)]


@pytest.mark.parametrize("after", [0.5, 3])
@pytest.mark.parametrize("leaking", [False, True])
def test_a_late_import_is_no_leak_and_hides_none(job, leaking, after):
    loop = (lambda seconds: grow(job, job.line(9), seconds, 9)) if leaking else lambda s: compute(job, job.line(9), s)
    loop(5)
    grow(job, job.line(9, IMPORT, OWN), 6)
    loop(after)
    diagnosis = job.diagnose()
    assert (diagnosis.verdict, leaks(diagnosis)) == (("leak", [(9, 10)]) if leaking else ("no leak", []))


def test_a_job_that_is_stopped_in_its_imports_is_too_short(job):
    import_libraries(job, 20)
    grow(job, job.line(2, IMPORT, LIBRARY), 2)
    job.wait(3)
    assert diagnose(read(job.finish(-9))).verdict == "too short"


@pytest.mark.parametrize(
    ("status", "ran_out", "verdict"),
    [
        (-11, False, "too short"),
        (1, False, "too short"),
        (2, False, "too short"),
        (1, True, "leak"),
        (-9, False, "leak"),
    ],
)
def test_a_crash_in_a_growing_module_is_a_crash_in_the_imports_unless_memory_ran_out(job, status, ran_out, verdict):
    grow(job, job.line(1, IMPORT, OWN), 4)
    if ran_out:
        job.fact("failure", process=job.main, call="malloc", resource="heap", errno=12, requested=MIB, stack=0)
    assert diagnose(read(job.finish(status))).verdict == verdict


def compile_once(job, seconds, kept=0):
    """The compiler works under the loop's own line, and frees most of what it took."""
    stack = job.line(9, f"{PACKAGES}/jax/_src/compiler.py:300:backend_compile")
    blocks = 0
    for _ in job.ticks(seconds):
        job.add("heap", stack, 4 * MIB)
        blocks += 1
    job.add("heap", stack, kept - 4 * MIB * blocks, bool(kept) - blocks)


@pytest.mark.parametrize("again_at_the_end", [False, True])
def test_compiling_in_the_first_turns_of_a_loop_is_set_up(job, again_at_the_end):
    for _ in range(2):
        compile_once(job, 2)
        grow(job, job.line(9), 0.5, turnover=9)
    grow(job, job.line(9), 9.5, turnover=9)
    if again_at_the_end:
        compile_once(job, 0.5)
    diagnosis = job.diagnose()
    assert (diagnosis.rounds.starts[0], leaks(diagnosis)) == (pytest.approx(4.5, abs=0.3), [(9, 10)])


def test_compiling_that_goes_on_is_the_work(job):
    for _ in range(12):
        compile_once(job, 0.5, kept=10 * MIB)
        compute(job, job.line(9), 0.5)
    diagnosis = job.diagnose()
    assert (diagnosis.rounds.starts[0] < 0.5, leaks(diagnosis)) == (True, [(9, 10)])


@pytest.mark.parametrize(("before", "between", "after"), [(20, 0, 0), (0, 20, 0), (0, 0, 20)])
def test_idle_time_changes_neither_the_verdict_nor_the_rate(job, before, between, after):
    for seconds in (before, between):
        job.wait(seconds)
        grow(job, job.line(9), 3)
    job.wait(after)
    assert leaks(job.diagnose()) == [(9, 10)]


def test_a_wait_that_recurs_is_part_of_the_work(job):
    for _ in range(12):
        grow(job, job.line(9), 0.5)
        job.wait(2)
    assert leaks(job.diagnose()) == [(9, 2)]


@pytest.mark.parametrize("silence", ["busy", "no agent", "lost records"])
def test_a_cache_that_has_filled_is_not_a_leak_followed_by_idle_time(job, silence):
    for _ in range(40) if silence == "no agent" else job.ticks(4):
        job.add("heap", job.line(9), MIB)
        job.wait(0.1 * (silence == "no agent"))
    list(job.ticks(8)) if silence == "busy" else job.wait(8)
    diagnosis = diagnose(read(job.finish(lost_records=int(silence == "lost records"))))
    assert (diagnosis.verdict, diagnosis.rounds.ends[-1]) == ("no leak", pytest.approx(job.time, abs=0.3))


def test_working_off_a_backlog_is_neither_idle_time_nor_teardown(job):
    grow(job, job.line(9), 7)
    for _ in range(35):
        job.add("heap", job.line(9), -2 * MIB, -2)
        job.wait(0.1)
    diagnosis = job.diagnose()
    assert (diagnosis.verdict, diagnosis.rounds.ends[-1]) == ("no leak", pytest.approx(10.5))


@pytest.mark.parametrize("beneath", [(), ("/job/train.py:50:run",)])
@pytest.mark.parametrize("leaking", [False, True])
def test_loading_data_is_set_up(job, beneath, leaking):
    load, loop = (job.stack(*beneath, f"/job/train.py:{line}:main") for line in (5, 9))
    grow(job, load, 30, turnover=1)
    grow(job, loop, 3, turnover=99) if leaking else compute(job, loop, 3)
    diagnosis = job.diagnose()
    assert (leaks(diagnosis), judged(diagnosis)) == ([(9, 10)] * leaking, (30, 33))


def test_a_light_loop_after_heavy_loading_is_the_work(job):
    grow(job, job.line(5), 10, turnover=2)
    compute(job, job.line(9), 3, mib=10)
    assert job.diagnose().verdict == "no leak"


@pytest.mark.parametrize(("turnover", "seconds", "tail"), [(9, 6, 8), (0, 15, 2)])
def test_a_different_tail_does_not_hide_a_leak(job, turnover, seconds, tail):
    grow(job, job.line(9), seconds, turnover)
    for tick in job.ticks(tail):
        job.hold(job.main, "heap", job.line(20), MIB * (tick % 2 == 0), int(tick % 2 == 0))
    diagnosis = job.diagnose()
    assert (leaks(diagnosis), judged(diagnosis)) == ([(9, 10)], (0, seconds))


def test_the_exit_of_a_with_is_not_part_of_its_body(job):
    """As `asyncio.run` cancels the tasks that were left, on leaving its `with Runner()`."""
    runners = f"{PACKAGES}/loops/runners.py"
    job.add("heap", job.line(33, f"{runners}:189:run", f"{runners}:59:__enter__"), MIB)
    grow(job, job.line(33, f"{runners}:190:run", f"{runners}:118:start"), 5, turnover=9)
    grow(job, job.line(33, f"{runners}:189:run", f"{runners}:63:__exit__"), 4)
    assert judged(job.diagnose()) == (0, 5)


def test_a_function_that_loads_and_then_loops_counts_as_its_loop(job):
    for _ in job.ticks(2):
        job.add("heap", job.line(30, "/job/loop.py:5:main"), 20 * MIB)
    job.churn(job.main, "heap", job.line(30, "/job/loop.py:5:main"), 400 * MIB)
    grow(job, job.line(30, "/job/loop.py:9:main"), 5, turnover=9)
    grow(job, job.line(31), 4)
    assert judged(job.diagnose()) == (2, 7)


def test_a_brief_heavy_loop_is_not_the_work_of_a_long_job(job):
    grow(job, job.line(5), 2, turnover=99)
    grow(job, job.line(9), 10, turnover=4)
    assert leaks(job.diagnose()) == [(9, 10)]


def test_many_statements_that_each_leak_are_the_rounds_themselves(job):
    for line in range(10):
        stack = job.stack(f"/job/train.py:{line + 10}:<module>", "/job/train.py:3:trial")
        for tick in job.ticks(2):
            job.add("heap", stack, 8 * MIB if tick == 10 else 1)
    assert [finding.site.line for finding in job.diagnose().findings] == [3]


def test_a_thread_without_python_frames_does_not_join_set_up_and_loop(job):
    for line, seconds in ((5, 20), (9, 4)):
        for _ in job.ticks(seconds):
            job.add("heap", job.line(line), MIB if line == 5 else 1)
            job.add("heap", job.stack("libblas.so!worker"), 1)
    assert judged(job.diagnose()) == (20, 24)


def test_a_job_that_only_starts_programs_does_not_take_their_imports_for_its_own(job):
    for _ in range(12):
        child = job.process(job.main, ["python", "-c", "import tables"])
        job.fact("role", process=child, role="worker")
        for _ in job.ticks(0.5):
            job.add("heap", job.stack("<string>:1:<module>", IMPORT), MIB, process=child)
        job.end_process(child)
    assert job.diagnose().verdict == "no leak"


@pytest.mark.parametrize("traced", [True, False])
def test_a_release_that_takes_many_snapshots_is_teardown(tmp_path, traced):
    job = SyntheticJob(tmp_path / "a.ltrace")
    job.fact("process", process=job.main, traced=traced)
    for mib in [*range(100), *range(92, 0, -8)]:
        job.hold(job.main, "heap", job.line(9), mib * MIB) if traced else job.resident(job.main, mib * MIB)
        job.wait(0.1)
    diagnosis = job.diagnose()
    assert [finding.growth for finding in diagnosis.findings] == [pytest.approx(10 * MIB, rel=0.05)]
    assert diagnosis.rounds.ends[-1] == pytest.approx(10, abs=0.05)


def test_a_machine_that_becomes_busy_does_not_bend_a_leak(job):
    for cpu, seconds in ((1, 4), (0.2, 20)):
        for _ in job.ticks(seconds, cpu):
            job.add("heap", job.line(9), round(cpu * MIB))
    floors = job.diagnose().findings[0].floors
    assert floors[len(floors) // 2] == pytest.approx(40 * MIB, rel=0.1)


def test_a_job_that_mostly_waits_is_not_measured_by_its_few_busy_moments(job):
    for cpu, seconds in ((0.01, 5), (1, 0.5), (0.01, 5)):
        grow(job, job.line(9), seconds, cpu=cpu)
    diagnosis = job.diagnose()
    assert (leaks(diagnosis), len(diagnosis.rounds.starts)) == ([(9, 10)], 18)


def helper(job, caller):
    return job.stack(f"/job/train.py:{caller}:main", "/job/train.py:3:load")


@pytest.mark.parametrize("blocks", [1, 1_000_000])
def test_freeing_a_buffer_of_the_set_up_does_not_hide_a_leak_at_its_line(job, blocks):
    job.hold(job.main, "heap", helper(job, 6), 150 * MIB, blocks)
    for epoch, _ in job.epochs():
        job.add("heap", helper(job, 8), 5 * MIB)
        if epoch == 8:
            job.release(job.main, "heap", helper(job, 6))
    (finding,) = job.diagnose().findings
    assert finding.floors == tuple(10.0 * MIB * epoch for epoch in range(12))


def test_a_full_buffer_whose_items_are_replaced_is_no_leak(job):
    job.hold(job.main, "heap", helper(job, 6), 150 * MIB, 30)
    for _ in job.epochs():
        job.add("heap", helper(job, 8), 5 * MIB)
        job.add("heap", helper(job, 6), -5 * MIB, -1)
    assert job.diagnose().verdict == "no leak"


def test_small_blocks_that_are_replaced_are_no_leak_though_each_stack_has_one_sample(tmp_path):
    job = SyntheticJob(tmp_path / "a.ltrace", sample_bytes=256 << 10)
    for caller in range(240):
        job.hold(job.main, "heap", helper(job, 100 + caller), 256 << 10, 4096)
    for number, _ in enumerate(job.epochs()):
        for caller in range(10 * number, 10 * number + 10):
            job.release(job.main, "heap", helper(job, 100 + caller))
            job.add("heap", helper(job, 8), 256 << 10, 4096)
    assert job.diagnose().verdict == "no leak"


@pytest.mark.parametrize(("mapped", "times", "leaking"), [(500, 1, False), (1, 1, True), (5000, 100, True)])
def test_a_segment_that_fills_is_no_leak_but_one_that_is_extended_is(job, mapped, times, leaking):
    job.churn(job.main, "shm", job.line(9), mapped * MIB, times)
    for tick in job.ticks(10):
        job.hold(job.main, "shm", job.line(9), (tick + 1) * MIB)
    assert leaks(job.diagnose()) == [(9, 10)] * leaking


def test_rounds_begin_after_imports_that_a_little_work_came_before(job):
    compute(job, job.line(9), 2)
    import_libraries(job, 10)
    compute(job, job.line(9), 8)
    assert judged(job.diagnose()) == (12, 20)


def test_work_in_an_import_may_come_seldom_and_end_in_a_wait(job):
    for tick in job.ticks(30):
        job.add("heap", job.line(2, IMPORT, OWN), 8 * MIB * (tick % 30 == 0), int(tick % 30 == 0))
    job.wait(20)
    assert job.diagnose().verdict == "leak"


def test_stacks_without_frames_do_not_make_work_of_imports(job):
    for tick in job.ticks(20):
        job.add("heap", job.line(1, IMPORT) if tick % 4 == 0 else job.stack("libblas.so!worker"), 1)
    assert job.diagnose().verdict == "too short"


def test_the_work_between_frequent_imports_counts(job):
    for tick in job.ticks(10):
        job.add("heap", job.line(9, IMPORT) if tick % 10 == 0 else job.line(9), 1 if tick % 10 == 0 else MIB)
    assert leaks(job.diagnose()) == [(9, 10)]


def test_a_loop_that_keeps_nothing_is_work_between_two_imports(job):
    import_libraries(job, 5)
    compute(job, job.line(9), 5)
    job.add("heap", job.line(20, IMPORT), MIB)
    job.wait(0.1)
    assert job.diagnose().verdict == "no leak"


def test_the_stalls_of_slow_imports_are_not_the_rhythm_of_the_work(job):
    for line in range(8):
        job.wait(3)
        job.add("heap", job.line(line + 10, IMPORT), MIB)
    job.wait(0.1)
    for _ in range(2):
        grow(job, job.line(9), 3)
        job.wait(6)
    assert leaks(job.diagnose()) == [(9, 10)]


def test_the_cpu_time_of_a_late_import_is_no_work(job):
    for stack, seconds in ((job.line(9), 3), (job.line(9, IMPORT), 12), (job.line(9), 3)):
        grow(job, stack, seconds, cpu=1)
    diagnosis = job.diagnose()
    assert (leaks(diagnosis), len(set(diagnosis.findings[0].floors))) == ([(9, 10)], 18)


def test_a_slow_uneven_decline_is_no_teardown(job):
    for tick in job.ticks(20):
        job.hold(job.main, "heap", job.line(9), (min(tick, 200 - tick) + 10 * (tick % 2)) * MIB)
    assert job.diagnose().rounds.ends[-1] == pytest.approx(20)


def test_the_silence_of_a_damaged_trace_is_not_idle_time(job):
    grow(job, job.line(9), 4)
    job.wait(8)
    recording = job.recording()
    recording.jobs[0].holes.append((6.0, 6.1))
    assert diagnose(recording).verdict == "no leak"


@pytest.mark.parametrize(("start", "end", "ends_the_work"), [(0, 170, True), (0, 50, False), (150, 170, False)])
def test_the_work_ends_with_a_rank_but_not_with_another_program(tmp_path, start, end, ends_the_work):
    job = SyntheticJob(tmp_path / "a.ltrace", command=["bash", "run.sh"])
    rank = job.process(job.main, ["python", "train.py"], environment={"RANK": "0"})
    for tick in job.ticks(20):
        job.add("heap", job.line(9), MIB, process=rank)
        if tick == start:
            other = job.process(job.main, ["python", "train.py"], environment={"RANK": "1"})
        if tick == end:
            job.end_process(other)
    assert job.diagnose().rounds.ends[-1] == pytest.approx(17 if ends_the_work else 20, abs=0.15)


def test_a_second_of_work_is_too_short_however_many_snapshots_it_has(job):
    for _ in range(50):
        job.add("heap", job.line(9), MIB)
        job.snapshot(job.time + 0.02)
    assert job.diagnose().reason.startswith("The job worked for 1.0 s after its start-up")


@pytest.mark.parametrize(("seconds", "rounds"), [(2, 9), (4, 12), (7.2, 14), (20, 18)])
def test_a_round_of_time_has_several_snapshots(job, seconds, rounds):
    grow(job, job.line(9), seconds)
    assert len(job.diagnose().rounds.starts) == rounds
