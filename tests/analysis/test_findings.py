"""Whole diagnoses of synthetic traces: one finding for each cause, with the right figures."""

import numpy as np
import pytest
from support.synthetic_job import EVAL, GIB, MIB, PACKAGES, TRAIN, SyntheticJob

LOADER = f"{PACKAGES}/paddle/io/dataloader/dataloader_iter.py:400:__init__"
LAYER = f"{PACKAGES}/paddle/nn/functional/common.py:1900:linear"


def test_a_leak_has_its_line_phase_rate_and_forecast(job):
    for _, label in job.epochs():
        if label == EVAL:
            job.add("heap", job.line(41), 18 * MIB, label=label)
    diagnosis = job.diagnose()
    (finding,) = diagnosis.findings
    assert (diagnosis.verdict, finding.resource, finding.site.line) == ("leak", "heap", 41)
    assert (finding.phase, finding.role, finding.rank, finding.per) == ("eval", "main", None, "epoch")
    assert finding.low <= finding.growth == 18 * MIB <= finding.high
    assert finding.floors == tuple(18.0 * MIB * epoch for epoch in range(12))
    assert finding.forecast.limit == "host"
    assert finding.forecast.epochs == pytest.approx(12 * GIB / (18 * MIB))
    assert finding.forecast.seconds == pytest.approx(10 * finding.forecast.epochs)


def test_what_is_freed_in_each_epoch_is_no_leak(job):
    job.add("heap", job.line(3), 400 * MIB)
    for epoch, label in job.epochs():
        job.hold(job.main, "heap", job.line(41), (label == EVAL) * (100 + 10 * epoch) * MIB)
    diagnosis = job.diagnose()
    assert (diagnosis.verdict, diagnosis.findings) == ("no leak", ())
    assert diagnosis.smallest_leak == pytest.approx(0.4 * MIB, rel=0.02)
    assert [(level.resource, level.amount) for level in diagnosis.steady] == [("heap", 400 * MIB)]
    assert diagnosis.peaks[0].amount == 610 * MIB


def test_growth_too_small_to_matter_is_listed_but_no_alarm(job):
    for _ in job.epochs():
        job.add("heap", job.line(7), 100 << 10)
    diagnosis = job.diagnose()
    assert diagnosis.verdict == "no leak"
    assert [(one.site.line, one.growth) for one in diagnosis.growing] == [(7, 200 << 10)]


def test_growth_that_would_take_under_a_hundredth_of_the_limit_in_a_week_is_no_alarm(job):
    for _ in job.epochs(seconds=24 * 3600):
        job.add("heap", job.line(7), 5 * MIB)
    diagnosis = job.diagnose()
    assert diagnosis.verdict == "no leak"
    assert diagnosis.smallest_leak == pytest.approx(16 * GIB / 100 / 7)


def test_three_short_epochs_are_too_few(job):
    for _ in job.epochs(3, seconds=2):
        job.add("heap", job.line(7), 50 * MIB)
    diagnosis = job.diagnose()
    assert (diagnosis.verdict, diagnosis.findings, diagnosis.more_epochs) == ("too short", (), 4)
    assert diagnosis.more_seconds == pytest.approx(8)


def test_a_trace_with_no_snapshots_is_too_short(job):
    from leaktrace.analysis.diagnosis import diagnose
    from leaktrace.trace.file.reader import read

    assert diagnose(read(job.cut())).verdict == "too short"


def test_without_a_loader_rounds_are_windows_after_the_imports(job):
    importing = job.line(1, "<frozen importlib._bootstrap>:1176:_find_and_load")
    for tenth in range(1, 100):
        job.add("heap", *((importing, 10 * MIB) if tenth <= 60 else (job.line(9), MIB)))
        job.snapshot(tenth / 10)
    diagnosis = job.diagnose()
    (finding,) = diagnosis.findings
    assert (finding.site.line, finding.per, finding.phase) == (9, "second", None)
    assert finding.growth == pytest.approx(10 * MIB, rel=0.05)
    assert diagnosis.rounds.starts[0] == pytest.approx(6)


def test_a_job_that_only_imports_is_too_short(job):
    for tenth in range(1, 60):
        job.add("heap", job.line(1, "<frozen importlib._bootstrap>:1176:_find_and_load"), 10 * MIB)
        job.snapshot(tenth / 10)
    assert job.diagnose().verdict == "too short"


def test_a_leak_is_found_though_returning_from_main_frees_it(job):
    for tenth in range(1, 100):
        job.hold(job.main, "heap", job.line(9), tenth * MIB * (tenth < 88))
        job.snapshot(tenth / 10)
    assert [finding.site.line for finding in job.diagnose().findings] == [9]


def test_the_jump_after_lost_records_is_no_leak(job):
    """The rows stand still in a gap, here at the top of a swing that ends ever higher."""
    for epoch, label in job.epochs():
        job.hold(job.main, "heap", job.line(9), (epoch >= 6) * epoch * 20 * MIB)
        if (epoch, label) == (6, TRAIN):
            job.fact("gap", process=job.main, lost=1, open=True)
    diagnosis = job.diagnose()
    assert (diagnosis.verdict, len(diagnosis.rounds.starts)) == ("too short", 12)
    assert "Records were lost" in diagnosis.reason


def test_the_layers_of_a_graph_are_one_finding(job):
    for _, label in job.epochs():
        for line in range(10, 50):
            job.add("heap", job.line(line, LAYER), (label == EVAL) * (MIB if line == 20 else MIB // 4), label=label)
    (finding,) = job.diagnose().findings
    assert finding.site.line == 20
    assert finding.growth == pytest.approx(MIB + 39 * MIB / 4)
    assert sum(growth for _, growth in finding.stacks) == pytest.approx(finding.growth)


def test_a_leak_spread_over_many_small_sites_is_found_in_their_sum(job):
    for _ in job.epochs():
        for line in range(100):
            job.add("heap", job.line(line + 1), (20 if line == 30 else 10) << 10)
    (finding,) = job.diagnose().findings
    assert (finding.site.line, finding.growth) == (31, 2 * 1010 << 10)


def test_an_array_that_two_callers_rebuild_in_turn_is_found(job):
    callers = {label: job.stack(f"/job/train.py:{label}:main", "/job/metric.py:8:update") for label in (TRAIN, EVAL)}
    for step, (_, label) in enumerate(job.epochs()):
        job.release(job.main, "heap", callers[TRAIN + EVAL - label])
        job.hold(job.main, "heap", callers[label], step * MIB)
    (finding,) = job.diagnose().findings
    assert (finding.site.line, finding.growth) == (8, 2 * MIB)


def test_separate_causes_are_ranked_by_which_ends_the_job_first(job):
    for _ in job.epochs():
        job.add("heap", job.line(10), 5 * MIB)
        job.add("heap", job.line(20), 50 * MIB)
        job.add("fd", job.line(30), count=20)
    findings = job.diagnose().findings
    assert [(one.resource, one.site.line) for one in findings] == [("fd", 30), ("heap", 20), ("heap", 10)]
    assert (findings[0].forecast.limit, findings[0].growth) == ("fd", 40)


def test_abandoned_workers_are_one_finding_with_all_that_they_hold(job):
    loop = job.line(24, LOADER)
    for _, label in job.epochs(how="abandoned"):
        if label == TRAIN:
            for _ in range(2):
                worker = job.process(job.main, origin=loop)
                job.add("process", loop, 30 * MIB, label=label)
                job.add("heap", job.stack("/job/data.py:5:load", origin=loop), 9 * MIB, process=worker, label=label)
                job.add("fd", 1, count=20, process=worker)
                job.add("thread", 1, process=worker)
            job.add("thread", loop, count=6, label=label)
            job.add("shm", job.line(25, LOADER), 4 * MIB, label=label)
    (finding,) = job.diagnose().findings
    assert (finding.resource, finding.growth, finding.site.line) == ("process", 2, 24)
    parts = {part.resource: part.growth for part in finding.parts}
    assert parts == {"thread": 6, "resident": 60 * MIB, "shm": 4 * MIB}
    assert "unfinished" in finding.advice


@pytest.mark.parametrize(
    ("seconds", "lingers", "verdict"),
    [(0.3, 5, "too short"), (0.55, 5, "no leak"), (0.8, 8, "no leak"), (1, 99, "leak")],
)
def test_paddles_finished_iterators_may_linger_for_five_seconds(job, seconds, lingers, verdict):
    starts = []
    for _ in job.epochs(seconds=seconds):
        starts.append(job.time)
        alive = sum(start > job.time - lingers for start in starts)
        job.hold(job.main, "thread", job.line(24, LOADER), count=2 * alive, label=TRAIN)
    assert job.diagnose().verdict == verdict


@pytest.mark.parametrize(("leaking", "rank"), [((1,), 1), ((0, 1), None)])
def test_a_finding_names_its_rank_if_it_has_one(job, leaking, rank):
    ranks = [job.process(job.main, ["python", "train.py"], environment={"RANK": str(number)}) for number in (0, 1)]
    for _ in job.epochs(processes=ranks):
        for number in leaking:
            job.add("heap", job.line(9), 4 * MIB, process=ranks[number])
    (finding,) = job.diagnose().findings
    assert (finding.rank, finding.role, finding.growth) == (rank, "main", 8 * MIB * len(leaking))


def test_a_leaking_rank_may_finish_and_free_before_the_leader_does(job):
    ranks = [job.process(job.main, ["python", "train.py"], environment={"RANK": str(number)}) for number in (0, 1)]
    for epoch in range(12):
        leader, other = (job.start_pass(TRAIN, rank) for rank in ranks)
        job.snapshot(job.time + 1)
        job.add("heap", job.line(9), 8 * MIB, process=ranks[1])
        job.snapshot(job.time + 8)
        job.end_pass(other)
        if epoch == 11:
            job.release(ranks[1], "heap", job.line(9))
        job.snapshot(job.time + 0.1)
        job.time += 0.1
        job.end_pass(leader)
    (finding,) = job.diagnose().findings
    assert (finding.rank, finding.growth) == (1, 8 * MIB)


@pytest.mark.parametrize("level", ["live", "reserved"])
def test_a_device_leaks_against_its_own_capacity(job, level):
    job.fact("limit", limit="npu:0", value=GIB)
    for _ in job.epochs():
        for own in {level, "reserved"}:
            job.add("device", job.line(9), 16 * MIB, device="npu:0", level=own)
    (finding,) = job.diagnose().findings
    assert (finding.resource, finding.device, finding.growth) == ("device", "npu:0", 32 * MIB)
    assert (finding.forecast.limit, finding.forecast.epochs) == ("npu:0", pytest.approx(20))


def test_ranks_that_call_their_devices_by_one_name_each_have_its_capacity(job):
    job.fact("limit", limit="gpu:0", value=GIB)
    ranks = [job.process(job.main, environment={"RANK": str(rank)}) for rank in range(4)]
    for _ in job.epochs(processes=ranks):
        for rank in ranks:
            job.add("device", job.line(9), 16 * MIB, device="gpu:0", process=rank)
    (finding,) = job.diagnose().findings
    assert (finding.forecast.used, finding.forecast.epochs) == (12 * 32 * MIB, pytest.approx(20))


def test_a_pool_that_grows_around_steady_tensors_is_fragmented(job):
    job.add("device", job.line(9), 16 * MIB, device="npu:0")
    for _ in job.epochs():
        job.add("device", job.line(9), 16 * MIB, device="npu:0", level="reserved")
    (finding,) = job.diagnose().findings
    assert (finding.resource, finding.device) == ("fragmentation", "npu:0")


@pytest.mark.parametrize(("written", "resources"), [(False, []), (True, ["mmap"])])
def test_mappings_leak_only_if_resident_memory_grows_with_them(job, written, resources):
    for step, _ in enumerate(job.epochs()):
        job.add("mmap", job.line(9), 64 * MIB)
        job.resident(job.main, (100 + 64 * step * written) * MIB)
    assert [finding.resource for finding in job.diagnose().findings] == resources


@pytest.mark.parametrize(("in_malloc", "resource"), [(True, "fragmentation"), (False, "unexplained")])
def test_growth_that_is_no_live_block_is_named_and_reconciled(job, in_malloc, resource):
    job.add("heap", job.line(3), 50 * MIB, count=1000)
    for step, _ in enumerate(job.epochs()):
        job.hold(job.main, "heap", 0, (60 + 10 * step * in_malloc) * MIB, 0, level="reserved")
        job.resident(job.main, (100 + 10 * step) * MIB)
    diagnosis = job.diagnose()
    (finding,) = diagnosis.findings
    assert (finding.resource, finding.growth, finding.site.file) == (resource, 20 * MIB, None)
    assert diagnosis.reconciliation.resident == 200 * MIB
    assert {name: size for name, size in diagnosis.reconciliation.parts if size} == {resource: 200 * MIB}


def test_filling_a_buffer_that_was_made_early_is_no_leak(job):
    job.add("heap", job.line(3), 300 * MIB)
    job.hold(job.main, "heap", 0, 310 * MIB, 0, level="reserved")
    for step, _ in enumerate(job.epochs()):
        job.resident(job.main, (50 + 10 * step) * MIB)
    assert job.diagnose().verdict == "no leak"


def test_fragmentation_beside_a_leak_is_a_part_of_it(job):
    for step, _ in enumerate(job.epochs()):
        job.add("heap", job.line(9), 4 * MIB)
        job.hold(job.main, "heap", 0, (60 + 7 * step) * MIB, 0, level="reserved")
        job.resident(job.main, (100 + 7 * step) * MIB)
    (finding,) = job.diagnose().findings
    assert finding.resource == "heap"
    assert [(part.resource, part.growth) for part in finding.parts] == [("fragmentation", 6 * MIB)]


def test_workers_that_copy_their_parents_pages_are_found(job):
    workers = [job.process(job.main) for _ in range(2)]
    for step, _ in enumerate(job.epochs()):
        job.resident(job.main, 600 * MIB, share=(200 + 2 * step) * MIB)
        for worker in workers:
            job.resident(worker, 600 * MIB, share=(200 + 2 * step) * MIB, private=3 * step * MIB)
    diagnosis = job.diagnose()
    (finding,) = diagnosis.findings
    assert (finding.resource, finding.role, finding.growth) == ("copy-on-write", "worker", 12 * MIB)
    assert finding.processes == tuple(workers)
    assert {name: size for name, size in diagnosis.reconciliation.parts if size} == {"copy-on-write": 120 * MIB}


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_of_a_reconciliation_add_up(job, seed):
    rng = np.random.default_rng(seed)
    for _ in job.epochs():
        for resource in ("heap", "mmap", "shm", "pinned", "shared"):
            job.hold(job.main, resource, job.line(9), rng.integers(GIB))
        job.hold(job.main, "heap", 0, rng.integers(GIB), 0, level="reserved")
        job.resident(job.main, rng.integers(GIB))
    reconciliation = job.diagnose().reconciliation
    assert sum(size for _, size in reconciliation.parts) == reconciliation.resident != 0
    assert dict(reconciliation.parts)["untouched"] <= 0


def test_a_thousand_epochs_share_rounds_and_keep_their_rate(tmp_path):
    job = SyntheticJob(tmp_path / "long.ltrace")
    for epoch, label in job.epochs(1003):
        job.add("heap", job.line(9), MIB * (epoch >= 800 and label == EVAL))
    diagnosis = job.diagnose()
    assert len(diagnosis.rounds.starts) <= 200
    assert diagnosis.findings[0].growth == pytest.approx(MIB, rel=0.03)


@pytest.mark.parametrize("resource", ["heap", "shm"])
@pytest.mark.parametrize(("batches_kept", "verdict"), [(1, "too short"), (4, "leak")])
def test_a_lingering_iterator_explains_a_batch_and_not_a_whole_pass(job, resource, batches_kept, verdict):
    for _, label in job.epochs(seconds=0.3):
        if label == TRAIN:
            job.add(resource, job.line(24, LOADER), batches_kept * 4 * MIB, 2 * batches_kept, label=label)
            job.churn(job.main, resource, job.line(24, LOADER), 10 * 4 * MIB)
    assert job.diagnose().verdict == verdict


def test_each_rank_has_lingering_iterators_of_its_own(job):
    ranks = [job.process(job.main, ["python", "train.py"], environment={"RANK": str(number)}) for number in range(4)]
    for _, label in job.epochs(seconds=0.3, processes=ranks):
        for rank in ranks * (label == TRAIN):
            job.add("heap", job.line(24, LOADER), 8 * MIB, 2, label=label, process=rank)
            job.churn(rank, "heap", job.line(24, LOADER), 10 * 8 * MIB)
    assert job.diagnose().verdict == "too short"


def test_the_passes_of_another_loader_do_not_count_as_lingering_iterators(job):
    for _, label in job.epochs(seconds=0.3):
        if label == TRAIN:
            job.add("heap", job.line(24, LOADER), 4 * 4 * MIB, 8, label=label)
            job.churn(job.main, "heap", job.line(24, LOADER), 10 * 4 * MIB)
            for _ in range(3):
                job.fact("pass_end", how="exhausted", batches=1, **job.start_pass(EVAL + 1, evaluating=True))
    assert job.diagnose().verdict == "leak"


def test_batches_that_a_container_is_seen_to_keep_do_not_just_linger(job):
    loop = job.line(24, LOADER)
    for epoch, label in job.epochs(seconds=0.3):
        if label == TRAIN:
            job.add("heap", loop, 4 * MIB, label=label)
            job.churn(job.main, "heap", loop, 10 * 4 * MIB)
            kept = {"path": "previews", "type": "list", "counts": "items", "items": epoch + 1, "emptied": False}
            blocks = [{"stack": loop, "resource": "heap", "bytes": 4 * MIB}]
            job.fact("holder", process=job.main, gained=1, seconds=0.3, examined=1, blocks=blocks, **kept)
    assert [finding.holder.path for finding in job.diagnose().findings] == ["previews"]


def test_mappings_that_are_mostly_unwritten_stand_beneath_the_heap_of_the_same_line(job):
    for step, _ in enumerate(job.epochs()):
        job.add("mmap", job.line(9), 40 * MIB)
        job.add("heap", job.line(9), 10 * MIB)
        job.resident(job.main, (100 + 12 * step) * MIB)
    (finding,) = job.diagnose().findings
    assert (finding.resource, finding.growth) == ("heap", 20 * MIB)
    assert [(part.resource, part.growth) for part in finding.parts] == [("mmap", pytest.approx(4 * MIB))]


def test_lines_that_each_take_memory_once_are_no_leak(job):
    for epoch, _ in job.epochs():
        job.hold(job.main, "heap", job.line(epoch + 1), 6 * MIB)
    assert job.diagnose().verdict == "no leak"


def test_an_allocator_that_creeps_up_to_the_heaps_peak_is_no_leak(job):
    for epoch, label in job.epochs():
        job.hold(job.main, "heap", job.line(9), 60 * MIB * (label == TRAIN))
        job.hold(job.main, "heap", 0, (100 + 5 * epoch + 200 * (epoch > 1)) * MIB, 0, level="reserved")
        job.resident(job.main, (120 + 5 * epoch + 200 * (epoch > 1)) * MIB)
    assert job.diagnose().verdict == "no leak"
