"""Rounds are counted in the job's own work, and end where that work does."""

import pytest
from support.synthetic_job import EVAL, MIB, TRAIN, SyntheticJob

from leaktrace.analysis.diagnosis import diagnose
from leaktrace.analysis.leaks.rounds import cut_last_stretch, cut_rounds
from leaktrace.analysis.schedule.epochs import find_schedule
from leaktrace.analysis.usage.totals import Totals
from leaktrace.trace.file.reader import read


def steps(job, count, kept=0, seconds=0.1, line=9, **where):
    for _ in range(count):
        job.add("heap", job.line(line), kept * MIB, int(kept > 0), **where)
        job.count(seconds=seconds)


def evaluate(job, seconds=0.3, kept=0):
    evaluation = job.start_pass(EVAL)
    job.add("heap", job.line(20), kept * MIB, int(kept > 0))
    job.wait(seconds)
    job.end_pass(evaluation)


def epoch(job, count, how="exhausted", **arguments):
    training = job.start_pass(TRAIN)
    job.fact("pass_trains", **training)
    steps(job, count, **arguments)
    if how:
        job.end_pass(training, how)


def mark(job, number):
    job.fact("epoch", process=job.main, number=number)
    job.snapshot(job.time + 0.001, "mark")


def rates(finding):
    return {unit: pytest.approx(growth / MIB, rel=0.06) for unit, growth in finding.rates}


def cuts(path, resource="host"):
    recording = read(path)
    arguments = recording, find_schedule(recording), Totals(recording)
    return cut_rounds(*arguments), cut_last_stretch(*arguments, resource)


@pytest.mark.parametrize("paces", [(0.1, 0.1), (0.001, 0.001), (0.05, 1.0), (1.0, 0.05)])
def test_the_machines_pace_changes_no_floor(job, paces):
    for seconds in paces:
        steps(job, 90, kept=1, seconds=seconds)
    diagnosis = job.diagnose()
    (finding,) = diagnosis.findings
    assert (diagnosis.rounds.unit, finding.per, rates(finding)["step"]) == ("step", "second", 1)
    assert diagnosis.rounds.firsts == tuple(range(0, 180, 10))
    assert finding.floors[1:] == tuple(done * MIB for done in range(10, 180, 10))


def test_a_slow_first_step_does_not_set_the_pace(job):
    training = job.start_pass(TRAIN)
    job.wait(30)
    steps(job, 100, kept=1)
    job.end_pass(training)
    assert rates(job.diagnose().findings[0]) == {"second": 10, "step": 1, "epoch": 100}


def test_one_epoch_is_judged_by_its_evaluations(job):
    training = job.start_pass(TRAIN)
    for _ in range(12):
        steps(job, 7)
        evaluate(job, kept=8)
    job.end_pass(training)
    diagnosis = job.diagnose()
    assert (diagnosis.rounds.unit, diagnosis.rounds.firsts, diagnosis.rounds.starts[0]) == (
        "evaluation",
        tuple(range(12)),
        0,
    )
    assert rates(diagnosis.findings[0]) == {"second": 8, "evaluation": 8, "step": 8 / 7, "epoch": 96}
    assert dict(diagnosis.rounds.counts) == {"epoch": 1, "evaluation": 12, "step": 84}


def test_evaluations_that_all_come_at_the_end_are_not_the_cycle(job):
    epoch(job, 100, kept=1)
    for _ in range(8):
        evaluate(job)
    diagnosis = job.diagnose()
    assert (diagnosis.rounds.unit, rates(diagnosis.findings[0])) == ("step", {"second": 10, "step": 1, "epoch": 100})


def test_what_one_long_evaluation_gathers_is_not_judged(job):
    epoch(job, 20)
    evaluation = job.start_pass(EVAL)
    for _ in job.ticks(40):
        job.add("heap", job.line(20), MIB)
    job.end_pass(evaluation)
    diagnosis = job.diagnose()
    assert (diagnosis.verdict, diagnosis.rounds.unit) == ("no leak", "step")


def test_few_evaluations_give_no_rate_unless_they_span_a_cycle(job):
    training = job.start_pass(TRAIN)
    steps(job, 40, kept=1)
    evaluate(job, 3)
    steps(job, 40, kept=1)
    job.end_pass(training)
    assert "evaluation" not in rates(job.diagnose().findings[0])


@pytest.mark.parametrize("epochs", [2, 3, 5])
@pytest.mark.parametrize("kept", [0, 1])
def test_a_few_epochs_get_a_verdict_though_each_empties_a_buffer(job, epochs, kept):
    for _ in range(epochs):
        training = job.start_pass(TRAIN)
        for _ in range(40):
            job.add("heap", job.line(5), 5 * MIB)
            steps(job, 1, kept)
        job.end_pass(training)
        job.release(job.main, "heap", job.line(5))
        job.wait(0.1)
    diagnosis = job.diagnose()
    assert diagnosis.verdict == ("leak" if kept else "no leak")
    assert [(one.site.line, rates(one)["epoch"]) for one in diagnosis.findings] == [(9, 40)] * kept


@pytest.mark.parametrize("epochs", [3, 6])
@pytest.mark.parametrize("last", [3, 12])
def test_a_last_epoch_that_was_left_does_not_shorten_the_others(job, epochs, last):
    for _ in range(epochs):
        epoch(job, 16, kept=1)
    epoch(job, last, how="abandoned", kept=1)
    by_unit = dict(job.diagnose().findings[0].rates)
    assert (by_unit["step"] / MIB, by_unit["epoch"] / MIB) == pytest.approx((1, 16), rel=0.02)


@pytest.mark.parametrize("batches", [0, 1])
def test_a_training_pass_that_was_left_at_once_is_no_evaluation(job, batches):
    for _ in range(6):
        epoch(job, 16, kept=1)
    job.fact("pass_end", **job.start_pass(TRAIN), how="abandoned", batches=batches, trained=False)
    assert dict(job.diagnose().rounds.counts) == {"epoch": 6, "step": 96}


def test_a_server_is_judged_by_its_requests_whenever_they_come(job):
    for pause in (5, 1, 30):
        for _ in range(40):
            job.add("heap", job.line(9), MIB)
            job.count("response", 0.02)
        job.wait(pause)
    diagnosis = job.diagnose()
    assert (diagnosis.rounds.unit, rates(diagnosis.findings[0])["request"]) == ("request", 1)


def test_a_servers_work_goes_on_when_its_busiest_process_is_replaced(job):
    for requests in (60, 50):
        worker = job.process(job.main)
        job.fact("role", process=worker, role="worker")
        for done in range(1, requests + 1):
            job.wait(0.1)
            job.fact("count", process=worker, of="response", total=done, idle=0)
        job.end_process(worker)
    assert job.diagnose().rounds.ends[-1] == pytest.approx(11)


def test_a_job_that_counts_its_work_in_an_import_is_judged_though_it_crashes(job):
    for _ in range(40):
        job.add(
            "heap", job.line(1, "<frozen importlib._bootstrap>:1176:_find_and_load", "/job/loop.py:3:<module>"), MIB
        )
        job.count()
    assert rates(diagnose(read(job.finish(1))).findings[0])["step"] == 1


def test_what_is_missing_is_said_in_steps(job):
    steps(job, 4, kept=50, seconds=5)
    rounds, _ = cuts(job.finish())
    assert rounds.shortfall.reason == "4 steps are too few to tell a leak from warm-up."
    assert dict(rounds.shortfall.work) == {"second": pytest.approx(40), "step": pytest.approx(8)}


@pytest.mark.parametrize(
    ("counted", "after", "unit"), [(2, 5, "second"), (20, 5, "step"), (20, 30, "second"), (100, 30, "step")]
)
def test_steps_may_be_only_a_prelude_to_work_that_nothing_counts(job, counted, after, unit):
    steps(job, counted)
    for _ in job.ticks(after):
        job.add("heap", job.line(20), MIB)
    assert job.diagnose().rounds.unit == unit


def test_a_long_wait_after_the_steps_is_not_the_work(job):
    for _ in job.ticks(3):
        steps(job, 1, kept=1, seconds=0.001)
    job.wait(60)
    assert job.diagnose().rounds.unit == "step"


def test_rounds_cover_ten_thousand_epochs_of_which_few_were_told(job):
    for number in range(0, 10_000, 25):
        job.hold(job.main, "heap", job.line(9), max(number - 3000, 0) * MIB // 25)
        mark(job, number)
        job.time += 0.025
    diagnosis = job.diagnose()
    assert diagnosis.rounds.firsts[-1] > 9900
    assert diagnosis.findings[0].growth == pytest.approx(MIB / 25, rel=0.05)


def test_what_follows_the_last_marked_epoch_is_no_part_of_it(job):
    for number in range(8):
        mark(job, number)
        job.add("heap", job.line(9), 8 * MIB)
        job.wait(0.5)
    job.add("heap", job.line(30), 500 * MIB)
    job.release(job.main, "heap", job.line(9))
    job.wait(10)
    diagnosis = job.diagnose()
    assert (diagnosis.rounds.unit, rates(diagnosis.findings[0])["epoch"]) == ("epoch", 8)
    assert diagnosis.rounds.ends[-1] == pytest.approx(4, abs=0.05)


def test_leaving_the_loop_frees_nothing_that_counts(job):
    for number in range(8):
        mark(job, number)
        job.add("heap", job.line(9), 8 * MIB)
        job.wait(0.1 if number == 7 else 0.8)
    for _ in range(7):
        job.add("heap", job.line(9), -5 * MIB, 0)
        job.wait(0.1)
    assert job.diagnose().findings[0].floors == tuple(8.0 * MIB * number for number in range(8))


@pytest.mark.parametrize(
    ("last", "how", "status", "expected"),
    [(3, "exhausted", 0, 8), (3, "abandoned", 0, 8), (3, "abandoned", 1, 7), (3, None, -9, 7), (9, None, -9, 8)],
)
def test_a_last_epoch_that_was_cut_off_is_left_out(job, last, how, status, expected):
    for _ in range(7):
        epoch(job, 10)
    epoch(job, last, how)
    assert len(cuts(job.finish(status))[0]) == expected


def test_an_unfinished_epoch_gives_no_rate_for_each_epoch(job):
    epoch(job, 60, how=None, kept=1)
    assert rates(diagnose(read(job.finish(-9))).findings[0]) == {"second": 10, "step": 1}


def test_the_work_ends_when_the_first_worker_dies(job):
    worker = job.process(job.main)
    job.fact("role", process=worker, role="worker")
    epoch(job, 60, how=None, kept=5, process=worker)
    job.end_process(worker, -9)
    steps(job, 40)
    diagnosis = diagnose(read(job.finish(1)))
    assert [(one.role, rates(one)["step"]) for one in diagnosis.findings] == [("worker", 5)]
    assert diagnosis.rounds.ends[-1] == pytest.approx(6, abs=0.15)


@pytest.mark.parametrize("earlier", [0, 4])
def test_the_last_stretch_is_the_climb_that_ended_the_job(job, earlier):
    for _ in range(8):
        epoch(job, 60, kept=earlier)
        job.release(job.main, "heap", job.line(9))
        job.wait(0.1)
    start = job.time
    epoch(job, 40, how=None, kept=8)
    top = job.time
    steps(job, 10)
    whole, last = cuts(job.finish(-9))
    assert (whole.unit, last.unit) == ("epoch", "step")
    assert (last.edges[0], last.edges[-1]) == pytest.approx((start + 0.4, top), abs=0.15)


def test_the_last_stretch_is_of_the_resource_that_ran_out(job):
    for tick in job.ticks(20):
        job.add("fd", job.line(9), count=int(tick >= 150))
    path = job.finish(1)
    assert cuts(path)[1] is None
    assert cuts(path, "fd")[1].edges[0] == pytest.approx(15.5, abs=0.15)


@pytest.mark.parametrize(("status", "climb"), [(0, 40), (-9, 3)])
def test_there_is_no_last_stretch_without_a_failure_or_for_a_sudden_one(job, status, climb):
    epoch(job, 60)
    epoch(job, climb, how=None, kept=100)
    assert cuts(job.finish(status))[1] is None


def test_the_last_round_ends_before_the_first_of_its_workers_does(job):
    workers = [job.process(job.main) for _ in range(4)]
    for worker in workers:
        job.fact("role", process=worker, role="worker")
    job.wait(0.1)
    for number, label in job.epochs():
        for worker in workers:
            job.add("heap", job.line(9), 4 * MIB, process=worker)
        job.add("heap", job.line(30), 500 * MIB * (number == 11), int(number == 11))
        if (number, label) == (11, EVAL):
            job.end_process(workers[0])
    assert job.diagnose().findings[0].floors == tuple(32.0 * MIB * number for number in range(12))


def test_rounds_begin_at_epochs_that_have_a_snapshot(job):
    for number in range(0, 4000, 8):
        job.hold(job.main, "heap", job.line(9), number * MIB)
        job.time += 0.01
        mark(job, number)
    diagnosis = job.diagnose()
    assert diagnosis.findings[0].floors == tuple(number * MIB for number in diagnosis.rounds.firsts)


@pytest.mark.parametrize("source", ["keras", "mark"])
def test_an_evaluation_that_ends_a_trainers_one_epoch_is_not_judged(job, source):
    training = {"process": job.main, "stage": "train", "label": 3, "number": 0}
    evaluation = {**training, "stage": "evaluate", "label": 4}
    job.fact("stage_start", **training)
    job.fact("epoch", process=job.main, number=0, source=source)
    steps(job, 30, kept=1)
    job.fact("stage_start", **evaluation)
    for _ in job.ticks(40):
        job.add("heap", job.line(20), MIB)
    job.fact("stage_end", **evaluation)
    job.fact("stage_end", **training)
    job.wait(0.1)
    (finding,) = job.diagnose().findings
    assert (finding.site.line, rates(finding)["step"]) == (9, 1)
    assert rates(finding).get("epoch") == (30 if source == "keras" else None)


def test_another_programs_work_does_not_make_a_prelude_of_the_steps(tmp_path):
    job = SyntheticJob(tmp_path / "a.ltrace", command=["bash", "run.sh"])
    trainer, other = (job.process(job.main, ["python", name]) for name in ("train.py", "serve.py"))
    for tick in range(400):
        job.wait(0.1)
        job.add("heap", job.line(20), 1, process=other)
        if tick < 20:
            job.fact("count", process=trainer, of="update", total=tick + 1, idle=0)
            job.fact("heap_stats", process=trainer, used=0, free=0)
    assert job.diagnose().rounds.unit == "step"


def test_a_last_epoch_is_whole_though_a_busy_machine_slowed_most_others(job):
    for number, seconds in enumerate((0.5, 2, 2, 2, 2, 0.5)):
        mark(job, number)
        job.wait(seconds)
    assert job.diagnose().rounds.unit == "epoch"


def test_the_snapshot_of_a_mark_is_in_its_epoch_however_its_time_is_rounded(job):
    for number in range(8):
        job.hold(job.main, "heap", job.line(9), 8 * number * MIB)
        job.snapshot(job.time + 0.5, "mark")
        job.fact("epoch", job.time + 1e-6, process=job.main, number=number)
        job.add("heap", job.line(9), 100 * MIB)
        job.wait(0.5)
    job.wait(0.5)
    assert job.diagnose().findings[0].floors == tuple(8.0 * MIB * number for number in range(8))


def test_the_last_stretch_ends_before_a_failing_job_frees_its_device(job):
    for tick in job.ticks(10.3):
        job.hold(job.main, "device", job.line(9), tick * MIB * (tick < 100), device="gpu:0", level="reserved")
    assert cuts(job.finish(1), "device")[1].edges[-1] == pytest.approx(10)


def test_the_last_stretch_goes_on_past_earlier_peaks(job):
    for tick in job.ticks(9.9):
        job.hold(job.main, "heap", job.line(9), tick * MIB * (1 + tick % 2))
    assert cuts(job.finish(1))[1].edges[-1] == pytest.approx(9.8)
