"""The figures inside a page, read without a browser."""

import json
import re

import numpy as np
import pytest
from support.synthetic import SyntheticTrace
from views import traces

import leaktrace
from leaktrace.report.html import charts

SNAPSHOTS, SITES, SPIKE, DIP = 5000, 40, 3333, 1234


def data_of(path):
    found = re.findall(r'<script type="application/json" id="(\w+)-data">(.*?)</script>', path.read_text("utf-8"))
    return {name: json.loads(text) for name, text in found}


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """Every site's level changes at every snapshot. One snapshot is far above the others, and one far below."""
    trace = SyntheticTrace(tmp_path_factory.mktemp("long") / "long.ltrace")
    main, stacks = trace.process(), [trace.stack(f"/job/train.py:{line + 1}:main") for line in range(SITES)]
    sizes = np.random.default_rng(0).integers(traces.MIB, 2 * traces.MIB, (SNAPSHOTS, SITES))
    sizes[SPIKE] *= 3
    sizes[DIP] //= 3
    for second, row in enumerate(sizes.tolist()):
        for stack, size in zip(stacks, row):
            trace.hold(main, "heap", stack, size)
        trace.snapshot(second)
    return leaktrace.open(trace.cut()), sizes.sum(axis=1)


@pytest.mark.parametrize("most_changes", [10**6, 1000])
def test_a_long_run_keeps_its_extremes_and_every_kept_moment_is_exact(long_run, tmp_path, monkeypatch, most_changes):
    trace, totals = long_run
    monkeypatch.setattr(charts, "MOST_CHANGES", most_changes)
    monkeypatch.setattr("leaktrace.report.html.explorer.MOST_BYTES", 700_000)
    trace.charts().save(tmp_path / "charts.html")
    assert (tmp_path / "charts.html").stat().st_size < 710_000
    data = data_of(tmp_path / "charts.html")
    seconds = np.array(data["timeline"]["times"], int)
    assert {0, DIP, SPIKE, SNAPSHOTS - 1} <= set(seconds) and len(seconds) <= charts.MOST_MOMENTS

    (heap,) = (chart for chart in data["timeline"]["charts"] if chart["title"] == "heap")
    assert np.array_equal(np.cumsum(heap["lines"][0]["values"]), totals[seconds])
    for stacked in data["timeline"]["stacked"]:
        assert np.array_equal(sum(np.cumsum(line["values"]) for line in stacked["lines"]), totals[seconds])

    past = data["flame"]["past"]
    (rows,), kept = past["resources"], seconds[past["moments"]]
    assert SPIKE in kept and 100 < len(kept) < len(seconds)
    assert np.array_equal(np.cumsum(rows["amount"])[np.array(rows["ends"]) - 1], totals[kept])
    assert not data["flame"]["pruned"]


def test_ranks_with_a_slight_part_of_a_leak_share_a_bar_and_are_not_marked(cli, tmp_path):
    trace = SyntheticTrace(tmp_path / "ranks.ltrace")
    launcher, site = trace.process(), trace.stack("/job/train.py:1:main")
    mains = [trace.process(launcher, ["python"], environment={"RANK": str(rank)}) for rank in range(4)]
    for epoch in range(12):
        for main, size in zip(mains, (1024, 10 * traces.MIB, 1024, 1024)):
            trace.fact("epoch", process=main, number=epoch, source="mark")
            trace.hold(main, "heap", site, size * (epoch + 1), epoch + 1)
        trace.snapshot(trace.time + 5)
        trace.time += 1
    cli("report", trace.finish(), "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    bars = re.findall(r'<th>(.*?)</th><td class="figure">(.*?)<', page)
    assert (bars, page.count("<b>leaks</b>")) == ([("rank 1", "+100 MiB"), ("3 others", "+30.0 KiB")], 1)


def test_a_running_jobs_charts_go_on_beyond_its_last_snapshot(tmp_path):
    trace = SyntheticTrace(tmp_path / "running.ltrace")
    trace.hold(trace.process(), "heap", trace.stack("/job/train.py:1:main"), traces.MIB)
    trace.snapshot(1)
    trace._rows("totals", [(30_000_000, trace.account("heap"), 5 * traces.MIB, 1)])
    leaktrace.open(trace.cut()).charts().save(tmp_path / "charts.html")
    data = data_of(tmp_path / "charts.html")
    assert (data["timeline"]["times"], data["flame"]["past"]["moments"]) == ([1, 30], [0])
    assert data["timeline"]["charts"][-1]["lines"][0]["values"] == [traces.MIB, 4 * traces.MIB]
