"""`compare` and `--fail-on-peak`."""

import pytest
from support.running import MIB

import leaktrace
from leaktrace.cli.main import main
from leaktrace.cli.peak_budget import _parse


def test_compare_says_how_the_peak_moved_and_where(scene, line):
    view = leaktrace.compare(scene("held").trace, scene("smaller").trace)
    (peak,) = view.peaks.itertuples()
    assert peak.before - peak.after == pytest.approx(120 * MIB, rel=0.1)
    assert [(one["line"], one["before"], one["after"]) for one in peak.sites] == [(line("held"), 200 * MIB, 80 * MIB)]
    assert "lower   host peak" in repr(view) and "-120 MiB" in repr(view)
    assert "host peak" not in repr(leaktrace.compare(scene("held").trace, scene("held").trace))


def test_a_run_over_its_budget_fails(scene):
    result = scene("smaller", "--fail-on-peak", "64MiB")
    assert result.status == 3
    assert "is over its budget of 64.0 MiB" in result.stderr


def test_a_failed_job_keeps_its_status(scene):
    assert scene("at_no_limit", "--fail-on-peak", "1").status == 1


@pytest.mark.parametrize(
    ("budgets", "status", "said"),
    [
        (["1G"], 0, ""),
        (["150M"], 3, "the peak of host"),
        (["150M", "host=1G"], 0, ""),
        (["gpu:0=1M"], 0, "could not check gpu:0"),
    ],
)
def test_budgets_of_a_report(scene, capsys, budgets, status, said):
    options = [word for budget in budgets for word in ("--fail-on-peak", budget)]
    assert main(["report", str(scene("held").trace), "--json", *options]) == status
    errors = capsys.readouterr().err
    assert said in errors and bool(said) == bool(errors)


def test_sizes_as_people_write_them():
    written = ["8GiB", "8g", "8Gi", "8 GiB", "8192M", "8589934592", "8.0G"]
    assert {_parse(text).bytes for text in written} == {8 << 30}
    assert _parse("HOST=1.5GB") == ("host", 1_500_000_000)


@pytest.mark.parametrize("text", ["", "much", "-1G", "8X", "disk=1G"])
def test_a_bad_size_is_refused_before_the_job_starts(run_traced, text):
    result = run_traced(["echo", "started"], options=[f"--fail-on-peak={text}"])
    assert (result.status, result.stdout) == (2, "")
    assert "is no size" in result.stderr
