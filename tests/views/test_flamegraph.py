"""Flame graphs in each format, against the frames."""

from xml.etree import ElementTree

import pytest
from support.synthetic import SyntheticTrace
from views import traces
from views.readers import READERS, read_folded

import leaktrace


@pytest.fixture(scope="module")
def trace(killed):
    return leaktrace.open(killed)


def held(frame, resource, column="bytes"):
    return frame.query("resource == @resource and level == 'live'")[column].sum()


@pytest.mark.parametrize("name", READERS)
def test_each_format_is_read_back_with_the_frames_totals(cli, trace, killed, tmp_path, name):
    expected = {
        ("leaks", "shm"): trace.findings.query("resource == 'shm'").total.sum(),
        ("peak", "heap"): held(trace.live(at="peak", resource="heap"), "heap"),
        ("end", "device"): held(trace.live(at="end"), "device"),
        ("end", "fd"): held(trace.live(at="end"), "fd", "count"),
        ("churn", "heap"): 2 * 5 * traces.EPOCHS * traces.ACTIVATIONS,
    }
    for (view, resource), total in expected.items():
        assert cli("flamegraph", killed, "-o", tmp_path / name, "--view", view, "--resource", resource).status == 0
        samples = READERS[name](tmp_path / name)
        assert sum(amount for _, amount in samples) == total > 0
    ((path, _),) = samples
    assert [words.split()[0] for words in path[:3]] == ["<module>", "main", "train"]
    assert "train.py:30" in path[2]


def test_the_svg_is_well_formed_and_its_widths_are_amounts(trace, tmp_path):
    trace.flamegraph("end", resource="heap").save(tmp_path / "a.svg")
    boxes = {group[0].text.split("\n")[0]: group[1] for group in ElementTree.parse(tmp_path / "a.svg").findall("{*}g")}
    share = float(boxes["main (train.py:52)"].get("width")) / float(boxes["all"].get("width"))
    assert share == pytest.approx(2 * traces.DATASET / held(trace.live(), "heap"), abs=0.001)
    assert boxes["main (train.py:52)"].get("fill") != boxes["PyArray_Zeros (_multiarray_umath.so)"].get("fill")


def test_plumbing_and_imports_are_folded_unless_asked_for(trace, tmp_path):
    def paths(**options):
        trace.flamegraph("end", resource="heap", **options).save(tmp_path / "a.folded")
        return [path for path, _ in read_folded(tmp_path / "a.folded")]

    folded, whole = paths(), paths(all_frames=True)
    assert ["<module> (train.py:3)", "(imports)", "<module> (paddle/__init__.py)"] in folded
    for plumbing in ("Py_RunMain", "importlib", "__libc_start_main"):
        assert plumbing not in str(folded)
        assert plumbing in str(whole)


def test_a_site_inside_an_import_is_not_folded_away(tmp_path):
    synthetic = SyntheticTrace(tmp_path / "a.ltrace")
    importing = "<frozen importlib._bootstrap>:1176:_find_and_load"
    modules = [f"{traces.PADDLE}/{name}:<module>" for name in ("__init__.py:40", "base/core.py:267")]
    synthetic.hold(synthetic.process(), "heap", synthetic.stack(importing, modules[0], importing, modules[1]), 4096)
    synthetic.snapshot(1)
    leaktrace.open(synthetic.finish()).flamegraph().save(tmp_path / "a.folded")
    ((path, _),) = read_folded(tmp_path / "a.folded")
    assert path == ["(imports)", "<module> (paddle/__init__.py)", "<module> (paddle/base/core.py:267)"]


def test_a_workers_stack_is_rooted_in_the_line_that_started_it(trace, tmp_path):
    trace.flamegraph("end", resource="heap", process=3).save(tmp_path / "a.folded")
    ((path, amount),) = read_folded(tmp_path / "a.folded")
    assert amount == traces.DECODED
    assert path.index("evaluate (train.py:41)") < path.index("__getitem__ (train.py:17)")


def test_a_rank_includes_its_workers_and_a_device_can_be_named(trace):
    assert trace.flamegraph("end", resource="heap", rank=1).total == traces.MODEL + traces.DATASET + 2 * traces.DECODED
    assert trace.flamegraph("end", resource="npu:1").total == 900 * traces.MIB


def test_the_default_is_the_leak_or_else_the_heaps_peak(leaky, healthy):
    assert "What the leaks have added: shared memory" in repr(leaktrace.open(leaky).flamegraph())
    assert "Held at the peak: heap" in repr(leaktrace.open(healthy).flamegraph())


def test_a_very_deep_stack_needs_no_recursion(tmp_path):
    synthetic = SyntheticTrace(tmp_path / "deep.ltrace")
    stack = synthetic.stack(*["/job/a.py:1:recurse"] * 1500)
    synthetic.hold(synthetic.process(), "heap", stack, 4096)
    synthetic.snapshot(1)
    graph = leaktrace.open(synthetic.finish()).flamegraph()
    for name in ("a.svg", "a.html"):
        graph.save(tmp_path / name)
        assert "recurse" in (tmp_path / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("fixture", "options", "message"),
    [
        ("healthy", ["--view", "leaks"], "no leaks to draw: the verdict is 'no leak'"),
        ("leaky", ["--resource", "gpu:3"], "no resource 'gpu:3'; it has shm, heap, device"),
        ("leaky", ["--rank", "5"], "there is no rank 5: its ranks are 0, 1"),
        ("leaky", ["--process", "99"], "numbered from 0 to 6"),
        ("leaky", ["--view", "leaks", "--rank", "1"], "nothing to draw: there is no block in rank 1"),
        ("leaky", ["-o", "graph.png"], "cannot tell a format"),
        ("empty", [], "the trace holds no allocation"),
    ],
)
def test_nothing_to_draw_gets_one_line_and_no_file(cli, request, tmp_path, fixture, options, message):
    said = cli("flamegraph", request.getfixturevalue(fixture), "-o", tmp_path / "a.svg", *options)
    assert (said.status, said.err.count("\n")) == (2, 1)
    assert message in said.err
    assert not list(tmp_path.iterdir())
