"""Epochs and phases from the agent's facts."""

import pytest
from support.synthetic_job import EVAL, TRAIN

from leaktrace.errors import LeaktraceError

SECOND_LOADER = 3


def run_pass(job, label, seconds=1.0, **end):
    fields = job.start_pass(label)
    job.snapshot(job.time + seconds)
    job.end_pass(fields, **end)


def starts(schedule):
    return schedule.frame().groupby("epoch").start.min().round(6).to_dict()


def test_an_epoch_spans_training_and_evaluation(job):
    run_pass(job, EVAL)  # a check before training
    for _ in range(2):
        run_pass(job, TRAIN, 3)
        run_pass(job, EVAL)
    schedule = job.schedule()
    rows = [(-1, "eval", 0, 1), (0, "train", 1, 4), (0, "eval", 4, 5), (1, "train", 5, 8), (1, "eval", 8, 9)]
    assert list(schedule.frame().itertuples(index=False)) == [(job.main, *row) for row in rows]
    assert [schedule.epoch_end(0), schedule.epoch_end(1)] == [5, 9]
    assert schedule.phase_of([TRAIN, EVAL, 0]).tolist() == ["train", "eval", "other"]
    with pytest.raises(LeaktraceError, match="epochs 0 to 1"):
        schedule.epoch_end(2)


def test_workers_take_the_epoch_and_phase_of_their_pass(job):
    worker = job.process(job.process(job.main))
    for _ in range(2):
        run_pass(job, TRAIN)
        run_pass(job, EVAL)
    epochs, phases = job.schedule().locate([worker] * 3, [0.5, 3.5, 9])
    assert (epochs.tolist(), phases.tolist()) == ([0, 1, -1], ["train", "eval", "other"])


def test_loaders_that_take_turns_make_one_epoch(job):
    for _ in range(3):
        run_pass(job, TRAIN)
        run_pass(job, SECOND_LOADER)
    assert starts(job.schedule()) == {0: 0, 1: 2, 2: 4}


def test_a_nested_loader_starts_no_epoch(job):
    for _ in range(2):
        outer = job.start_pass(TRAIN)
        for _ in range(4):
            run_pass(job, SECOND_LOADER)
        job.end_pass(outer)
    assert starts(job.schedule()) == {0: 0, 1: 4}


def test_epochs_go_on_when_training_moves_to_another_loader(job):
    for label in (TRAIN, TRAIN, SECOND_LOADER, SECOND_LOADER):
        run_pass(job, label)
    assert starts(job.schedule()) == {0: 0, 1: 1, 2: 2, 3: 3}


def test_evaluation_every_few_steps_interrupts_one_endless_pass(job):
    job.fact("pass_trains", **job.start_pass(TRAIN))
    for _ in range(2):
        job.snapshot(job.time + 2)
        run_pass(job, EVAL)
    schedule = job.schedule()
    assert schedule.epochs == 1
    assert schedule.frame().phase.tolist() == ["train", "eval", "train", "eval"]


def test_if_nothing_trains_the_first_recurring_loader_leads(job):
    run_pass(job, SECOND_LOADER, trained=False)
    for _ in range(2):
        run_pass(job, EVAL)
    assert starts(job.schedule()) == {0: 1, 1: 2}


def test_thinned_passes_still_count(job):
    run_pass(job, TRAIN)
    job._numbers[job.main, TRAIN] = 10
    run_pass(job, TRAIN)
    assert starts(job.schedule()) == {0: 0, 10: 1}


def test_an_abandoned_pass_ends_when_it_was_last_used(job):
    run_pass(job, TRAIN, 5, how="abandoned", idle=3)
    assert job.schedule().last_pass_end(job.main) == 2


def test_the_users_marks_win_over_loaders(job):
    for number in range(2):
        job.fact("epoch", process=job.main, number=number, source="mark")
        run_pass(job, TRAIN)
        job.fact("label", process=job.main, label=9, phase="export")
        job.fact("phase_start", process=job.main, label=9, phase="export")
        run_pass(job, TRAIN)
        job.fact("phase_end", process=job.main, label=9, phase="export")
    schedule = job.schedule()
    assert starts(schedule) == {0: 0, 1: 2}
    assert schedule.frame().phase.tolist() == ["train", "export"] * 2
    assert schedule.phase_of([9]).tolist() == ["export"]
