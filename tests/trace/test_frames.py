"""The public frames, on traces whose every figure is known."""

import shutil

import pandas as pd
import pytest
from support.synthetic import SyntheticTrace

import leaktrace
from leaktrace import LeaktraceError

MIB = 1 << 20
LIBRARY = "/env/lib/python3.11/site-packages/paddle/io.py:7:fetch"


def by_line(frame):
    return (frame.groupby("line")["bytes"].sum() / MIB).to_dict()


@pytest.mark.parametrize(
    ("inner", "site"),
    [
        ("/job/model.py:5:forward", "forward"),
        ("/job/bin/tool.py:5:<module>", "<module>"),
        ("<ipython-input-3-8f2e>:1:cell", "cell"),
        ("/tmp/ipykernel_12/3456.py:1:cell", "cell"),
        (LIBRARY, "main"),
        ("/usr/lib/python3/dist-packages/yaml/loader.py:1:load", "main"),
        ("/usr/lib64/python3.13t/json/decoder.py:1:decode", "main"),
        ("/env/bin/paddleclas:8:<module>:sys.exit(main())", "main"),
        ("<frozen importlib._bootstrap>:1:_load", "main"),
        ("<string>:1:__init__", "main"),
        ("/src/leaktrace/agent/passes.py:1:advance", "main"),
    ],
)
def test_a_site_is_the_innermost_frame_of_the_users_own_code(tmp_path, inner, site):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    trace.hold(trace.process(), "heap", trace.stack("/job/train.py:3:main", inner, "libc.so.6!malloc"), MIB)
    assert leaktrace.open(trace.finish()).live().function.tolist() == [site]


def test_a_site_comes_from_the_origin_or_falls_back(tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    main, loop = trace.process(), trace.stack("/job/train.py:41:evaluate", LIBRARY)
    stacks = [
        trace.stack(LIBRARY, origin=trace.stack(LIBRARY, origin=loop)),
        trace.stack(LIBRARY, "<frozen abc>:1:check", "libphi.so!Alloc"),
        trace.stack("solver!main", "libsolver.so!grow", "libstdc++.so.6!operator new(unsigned long)"),
        999,  # never defined
    ]
    for size, stack in enumerate(stacks):
        trace.hold(main, "heap", stack, 10 - size)
    opened = leaktrace.open(trace.finish())
    live = opened.live()
    assert live.function.fillna("").tolist() == ["evaluate", "fetch", "grow", ""]
    frames = opened.stacks[opened.stacks["stack"] == live["stack"][0]]
    assert list(zip(frames.depth, frames.function)) == [(0, "evaluate"), (1, "fetch"), (2, "fetch"), (3, "fetch")]


def node(path, host, rank, started):
    """Rank N's main holds N + 1 MiB more each second, and its worker 1 MiB from second 2 to 3."""
    trace = SyntheticTrace(path, host=host, started=started)
    main = trace.process(environment={"RANK": str(rank)})
    site = trace.stack(f"/job/tr\udce9n 训练.py:{10 + rank}:main")
    trace.total("dev-shm", 5 * MIB)
    for second in (1, 2, 3, 4):
        trace.hold(main, "heap", site, second * (rank + 1) * MIB)
        if second == 2:
            worker = trace.process(main, origin=site)
            trace.hold(worker, "heap", trace.stack(LIBRARY, origin=site), MIB)
            trace.fact("descriptor", process=worker, stack=site, number=5, type="file", target="/data/\udcff")
            trace.fact("segment", process=main, stack=site, creator=worker, creator_stack=site, name="batch")
        trace.snapshot(second)
        if second == 3:
            trace.end_process(worker)
    return trace.finish()


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    paths = [node(folder / "1.ltrace", "alpha", 1, 1000.5), node(folder / "0.ltrace", "beta", 0, 1000.0)]
    return leaktrace.open([*paths, shutil.copy(paths[0], folder / "copy.ltrace")])


def test_traces_merge_by_rank_on_one_clock_and_a_copy_counts_once(merged):
    assert merged.processes[["process", "host", "rank", "role", "start"]].to_numpy().tolist() == [
        [0, "beta", 0, "main", 0.0],
        [1, "beta", 0, "worker", 1.0],
        [2, "alpha", 1, "main", 0.5],
        [3, "alpha", 1, "worker", 1.5],
    ]
    assert by_line(merged.live(2.2)) == {10: 3, 11: 2}
    assert by_line(merged.live()) == {10: 4, 11: 8}
    assert merged.segments[["process", "creator", "line"]].to_numpy().tolist() == [[0, 1, 10], [2, 3, 11]]


def test_the_rows_of_the_timeline_add_up_at_every_moment(merged):
    heap = merged.timeline.query("resource == 'heap' and level == 'live'").groupby("time")["bytes"].sum() / MIB
    assert heap.loc[:4].to_dict() == {1: 1, 1.5: 3, 2: 5, 2.5: 8, 3: 9, 3.5: 11, 4: 11}
    assert merged.timeline.query("resource == 'dev-shm' and time == 2").process.tolist() == [0, 2]


def test_a_diff_has_rises_and_falls(merged):
    diff = merged.diff(3.5, 4.0)
    assert diff[["process", "bytes", "count"]].to_numpy().tolist() == [[0, MIB, 0], [1, -MIB, -1]]


def test_plain_pandas_works_on_any_text(merged):
    live = merged.live().merge(merged.processes, on="process").merge(merged.stacks[["stack", "depth"]], on="stack")
    assert live.query("rank == 1").groupby("file")["bytes"].sum().to_dict() == {"/job/tr\\xe9n 训练.py": 8 * MIB}
    assert merged.descriptors[["kind", "target"]].to_numpy().tolist() == [["file", "/data/\\xff"]] * 2
    assert len(merged.timeline.merge(merged.live(), on=["process", "resource", "level"])) > 0


def test_an_empty_trace_has_the_same_columns_and_types(merged, tmp_path):
    (tmp_path / "empty.ltrace").touch()
    empty = leaktrace.open(tmp_path / "empty.ltrace")
    for name in ("processes", "timeline", "stacks", "epochs", "descriptors", "segments", "findings"):
        assert getattr(empty, name).empty
        assert getattr(empty, name).dtypes.map(str).to_dict() == getattr(merged, name).dtypes.map(str).to_dict()
    pd.testing.assert_series_equal(empty.live().dtypes, merged.live().dtypes)
    assert merged.live().dtypes[["process", "line", "bytes"]].map(str).tolist() == ["int64", "Int64", "int64"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"at": "start"}, "'end', 'peak' or a number"),
        ({"at": float("nan")}, "'end', 'peak' or a number"),
        ({"resource": "gpu"}, "choose from heap"),
        ({"epoch": 0}, "no epochs"),
        ({"epoch": 0, "at": "peak"}, "not both"),
    ],
)
def test_a_bad_moment_is_explained(merged, arguments, complaint):
    with pytest.raises(LeaktraceError, match=complaint):
        merged.live(**arguments)


def test_the_peak_is_of_host_memory_unless_a_resource_is_named(tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    main, site = trace.process(), trace.stack("/job/train.py:3:main")
    for second, (heap, shm, device, files) in enumerate([(9, 0, 1, 1), (6, 6, 1, 1), (1, 1, 99, 1), (1, 1, 1, 7)]):
        trace.hold(main, "heap", site, heap * MIB)
        trace.hold(main, "shm", site, shm * MIB)
        trace.hold(main, "device", site, device * MIB, device="npu:0")
        trace.hold(main, "fd", site, 0, files)
        trace.snapshot(second)
    opened = leaktrace.open(trace.finish())
    assert opened.live("peak").set_index("resource")["bytes"][["heap", "shm"]].tolist() == [6 * MIB, 6 * MIB]
    assert by_line(opened.live("peak", resource="heap")) == {3: 9}
    assert by_line(opened.live("peak", resource="device")) == {3: 99}
    assert opened.live("peak", resource="fd")["count"].tolist() == [7]


def test_an_epoch_and_the_end_are_taken_when_a_pass_ends(tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    main, site = trace.process(), trace.stack("/job/train.py:3:main")
    for epoch in range(3):
        trace.fact("pass_start", process=main, label=1, number=epoch, **{"pass": epoch})
        worker = trace.process(main)
        trace.hold(worker, "heap", trace.stack("/job/data.py:9:load"), MIB)
        trace.hold(main, "heap", site, (epoch + 1) * MIB)
        trace.snapshot(trace.time + 1)
        if epoch != 1:  # which is abandoned
            trace.end_process(worker)
        trace.snapshot(trace.time + 1, "mark")
        trace.fact("pass_end", process=main, label=1, how="exhausted", trained=True, **{"pass": epoch})
    trace.hold(main, "heap", trace.stack("/job/train.py:20:save"), 50 * MIB)
    trace.snapshot(7)
    opened = leaktrace.open(trace.finish())
    assert by_line(opened.live(epoch=0)) == {3: 1}
    assert by_line(opened.live()) == {3: 3, 9: 1}
    assert opened.epochs.epoch.tolist() == [0, 1, 2]
    assert opened.timeline.query("time == 3").epoch.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("function", "freed", "status", "shown"),
    [
        ("main", 9.95, 0, {3: 100}),
        ("<module>", 9.95, 0, {}),
        ("<listcomp>", 9.95, 0, {}),
        ("main", 9.0, 0, {}),
        ("main", 9.95, -9, {}),
    ],
)
def test_the_final_release_is_a_function_returning_just_before_the_end(tmp_path, function, freed, status, shown):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    main, site = trace.process(), trace.stack("/job/train.py:9:<module>", f"/job/train.py:3:{function}")
    for time, mebibytes in ((5, 50), (freed - 0.8, 100), (freed - 0.4, 60), (freed, 0)):
        trace.hold(main, "heap", site, mebibytes * MIB, mebibytes)
        trace.snapshot(time)
    trace.snapshot(10, "mark")
    if status == 0:
        trace.fact("script_end", process=main, error=None)
    assert by_line(leaktrace.open(trace.finish(status)).live()) == shown


def test_a_fall_before_more_work_on_a_device_is_not_the_final_release(tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    main, garbage, kept = trace.process(), trace.stack("/job/train.py:3:main"), trace.stack("/job/train.py:5:main")
    for time, heap, device in ((9.8, 100 * MIB, MIB), (9.9, 0, MIB), (10, 0, MIB + 4096)):
        trace.hold(main, "heap", garbage, heap, bool(heap))
        trace.hold(main, "device", kept, device, device="npu:0")
        trace.snapshot(time)
    trace.fact("script_end", process=main, error=None)
    assert leaktrace.open(trace.finish()).live()["bytes"].tolist() == [MIB + 4096]


def test_workers_that_die_in_the_final_failure_are_part_of_the_end(tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    main = trace.process()
    early, killed, ended_after = workers = [trace.process(main) for _ in range(3)]
    for process in (main, *workers):
        trace.hold(process, "heap", 0, MIB)
    for second, process, status in ((1, early, 0), (2, killed, -9), (3, ended_after, -15)):
        trace.snapshot(second, "death")
        trace.end_process(process, status)
    trace.snapshot(4, "mark")
    trace.fact("script_end", process=main, error={"type": "RuntimeError", "message": "a worker was killed"})
    assert sorted(leaktrace.open(trace.finish(1)).live().process) == [main, killed, ended_after]
