"""Every later release must read this trace of programs/format_1.py as it stands. Never record it again."""

from pathlib import Path

import pytest

import leaktrace

PATH = Path(__file__).with_name("data") / "format-1.ltrace"
MIB = 1 << 20


@pytest.fixture(scope="module")
def trace():
    return leaktrace.open(PATH)


def test_its_frames(trace):
    assert trace.processes.role.tolist() == ["main"] + ["worker"] * 12
    assert trace.epochs.epoch.nunique() == 12
    assert {"train", "eval"} <= set(trace.timeline.phase)
    largest = trace.live(resource="heap").iloc[0]
    assert (largest.file, largest.line, largest["count"]) == ("/tmp/job/train.py", 22, 12)
    assert largest["bytes"] == pytest.approx(24 * MIB, rel=0.01)
    assert trace.live(epoch=4).query("line == 22")["bytes"].sum() == pytest.approx(10 * MIB, rel=0.01)


def test_its_verdict_and_ending(trace):
    assert trace.verdict == "leak"
    assert trace.findings[["resource", "line", "phase", "kept_by"]].to_numpy().tolist() == [
        ["heap", 22, "eval", "previews"]
    ]
    assert trace.findings.growth[0] == pytest.approx(2 * MIB, rel=0.01)
    assert (trace.ending.exit, trace.ending.cause, trace.ending.line) == (1, "too many open files", 26)
    assert trace.ending.usage[0] == {"limit": "fd", "used": 32, "value": 32}
    assert trace.notices == []


def test_it_can_be_shown(trace):
    assert "previews.append" in repr(trace)
    assert "previews.append" in trace._repr_html_()
