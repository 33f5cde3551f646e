"""Before against after."""

import re

import pytest
from views import traces

import leaktrace


def test_a_fix_that_worked(cli, leaky, healthy):
    out = cli("compare", leaky, healthy).out
    assert out.startswith("leaktrace: fixed (1 gone)")
    assert re.search(r"gone +shared memory +was \+18\.0 MiB per epoch\n.*train\.py:41", out)


def test_a_leak_is_matched_after_its_line_has_moved(leaky, tmp_path):
    after = traces.training(tmp_path / "after.ltrace", leak=traces.LEAK // 2, shift=17, descriptors=20)
    comparison = leaktrace.compare(leaky, after)
    changes = comparison.changes.set_index("status")
    assert changes.resource.to_dict() == {"remaining": "shm", "new": "fd"}
    assert changes.line["remaining"] == 58
    assert list(changes.loc["remaining", ["before", "after"]]) == pytest.approx([traces.LEAK, traces.LEAK / 2])
    assert repr(comparison).startswith("leaktrace: still leaks (1 remaining, 1 new)")
    assert "was +18.0 MiB per epoch" in comparison._repr_html_()


def test_a_run_that_is_too_short_proves_no_fix(cli, leaky, young):
    out = cli("compare", leaky, young).out
    assert out.startswith("leaktrace: the second run is too short to tell")
    assert "undecided" in out
    assert "gone" not in out


def test_two_healthy_runs(healthy):
    comparison = leaktrace.compare(healthy, healthy)
    assert comparison.changes.empty
    assert "no leak found in either run" in repr(comparison)
