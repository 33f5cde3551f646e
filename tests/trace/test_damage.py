"""A reader picks up again after damage, says what is lost, and never gives a figure that is too high."""

import random
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.synthetic_job import MIB, SyntheticJob
from support.synthetic_losses import (
    LEAK_LINE,
    LEAK_RATE,
    LossyJob,
    chunks_of,
    damaged,
    healthy_heap,
    with_leak,
    without_recaps,
)

import leaktrace
from leaktrace.analysis.usage.levels import knows_shares, level_by_snapshot, live_at
from leaktrace.trace.file import container
from leaktrace.trace.file.chunks import ChunkScanner
from leaktrace.trace.file.reader import Follower, read
from leaktrace.trace.file.repair import repaired

RELEASED = Path(__file__).with_name("data") / "format-1.ltrace"


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    job = LossyJob(tmp_path_factory.mktemp("leaky") / "job.ltrace")
    return job.run(20, with_leak(healthy_heap(0, 20), job.ranks)).read_bytes()


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "damaged.ltrace").write_bytes(content)
        return path

    return save


def zeroed(content, *chunks):
    content = bytearray(content)
    for start, end, _ in chunks:
        content[start + 4 : end - 4] = bytes(end - start - 8)
    return bytes(content)


def with_changes(content):
    return [chunk for chunk in chunks_of(content) if "changes" in chunk[2]]


def levels(recording):
    """Bytes and counts by time, in a column for each process, account and stack, as the file numbers them."""
    rows = recording.changes.assign(time=recording.snapshots.time.to_numpy()[recording.changes.snapshot])
    steps = rows.pivot_table(["bytes", "count"], "time", ["process", "account", "stack"], "sum", fill_value=0)
    return steps.reindex(recording.snapshots.time, fill_value=0).cumsum()


def message(recording):
    (notice,) = recording.facts_of("notice")
    assert notice["notice"] == "damaged trace"
    return notice["message"]


def test_any_one_wrong_byte_is_found_from_the_checksum():
    content = random.Random(0).randbytes(300)
    for place in range(len(content)):
        wrong = content[:place] + bytes([content[place] ^ (place % 255 + 1)]) + content[place + 1 :]
        assert repaired(wrong, zlib.crc32(content)) == content
    assert repaired(bytes(2) + content[2:], zlib.crc32(content)) is None


def test_one_wrong_byte_in_a_released_trace_costs_nothing(saved):
    content, whole = RELEASED.read_bytes(), read(RELEASED)
    first = container.FILE_HEADER.size
    in_headers = [*range(first, first + container.CHUNK_HEADER.size, 3), list(chunks_of(content))[-1][0] + 9]
    for place in [*in_headers, *random.Random(1).sample(range(first, len(content)), 12)]:
        recording = read(saved(content[:place] + bytes([content[place] ^ 0x5A]) + content[place + 1 :]))
        for table in ("changes", "snapshots", "stacks", "frames", "processes"):
            pd.testing.assert_frame_equal(getattr(recording, table), getattr(whole, table))
        assert "1 damaged byte" in message(recording)


@pytest.mark.parametrize("seed", range(24))
def test_no_figure_is_too_high_and_those_that_may_be_too_low_are_named(leaky, saved, seed):
    true = levels(read(saved(leaky)))
    content = without_recaps(leaky) if seed % 2 else leaky
    chunks = with_changes(content)
    content = content[: chunks[-3][1]] if seed % 4 > 1 else content
    # With the definitions spared, the recording's numbers are those of the whole one.
    start = chunks[2][0] - container.FILE_HEADER.size
    recording = read(saved(content[:start] + damaged(content[start:], seed)))
    found = levels(recording)
    true = true.loc[found.index]
    found = found.reindex(columns=true.columns, fill_value=0)
    assert ((found >= 0) & (found <= true)).all(axis=None)
    assert len(found) > 70
    for process in recording.processes.process:
        exact = np.ones(len(found), bool)
        for first, last in recording.jobs[0].too_low.get(process, ()):
            exact &= (found.index < first) | (found.index > last)
        assert (found == true).xs(process, axis=1, level="process")[exact].all(axis=None)
    assert ("may be too low" in message(recording)) == bool(recording.jobs[0].too_low)


@pytest.mark.parametrize(("recaps", "ended"), [(True, True), (True, False), (False, True)])
def test_the_figures_after_a_hole_are_exact_given_a_recap_or_the_end(leaky, saved, recaps, ended):
    true = levels(read(saved(leaky)))
    content = leaky if recaps else without_recaps(leaky)
    chunks = with_changes(content)
    recording = read(saved(zeroed(content, *chunks[10:12])[: None if ended else chunks[-3][1]]))
    pd.testing.assert_frame_equal(levels(recording), true.drop(true.index[10:12]).iloc[: None if ended else -3])
    lost = f"What happened from {true.index[9]:.1f} s to {true.index[12]:.1f} s is lost. The rest was read."
    assert message(recording).endswith(f"in 1 place. {lost}")


def test_a_released_trace_keeps_its_finding_after_a_hole(saved):
    content = RELEASED.read_bytes()
    chunks = with_changes(content)
    trace, whole = leaktrace.open(saved(zeroed(content, chunks[2]))), leaktrace.open(RELEASED)
    assert trace.live()["bytes"].tolist() == whole.live()["bytes"].tolist()
    assert trace.findings.line.tolist() == [22]
    assert trace.findings.growth[0] == pytest.approx(2 * MIB, rel=0.05)


@pytest.mark.parametrize("ended", [True, False])
def test_a_lost_beginning_costs_no_name_of_a_large_site_or_a_process(leaky, saved, ended):
    chunks = with_changes(leaky)
    trace = leaktrace.open(saved(bytes(chunks[8][0]) + leaky[chunks[8][0] : None if ended else chunks[-3][1]]))
    assert trace.findings[["resource", "file", "line", "role"]].to_numpy().tolist() == [
        ["heap", "/job/train.py", LEAK_LINE, "main"]
    ]
    assert trace.findings.growth[0] == pytest.approx(LEAK_RATE, rel=0.01)
    assert trace.processes[["pid", "role", "start"]].to_numpy().tolist() == [
        *([1000, "main", 0], [1001, "worker", 0], [1002, "worker", 0])
    ]


def test_without_its_accounts_a_trace_is_not_called_healthy(leaky, saved):
    content = without_recaps(leaky)
    trace = leaktrace.open(saved(zeroed(content, *list(chunks_of(content))[:2])))
    assert trace.verdict == "too short"
    assert "Some stacks have lost frames" in trace.notices[0].message


def test_a_block_that_is_missing_near_the_end_is_not_taken_for_a_cut(job_with_large_chunk, saved):
    content, (start, end, _) = job_with_large_chunk
    recording = read(saved(content[: start + 50] + content[end - 50 :]))
    assert recording.jobs[0].complete
    assert "in 1 place" in message(recording)


def test_lost_definitions_cost_no_snapshot_and_no_large_site(job_with_large_chunk, saved):
    content, definitions = job_with_large_chunk
    recording = read(saved(zeroed(content, definitions)))
    live = live_at(recording, 0).nlargest(2, "bytes")
    assert recording.stacks.line[live["stack"]].tolist() == [700, pd.NA]
    assert not recording.jobs[0].holes


@pytest.fixture
def job_with_large_chunk(tmp_path):
    job = SyntheticJob(tmp_path / "job.ltrace")
    for line in range(1, 100):
        job.hold(job.main, "heap", job.line(line * 100), MIB if line == 7 else 1000)
    job.snapshot(1)
    content = job.finish().read_bytes()
    return content, next(chunk for chunk in chunks_of(content) if "nodes" in chunk[2])


def test_a_damaged_end_is_told(leaky, saved):
    start = with_changes(leaky)[50][0]
    assert "What happened after 97.7 s is lost" in message(read(saved(leaky[:start] + bytes(4096))))


def test_a_follower_picks_up_as_a_fresh_reader_does(leaky, saved):
    content = damaged(leaky, 3, places=5)
    path = saved(b"")
    follower = Follower(path)
    for cut in range(3000, len(content) + 3000, 3000):
        with path.open("ab") as file:
            file.write(content[file.tell() : cut])
        pd.testing.assert_frame_equal(follower.read().changes, read(path).changes)
    assert follower.read().jobs[0].holes


def test_a_write_that_ends_while_the_file_is_read_is_not_taken_for_damage(leaky, saved):
    start, end, _ = with_changes(leaky)[20]
    path = saved(leaky[: (start + container.CHUNK_HEADER.size + end) // 2])
    scanner = ChunkScanner(str(path))
    scan = scanner.scan()
    chunks = [next(scan)]
    with path.open("ab") as file:
        file.write(leaky[file.tell() :])
    chunks += [*scan, *scanner.scan()]
    assert chunks == list(ChunkScanner(str(path)).scan())


def test_a_lost_beginning_does_not_make_a_sandboxed_kernel_an_ordinary_one(tmp_path, saved):
    job = SyntheticJob(tmp_path / "job.ltrace")
    job.fact("kernel", shares=False)
    for _ in job.epochs():
        job.hold(job.main, "heap", job.line(1), MIB)
    content = job.finish().read_bytes()
    assert not knows_shares(read(saved(zeroed(content, next(chunks_of(content))))))


def test_a_released_traces_resident_memory_is_not_raised_by_a_worker_whose_start_is_lost(tmp_path, saved):
    job = SyntheticJob(tmp_path / "job.ltrace")
    job.resident(job.main, 200 * MIB)
    job.snapshot(1)
    for second in (2, 3):
        job.resident(job.process(job.main), 200 * MIB, share=70 * MIB, private=10 * MIB)
        job.resident(job.main, 200 * MIB, share=80 * MIB, private=20 * MIB)
        job.snapshot(second)
    job.snapshot(4)
    content = without_recaps(job.finish().read_bytes())
    recording = read(saved(zeroed(content, with_changes(content)[2])))
    totals = level_by_snapshot(recording, recording.accounts_of("anonymous"))
    assert totals[recording.snapshots.time == 4].tolist() == [220 * MIB]


def test_recaps_take_a_bounded_share_however_much_is_live(tmp_path):
    job, rng = SyntheticJob(tmp_path / "job.ltrace"), random.Random(0)
    for stack in range(2, 2000):
        job.hold(job.main, "heap", stack, rng.randrange(MIB // 2))
    for minute in range(1, 600):
        for stack in rng.sample(range(2, 2000), 100):
            job.hold(job.main, "heap", stack, rng.randrange(MIB // 2))
        job.snapshot(60 * minute)
    content = job.cut().read_bytes()
    sizes = [end - start for start, end, sections in chunks_of(content) if "levels" in sections]
    assert len(sizes) >= 3
    assert sum(sizes[:-1]) <= len(content) / 12
