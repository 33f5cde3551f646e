"""`leaktrace report`, as text and as JSON."""

import json
import re

import pytest
from support.running import LEAKTRACE, run_bounded
from views import traces

import leaktrace
from leaktrace.report.terminal.summary import examine, show_summary


def test_a_leak_is_told_first_with_its_line_and_its_forecast(cli, leaky):
    lines = cli("report", leaky).out.splitlines()
    assert lines[0].startswith("leaktrace: 1 leak in 12 epochs, 7 processes")
    text = "\n".join(lines)
    assert re.search(r"shared memory +\+18\.0 MiB per epoch +▁.*█ +during eval, rank 0", text)
    assert re.search(r"allocated +train\.py:41 in evaluate +for images in val_loader:", text)
    # 216 of 512 MiB are in use.
    assert "/dev/shm (512 MiB) is full in about 16 epochs" in text
    assert len(lines) <= 24


def test_the_host_and_each_device_have_their_own_line(cli, healthy):
    said = cli("report", healthy, "--fail-on-leak")
    assert said.status == 0
    assert said.out.startswith("leaktrace: no leak in 12 epochs")
    assert "would have shown" in said.out
    peak = 2 * (traces.MODEL + traces.DATASET + traces.ACTIVATIONS) + 4 * traces.DECODED
    assert re.search(rf"^  host +peak {peak / 2**30:.1f} GiB; steady: heap 876 MiB", said.out, re.MULTILINE)
    assert len(re.findall(r"^  npu:[01] +peak .*steady: 900 MiB", said.out, re.MULTILINE)) == 2


def test_the_post_mortem_is_on_top(cli, killed):
    out = cli("report", killed).out
    assert out.startswith("leaktrace: the job died: killed")
    assert out.index("SIGKILL") < out.index("largest") < out.index("2 leaks in 12 epochs")
    assert "The limit of 1,024 descriptors would be reached in about" in out


def test_a_growing_trace_says_that_it_is_too_short_and_calls_nothing_steady(cli, young):
    out = cli("report", young).out
    assert out.startswith("leaktrace: too short to tell")
    assert re.search(r"Run it for (about )?\d", out)
    assert "still running" in out
    assert "steady" not in out


def test_an_empty_trace_says_so(cli, empty):
    said = cli("report", empty)
    assert said.status == 0
    assert "Nothing was recorded" in said.out


def test_the_summary_after_a_run_goes_to_stderr(capsys, leaky):
    show_summary(examine(leaky))
    out, err = capsys.readouterr()
    assert out == ""
    assert "1 leak" in err


def test_the_summary_is_quick_to_load_and_fits_an_ascii_terminal(hostile):
    command = [LEAKTRACE[0], "-X", "importtime", *LEAKTRACE[1:], "report", hostile]
    result = run_bounded(command, env={"PYTHONIOENCODING": "ascii:strict"})
    assert result.status == 0
    assert result.stdout.isascii()
    assert r"\u8bc4\u4f30" in result.stdout or "more leaks" in result.stdout
    assert re.search(r"per epoch +_.*#", result.stdout)
    assert "pandas" in result.stderr
    assert not re.search("matplotlib|jinja2", result.stderr)


@pytest.mark.parametrize("reading", ["main(['report', sys.argv[1]])", "report(sys.argv[1], Wanted(True, False))"])
def test_reading_a_trace_reserves_little_since_the_jobs_limit_holds_for_it_too(leaky, reading):
    pytest.importorskip("pyarrow")
    imports = "import sys; from leaktrace.cli.main import main; from leaktrace.cli.conclusion import Wanted, report"
    result = run_bounded([LEAKTRACE[0], "-c", f"{imports}; {reading}; print(open('/proc/self/status').read())", leaky])
    assert "1 leak" in result.stdout + result.stderr
    assert int(re.search(r"VmData:\s*(\d+) kB", result.stdout)[1]) < 500 * 1024


def test_json_has_the_documented_keys(cli, leaky):
    said = cli("report", leaky, "--json", "--fail-on-leak")
    report = json.loads(said.out)
    assert said.status == 3
    assert (report["format"], report["verdict"], report["notices"], report["lost_records"]) == (1, "leak", [], 0)
    (finding,) = report["findings"]
    site = {"file": "/job/train.py", "line": 41, "function": "evaluate", "kept_by": None}
    cause = {"resource": "shm", "device": None, "per": "epoch", "phase": "eval", "role": "main", "rank": 0}
    assert {key: finding[key] for key in site | cause} == site | cause
    assert finding["growth"] == pytest.approx(traces.LEAK)
    assert "advice" in finding
    ending = {"exit": 0, "cause": "finished", "process": None, "file": None, "line": None}
    ending |= {"largest": [], "out_of_memory": None}
    assert {key: report["ending"][key] for key in ending} == ending


def test_a_leak_fails_only_when_asked_to(cli, leaky):
    assert cli("report", leaky).status == 0


def test_a_trace_shows_its_summary_as_a_cells_value(cli, leaky):
    trace = leaktrace.open(leaky)
    assert repr(trace) + "\n" == cli("report", leaky).out
    assert re.sub("<[^>]*>", "", trace._repr_html_()).strip() == repr(trace)


@pytest.mark.parametrize("verb", [["report", "--html"], ["flamegraph", "-o"]])
def test_no_view_overwrites_a_trace(cli, leaky, tmp_path, verb):
    precious = tmp_path / "precious.html"
    precious.write_bytes(leaky.read_bytes())
    said = cli(verb[0], leaky, verb[1], precious)
    assert (said.status, precious.read_bytes()) == (2, leaky.read_bytes())
    assert "is a trace" in said.err


@pytest.mark.parametrize("name", ["missing/graph.svg", "folder.svg"])
def test_an_unwritable_output_gets_one_line(cli, leaky, tmp_path, name):
    (tmp_path / "folder.svg").mkdir()
    said = cli("flamegraph", leaky, "-o", tmp_path / name)
    assert said.status == 2
    assert re.fullmatch(r"leaktrace: cannot write .*\n", said.err)
