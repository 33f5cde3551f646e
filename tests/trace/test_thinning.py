"""A thinned recording stays small, keeps only true figures, and comes to the verdict of the whole trace."""

import json
import random

import pytest
from support.synthetic_job import EVAL, MIB, TRAIN, SyntheticJob

import leaktrace
from leaktrace.analysis.run import Run
from leaktrace.analysis.usage.levels import level_by_snapshot, live_at
from leaktrace.analysis.watch.verdict import RunSoFar
from leaktrace.cli.main import main
from leaktrace.trace.file import reader, thinning
from leaktrace.trace.file.present import Present
from leaktrace.trace.file.reader import follow_thinned, read
from leaktrace.trace.file.thinning import Bound

EPOCHS = 900


@pytest.fixture(autouse=True)
def small_bound(monkeypatch):
    monkeypatch.setattr(reader, "RUNNING", Bound(40_000, 200, 2))
    monkeypatch.setattr(reader, "FINAL", Bound(80_000, 1800, 3))


def train(job, leak):
    """Yields after each epoch. Workers are forked anew in each, and one batch early in the run is the peak."""
    chance, workers = random.Random(1), []
    job.fact("kernel", shares=True)
    for epoch, label in job.epochs(EPOCHS):
        for line in range(20, 30):
            job.hold(job.main, "heap", job.line(line), chance.randrange(3 * MIB))
            job.churn(job.main, "heap", job.line(line), MIB)
        job.hold(job.main, "heap", job.line(5), 4000 * MIB * ((epoch, label) == (33, TRAIN)))
        job.resident(job.main, 500 * MIB + epoch * leak)
        job.fact("heap_stats", process=job.main, used=0, free=0)
        if label == TRAIN:
            workers = [job.process(job.main) for _ in range(2)]
            for worker in workers:
                job.fact("role", process=worker, role="worker")
                job.resident(worker, 400 * MIB, share=0, private=0)
                job.churn(worker, "heap", job.line(3), MIB)
        else:
            for worker in workers:
                job.end_process(worker)
            job.add("heap", job.line(41), leak, bool(leak), label=EVAL)
            yield epoch


def sizes(recording):
    tables = (recording.changes, recording.snapshots, recording.totals, recording.churn, recording.processes)
    return [*map(len, tables), sum(map(len, recording.facts.values()))]


def held(recording, snapshot):
    rows = live_at(recording, snapshot)
    return sorted(zip(recording.processes.pid[rows.process], rows.account, rows["stack"], rows["bytes"], rows["count"]))


def assert_true_to(whole, thin):
    for snapshot in range(0, len(thin.snapshots), 5):
        assert held(thin, snapshot) == held(whole, whole.snapshot_at(thin.snapshots.time[snapshot]))


@pytest.mark.parametrize("leak", [0, 2 * MIB])
def test_a_long_run(tmp_path, leak):
    job, seen = SyntheticJob(tmp_path / "job.ltrace"), []
    follower = follow_thinned(job.path)
    for epoch in train(job, leak):
        if epoch % 15 == 0:
            seen.append(sizes(follower.read()))
    whole, thin = Run(read(job.cut())), RunSoFar(follower.read())
    for over_time, in_all in zip(zip(*seen), sizes(whole.recording)):
        assert max(over_time[40:]) <= 1.25 * max(over_time[:20]) and max(over_time) < in_all / 3
    assert_true_to(whole.recording, thin.recording)
    assert thin.recording.churn["bytes"].sum() == whole.recording.churn["bytes"].sum()
    for run in (whole, thin):
        diagnosis = run.diagnosis
        assert diagnosis.verdict == ("leak" if leak else "no leak")
        assert (diagnosis.processes, diagnosis.rounds.epochs) == (1 + 2 * EPOCHS, EPOCHS)
        assert dict(diagnosis.rounds.counts)["evaluation"] == EPOCHS
        found = [(one.site.line, one.phase, one.per, one.growth) for one in diagnosis.findings]
        assert found == [(41, "eval", "epoch", pytest.approx(leak, rel=0.02))] * bool(leak)
    peaks = [[(one.resource, one.amount, one.time) for one in run.diagnosis.peaks] for run in (whole, thin)]
    assert peaks[0] == peaks[1]


def test_a_damaged_trace_is_thinned_and_followed_to_the_same_sums(tmp_path):
    job = SyntheticJob(tmp_path / "job.ltrace")
    for _ in train(job, 2 * MIB):
        pass
    content = job.cut().read_bytes()
    job.path.write_bytes(content[: len(content) // 3] + content[len(content) // 3 + 5000 :])
    whole, thin, present = read(job.path), follow_thinned(job.path).read(), Present(str(job.path))
    assert thin.jobs[0].holes == whole.jobs[0].holes != [] and len(thin.snapshots) < len(whole.snapshots) / 3
    assert_true_to(whole, thin)
    present.read_on()
    heap = live_at(whole, len(whole.snapshots) - 1, whole.accounts_of("heap"))["bytes"].sum()
    assert present.processes[job.main].held["heap", None, "live"] == heap


def test_workers_that_last_keep_what_they_inherited(tmp_path):
    """Their first reading is what was inherited. With a later one, their own pages would pass for copies."""
    job = SyntheticJob(tmp_path / "job.ltrace")
    job.snapshot(1)
    worker = job.process(job.main)
    for tick in range(2000):
        job.hold(job.main, "heap", job.line(1), (2000 - tick) * MIB)
        job.resident(worker, (400 + tick) * MIB)
        job.snapshot(2 + tick)
    thin = follow_thinned(job.cut()).read()
    rows = thin.changes[thin.changes.account.isin(thin.accounts_of("anonymous-rss"))]
    assert len(rows) < 500 and rows["bytes"].iloc[0] == 400 * MIB and rows["bytes"].sum() == 2399 * MIB


def report(capsys, path, *options):
    assert main(["report", str(path), "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_report_of_a_long_trace_says_what_that_of_the_whole_does(tmp_path, monkeypatch, capsys):
    job = SyntheticJob(tmp_path / "job.ltrace")
    for epoch in train(job, 2 * MIB):
        if epoch == 100:  # mishaps of processes that hold nothing at any snapshot
            killed, refused = job.process(job.main), job.process(job.main)
            job.fact("failure", process=refused, call="open", resource="fd", errno=24, stack=job.line(7))
            job.fact("oom_kill", source="cgroup", kills=1)
            job.end_process(killed, -9)
            job.end_process(refused)
    job.finish()
    whole = report(capsys, job.path)
    assert [one["kind"] for one in whole["notices"]] == ["survived failure"] * 2

    monkeypatch.setattr(reader, "LONG_TRACE", job.path.stat().st_size - 1)
    thin = report(capsys, job.path)
    *notices, told = thin["notices"]
    assert notices == whole["notices"] and " of its 3,602 snapshots were judged" in told["message"]
    assert [thin[key] for key in ("verdict", "processes", "ending")] == ["leak", 3 + 2 * EPOCHS, whole["ending"]]
    assert [(one["line"], one["growth"]) for one in thin["findings"]] == [(41, pytest.approx(2 * MIB, rel=0.02))]
    assert report(capsys, job.path, "--whole") == whole
    assert len(leaktrace.open(job.path).processes) == thin["processes"]


def test_a_trace_that_is_too_thin_to_judge_is_read_again_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "LONG_TRACE", 0)
    monkeypatch.setattr(reader, "FINAL", Bound(100, 1, 1))
    monkeypatch.setattr(thinning, "_FEWEST_STRETCHES", 2)
    job = SyntheticJob(tmp_path / "job.ltrace")
    for _ in range(60):
        job.add("heap", job.line(41), MIB)
        job.count()
    path = str(job.finish())
    assert Run(reader.read_for_verdict(path)).diagnosis.verdict == "too short"
    assert [one.site.line for one in Run.open([path]).diagnosis.findings] == [41]


def test_a_long_suite_stays_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "LONG_TRACE", 0)
    job = SyntheticJob(tmp_path / "job.ltrace")
    job.fact("suite_start", process=job.main)
    for second in range(2000):
        job.snapshot(second)
    assert len(reader.read_for_verdict(job.cut()).snapshots) == 2000


def test_a_device_keeps_its_own_low_points(tmp_path):
    """A step's tensors are on the device whenever the host has least."""
    job = SyntheticJob(tmp_path / "job.ltrace")
    for step in range(3000):
        in_step = step % 3 > 0
        job.hold(job.main, "heap", job.line(1), (2 - in_step) * MIB)
        job.hold(job.main, "device", job.line(2), (100 + 900 * in_step) * MIB, device="gpu:0")
        job.snapshot(step)
    thin = follow_thinned(job.cut()).read()
    low = thin.snapshots.time[level_by_snapshot(thin, thin.accounts_of("device")) == 100 * MIB]
    assert len(thin.snapshots) < 400 and low.diff().max() < 100 and low.max() > 2900


@pytest.fixture
def both(tmp_path, monkeypatch):
    """A job, and the function that ends it and gives its whole and its thinned run."""
    monkeypatch.setattr(reader, "LONG_TRACE", 0)
    job = SyntheticJob(tmp_path / "job.ltrace")

    def finish():
        path = str(job.finish())
        whole, thin = Run(read(path)), Run(reader.read_for_verdict(path))
        assert len(thin.recording.snapshots) < len(whole.recording.snapshots) / 2
        return whole, thin

    return job, finish


@pytest.mark.parametrize("leak", [0, MIB // 4])
@pytest.mark.parametrize("devices", [(None, None), ("gpu:0", "gpu:1")])
def test_a_leak_whose_low_points_are_thinned_away_is_still_found(both, devices, leak):
    """Two lines take turns, so the first holds its temporaries whenever the job has least."""
    job, finish = both
    for device in filter(None, devices):
        job.fact("limit", limit=device, value=16 << 30, process=job.main)
    for step in range(1500):
        sizes = (100 * MIB + leak * step + 900 * MIB * (step % 2), 2000 * MIB * (1 - step % 2))
        for line, device, size in zip((1, 2), devices, sizes):
            job.hold(job.main, "device" if device else "heap", job.line(line), size, device=device)
        job.count(seconds=10)
    _, thin = finish()
    run = Run.open([str(job.path)])
    assert thin.diagnosis.verdict == "no leak" or devices[0]
    assert [one.site.line for one in run.diagnosis.findings] == [1] * bool(leak)
    assert bool(run.recording.jobs[0].forgotten_snapshots) == (thin.diagnosis.verdict == run.diagnosis.verdict)


def test_every_kill_and_the_highest_missed_peak_stay(both):
    job, finish = both
    job.fact("kernel", shares=True)
    for second in range(1500):
        spike = {300: 2000, 302: 100}.get(second, 0)
        job.hold(job.main, "heap", job.line(1), (500 + spike) * MIB)
        job.resident(job.main, 500 * MIB + second % 2)
        job.snapshot(second)
        if spike:
            job.fact("missed_peak", time=second + 0.5, process=job.main, above=spike * MIB)
        if second in range(600, 625, 5):
            job.fact("oom_kill", source="cgroup", kills=1)
            job.end_process(job.process(job.main), -9)
    whole, thin = (run.diagnosis for run in finish())
    assert thin.notices[0] == whole.notices[0] and "and others" in thin.notices[0].message
    assert thin.peaks[0].amount == whole.peaks[0].amount == pytest.approx(2500 * MIB)


def test_a_forks_unattributed_bytes_keep_their_label(both):
    job, finish = both
    worker = job.process(job.main)
    for second in range(1500):
        job.hold(job.main, "heap", job.line(1), (2 + second % 2) * MIB * (1 + 100 * (second == 700)))
        job.hold(worker, "heap", 0, 50 * MIB * (second == 1), second == 1, label=TRAIN)
        job.hold(worker, "heap", 0, MIB * (second > 1), second > 1, label=EVAL)
        job.snapshot(second)
    assert_true_to(*(run.recording for run in finish()))


def test_several_traces_are_never_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "LONG_TRACE", 0)
    jobs = [SyntheticJob(tmp_path / f"{host}.ltrace", host=host) for host in "ab"]
    for second in range(1500):
        for job, spike in zip(jobs, (700, 706)):
            job.hold(job.main, "heap", job.line(1), (100 + 2000 * (second == spike)) * MIB)
            job.snapshot(second)
    assert Run.open([str(job.finish()) for job in jobs]).diagnosis.peaks[0].amount == 2200 * MIB
