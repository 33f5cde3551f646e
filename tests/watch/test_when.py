"""What deserves a warning and what does not, in runs too long or too large to make for real."""

import pytest
from support.synthetic_job import GIB, MIB, SyntheticJob

from leaktrace.analysis.watch.gauges import gauges
from leaktrace.analysis.watch.lookout import Lookout
from leaktrace.analysis.watch.verdict import RunSoFar
from leaktrace.trace.file.present import Present
from leaktrace.trace.file.reader import follow_thinned


class Watched(SyntheticJob):
    """On a machine of 16 GiB, of which other programs hold `others`."""

    def __init__(self, path, others=4 * GIB):
        super().__init__(path)
        self.fact("kernel", shares=True)
        self._others, self._present, self.lookout = others, Present(str(path)), Lookout()

    def step(self, size, seconds=1.0):
        self.hold(self.main, "heap", self.line(7), size, size // MIB)
        self.resident(self.main, size + 100 * MIB)
        self.total("host", self._others + size + 100 * MIB)
        self.count(seconds=seconds)
        self._present.read_on()
        self.lookout.see(self._present.time, gauges(self._present))

    def full(self):
        return [one.limit for one in self.lookout.nearly_full()]

    def judged(self):
        """The verdict, and the lines that are warned of."""
        run = RunSoFar(follow_thinned(self.path).read())
        return run.diagnosis.verdict, [one.site.line for one in run.alarms(["host"])]


@pytest.fixture
def job(tmp_path):
    return Watched(tmp_path / "job.ltrace")


@pytest.mark.parametrize(("own", "full"), [(1 * GIB, []), (8 * GIB, ["host"])])
def test_a_machine_is_full_only_if_the_job_has_a_part_in_it(tmp_path, own, full):
    job = Watched(tmp_path / "job.ltrace", others=15 * GIB - own)
    for _ in range(30):
        job.step(own)
    assert (job.full(), job.lookout.approaching()) == (full, {})


def test_a_forecast_is_believed_once_its_growth_has_lasted(job):
    for second in range(30):  # 20 minutes are left
        job.step(10 * MIB * second)
    assert job.judged() == ("leak", [])
    for second in range(30, 70):
        job.step(10 * MIB * second)
    assert job.judged() == ("leak", [7])
    assert job.lookout.approaching() == {"host": pytest.approx(1150, rel=0.05)}


def test_a_slow_leak_is_warned_of_an_hour_ahead(job):
    minutes = (12 * GIB - 100 * MIB) // (20 * MIB)
    for minute in range(minutes - 50):
        job.step(20 * MIB * minute, seconds=60)
        if minute == minutes - 200:
            assert not job.lookout.approaching()
        if minute == minutes - 70:
            assert job.judged() == ("leak", [])
    assert job.judged() == ("leak", [7]) and job.lookout.approaching()


def test_a_leak_that_begins_after_a_day_is_warned_of_within_minutes(job):
    for minute in range(24 * 60):
        job.step(GIB + minute % 3 * MIB, seconds=60)
    assert not job.lookout.approaching()
    for minute in range(15):  # it would die after 45
        job.step(GIB + 250 * MIB * minute, seconds=60)
    verdict, lines = job.judged()
    assert verdict != "leak" and lines == [7] and job.lookout.approaching()


def test_so_is_one_on_a_device_whose_pool_is_unknown(job):
    job.fact("limit", limit="npu:0", value=12 * GIB, process=job.main)
    for minute in range(-24 * 60, 15):
        size = GIB + 250 * MIB * max(minute, 0)
        job.hold(job.main, "device", job.line(9), size, size // MIB, device="npu:0", level="reserved")
        job.step(GIB, seconds=60)
    run = RunSoFar(follow_thinned(job.path).read())
    assert run.diagnosis.verdict != "leak" and [one.site.line for one in run.alarms(["npu:0"])] == [9]


def test_what_rises_in_every_epoch_is_not_warned_of_again(job):
    for second in range(10 * 60 - 1):
        job.step(100 * MIB * (second % 60))
    assert job.judged()[1] == []


def test_one_step_needs_no_verdict(job):
    for second in range(60):
        job.step(6 * GIB * (second > 20))
        assert not job.lookout.approaching()


def test_a_device_is_full_by_the_tensors_of_one_process(job):
    ranks = job.main, job.process(job.main)
    for rank in ranks:
        job.fact("limit", limit="gpu:0", value=8 * GIB, process=rank)
        job.hold(rank, "device", job.line(1), 5 * GIB, device="gpu:0")
        job.hold(rank, "device", job.line(1), 7.9 * GIB, device="gpu:0", level="reserved")
    job.step(0)
    assert job.full() == []
    job.hold(ranks[1], "device", job.line(1), 7.5 * GIB, device="gpu:0")
    job.step(0)
    assert [(one.limit, one.pid) for one in job.lookout.nearly_full()] == [("gpu:0", 1001)]


def test_a_worker_has_its_parents_limit_until_it_ends(job):
    worker = job.process(job.main)
    job.hold(worker, "fd", job.line(1), count=1000)
    job.step(0)
    assert job.full() == ["fd"]
    job.end_process(worker)
    job.step(0)
    assert job.full() == []
