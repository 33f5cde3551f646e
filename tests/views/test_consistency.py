"""A report is in the user's own units, its verdict and its post-mortem agree, and it prints only news."""

import errno
import json
import re

import pytest
from support.synthetic_job import EVAL, GIB, MIB, PACKAGES, TRAIN, SyntheticJob

import leaktrace
from leaktrace.analysis.leaks.forecast import Load, forecast
from leaktrace.analysis.leaks.rounds import cut_rounds
from leaktrace.analysis.results import Finding, RoundsSummary
from leaktrace.analysis.schedule.epochs import find_schedule
from leaktrace.analysis.usage.totals import Totals
from leaktrace.report.words import units, work

CONCATENATE = f"{PACKAGES}/transformers/trainer_pt_utils.py:86:torch_pad_and_concatenate"


@pytest.fixture
def job(tmp_path):
    job = SyntheticJob(tmp_path / "job.ltrace")
    job.add("heap", job.line(1), 100 * MIB)
    return job


@pytest.fixture
def told(cli):
    return lambda path: " ".join(cli("report", path).out.split())


def train(job, leak=0, label=TRAIN, epochs=12, limit=None):
    if limit:
        job.fact("limit", limit="address-space", value=limit, process=job.main)
    for epoch, phase in job.epochs(epochs):
        if phase == label and leak:
            job.add("heap", job.line(69, CONCATENATE), leak, label=label)
        if limit:
            job.hold(job.main, "address-space", 0, 500 * MIB + (epoch + 1) * leak, 0)


def die_at(job, limit, used, requested):
    job.snapshot(job.time + 0.01, "failure")
    job.fact("limit", limit="address-space", value=limit, used=used, process=job.main)
    call = {"call": "malloc", "resource": "heap", "errno": errno.ENOMEM, "requested": requested}
    job.fact("failure", process=job.main, stack=job.line(70), **call)
    job.fact("script_end", process=job.main, error={"type": "MemoryError", "message": ""})
    return job.finish(1)


def test_a_finding_names_the_librarys_function_and_its_rate_per_evaluation(cli, told, job):
    train(job, 20 * MIB, EVAL)
    path = job.finish()
    assert re.search(r"heap \+20.0 MiB per evaluation .* via transformers/trainer_pt_utils.py:86 in torch_", told(path))
    assert re.search(r"is full in about \d+ evaluations \(\d+ minutes\)", told(path))
    (finding,) = json.loads(cli("report", path, "--json").out)["findings"]
    assert finding["via"] == dict(zip(("file", "line", "function"), (CONCATENATE.split(":")[0], 86, CONCATENATE[-25:])))
    assert (finding["per"], finding["rates"]["second"]) == ("epoch", pytest.approx(2 * MIB))


def test_a_forecast_knows_a_processes_own_limit(told, job):
    train(job, 20 * MIB, limit=1000 * MIB)  # 740 MiB are in use at the end
    assert "Address space (1000 MiB, RLIMIT_AS) is full in about 13 epochs" in told(job.finish())


def test_a_forecast_of_threads_knows_the_cgroups_limit(told, job):
    job.fact("limit", limit="pids", value=200)
    for step, _ in enumerate(job.epochs()):
        job.add("thread", job.line(5), count=2)
        job.hold(job.main, "pids", 0, 0, 100 + 2 * (step + 1))
    assert "The limit of 200 threads (pids.max) is reached in about 13 epochs" in told(job.finish())


def test_a_high_limit_on_threads_does_not_excuse_a_slow_leak_of_them(told, job):
    job.fact("limit", limit="pids", value=4_000_000)
    for _ in job.epochs(seconds=3600):
        job.add("thread", job.line(5))
    assert "1 leak" in told(job.finish())


def test_a_workers_own_limit_is_forecast_in_one_that_still_runs(job):
    ended, running = job.process(job.main), job.process(job.main)
    for worker in (ended, running):
        job.fact("limit", limit="data", value=GIB, process=worker)
        job.hold(worker, "data", 0, 900 * MIB, 0)
    for epoch, label in job.epochs():
        if (epoch, label) == (3, TRAIN):
            job.end_process(ended)
    recording = job.recording()
    rounds = cut_rounds(recording, find_schedule(recording), Totals(recording))
    loads = [
        Load("heap", None, job.main, 3 * MIB),
        Load("heap", None, ended, 2 * MIB),
        Load("heap", None, running, MIB),
    ]
    ahead = forecast(recording, rounds, loads)
    assert (ahead.limit, ahead.seconds) == ("data", 124)


def test_a_leak_that_filled_the_limit_is_told_as_the_cause(cli, told, job):
    train(job, 40 * MIB, limit=1000 * MIB)
    path = die_at(job, 1000 * MIB, 980 * MIB, 40 * MIB)
    words = told(path)
    assert words.startswith("leaktrace: the job died: out of memory at RLIMIT_AS, from a leak")
    assert "address space 980 MiB of 1000 MiB (ulimit -v), and 40.0 MiB more asked for" in words
    assert "It grew until it ended the job." in words
    assert not re.search("is full|16.0 GiB|peak or", words)
    largest = json.loads(cli("report", path, "--json").out)["ending"]["largest"][0]
    assert (largest["line"], largest["via"]["line"]) == (69, 86)


@pytest.mark.parametrize("epochs", [12, 0])
def test_a_death_by_memory_with_no_leak_is_never_good_news(cli, told, job, tmp_path, leaky, epochs):
    train(job, epochs=epochs, limit=GIB)
    path = die_at(job, GIB, 500 * MIB, 900 * MIB)
    assert re.search("leaktrace: a peak.* start-up.* No leak was seen", told(path))
    assert not re.search("no leak|too short|Run it|steady|would have shown", told(path))
    assert cli("compare", leaky, path).out.startswith("leaktrace: the second run died: out of memory at RLIMIT_AS")
    cli("report", path, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert 'id="verdict" class="unsure"' in page and "machine 16.0 GiB" not in page
    assert ("<strong>address space</strong>" in page) == bool(epochs)


@pytest.mark.parametrize(
    ("message", "end"), [("No such key.", "No such key."), ("word " * 39 + "cut in two", "cut i...")]
)
def test_an_error_that_is_cut_short_says_so(cli, job, message, end):
    train(job)
    job.fact("script_end", process=job.main, error={"type": "KeyError", "message": message})
    assert json.loads(cli("report", job.finish(1), "--json").out)["ending"]["message"].endswith(f" {end}")


def test_a_leak_of_something_else_is_not_blamed_for_the_death(told, job):
    for _ in job.epochs():
        job.add("fd", job.line(5), count=5)
    words = told(die_at(job, GIB, 500 * MIB, 900 * MIB))
    assert "1 leak" in words and "does not account for the death" in words
    assert not re.search("from a leak|is reached", words)


@pytest.mark.parametrize(("status", "stop"), [(-15, "SIGTERM"), (-2, "Ctrl-C")])
def test_a_job_that_was_stopped_has_no_post_mortem(cli, told, job, status, stop):
    train(job)
    path = job.finish(status)
    assert re.match(f"leaktrace: no leak in 12 epochs.*, stopped by {stop}", told(path))
    assert not re.search("died|killed|largest|note", told(path))
    ending = json.loads(cli("report", path, "--json").out)["ending"]
    assert (ending["exit"], ending["cause"], ending["process"]) == (status, "killed", 0)


def test_a_signal_beside_a_full_limit_is_pointed_out(told, job):
    job.total("host", 15.5 * GIB)
    train(job)
    assert "which may be why: the whole machine's memory 15.5 GiB of 16.0 GiB" in told(job.finish(-15))


@pytest.mark.parametrize("status", [-15, -11])
def test_only_a_job_that_did_not_die_is_told_to_run_longer(told, job, status):
    job.snapshot(0.5)
    assert ("Run it for" in told(job.finish(status))) == (status == -15)


def test_what_is_no_news_is_not_printed(cli, told, job):
    job.add("fd", job.line(2), count=5)
    job.end_process(job.process(job.main, ["/sbin/ldconfig", "-p"], traced=False))
    for epoch, label in job.epochs():
        if (epoch, label) == (6, TRAIN):
            job.add("thread", job.line(3))
            job.add("fd", job.line(4), count=3)
            job.add("heap", job.line(5), MIB)
    path = job.finish()
    assert not re.search("thread|descriptor|grew most|ldconfig", told(path))
    assert [notice["kind"] for notice in json.loads(cli("report", path, "--json").out)["notices"]] == [
        "untraced processes"
    ]


def test_a_large_step_is_news_and_what_took_it_is_not_called_steady(told, job):
    for epoch, label in job.epochs():
        if (epoch, label) == (5, TRAIN):
            job.add("heap", job.line(69, CONCATENATE), 50 * MIB)
    words = told(job.finish())
    assert "grew most, but no leak: heap +50.0 MiB train.py:69 in main, via torch_pad_and_concatenate" in words
    assert "held: heap 150 MiB" in words


@pytest.mark.parametrize(
    ("start", "end", "words"),
    [
        (21.06, 33.31, "21 to 33 seconds"),
        (39.729, 39.855, "39.73 to 39.85 seconds"),
        (604200, 604800, "6.9931 to 7.0000 days"),
    ],
)
def test_a_period_has_the_digits_that_tell_its_ends_apart(start, end, words):
    assert units.period(start, end) == f"from {words} into the run"


def test_the_summary_names_the_ranks_of_a_leak(told, uneven):
    assert "in workers, rank 0 (75%), rank 1 (25%)" in told(uneven)


def test_mapped_bytes_and_a_count_of_mappings_have_different_names():
    assert [units.named_amount(2048, name) for name in ("mmap", "maps")] == ["mapped memory 2.0 KiB", "2,048 mappings"]


def figures_everywhere(cli, told, path, folder):
    """The summary, the JSON, the trace with its frames, and the page's text."""
    cli("report", path, "--html", folder / "page.html")
    page = re.sub(r"<(script|style).*?</\1>|<wbr>", "", (folder / "page.html").read_text("utf-8"), flags=re.DOTALL)
    text = " ".join(re.sub("<[^>]*>", " ", page).split())
    return told(path), json.loads(cli("report", path, "--json").out), leaktrace.open(path), text


def test_a_peak_has_one_figure_in_the_summary_the_json_the_frames_and_the_page(cli, told, large_batch, tmp_path):
    summary, report, trace, page = figures_everywhere(cli, told, large_batch, tmp_path)
    (in_json,) = (peak for peak in report["peaks"] if peak["device"] == "gpu:0")
    in_frame = trace.peaks.query("device == 'gpu:0'").iloc[0]
    for peak in (in_json, in_frame):
        assert (peak["amount"], peak["baseline"], peak["step"]) == (800 * MIB, 100 * MIB, 20)
        assert peak["uses"]["activations"] == peak["sites"][0]["bytes"] == 700 * MIB
    assert trace.timeline.query("device == 'gpu:0'").bytes.max() == 800 * MIB
    assert trace.live(in_json["time"]).bytes.sum() == trace.flamegraph("peak", resource="gpu:0").total == 800 * MIB
    for text in (summary, page):
        assert re.search(r"gpu:0 peak 800 MiB .*step 20; usually 100 MiB .*\+700 MiB train.py:12", text)
        assert set(re.findall(r"gpu:0 peak (\S+ \w+)", text)) == {"800 MiB"}
    assert "activations 700 MiB" in summary and "700 MiB activations" in page
    assert page.count("gpu:0 peak 800 MiB") == 2  # its card, and its chart


def test_a_leak_has_one_figure_in_the_summary_the_json_the_frames_and_the_page(cli, told, uneven, tmp_path):
    summary, report, trace, page = figures_everywhere(cli, told, uneven, tmp_path)
    for finding in (report["findings"][0], trace.findings.iloc[0]):
        assert (finding["growth"], finding["total"]) == (pytest.approx(16 * MIB), 160 * MIB)
    assert trace.flamegraph("leaks").total == 160 * MIB
    assert "heap +16.0 MiB per epoch" in summary and "heap +16.0 MiB per epoch" in page
    assert "so far +160 MiB since epoch 1" in page and "heap +160 MiB train.py:13" in page


def rounds_in(unit, epochs=0, **counts):
    return RoundsSummary("second", (0.0, 9.0), (9.0, 18.0), 0, epochs, unit, (0, 600), tuple(counts.items()))


@pytest.mark.parametrize(
    ("rounds", "phase", "known", "words"),
    [
        (rounds_in("step"), "eval", "step evaluation", "+40 per evaluation"),
        (rounds_in("step"), "train", "step evaluation epoch", "+2 per 100 steps"),
        (rounds_in("step", epochs=3), "other", "step epoch", "+80 per epoch"),
        (rounds_in("epoch"), "train", "step epoch", "+80 per epoch"),
        (rounds_in("request"), None, "request", "+1 per request"),
        (rounds_in("second"), "eval", "", "+2 per second"),
    ],
)
def test_the_unit_that_explains_the_growth(rounds, phase, known, words):
    rates = {"step": 0.02, "evaluation": 40, "epoch": 80, "request": 1}
    rates = (("second", 2.0), *((unit, rates[unit]) for unit in known.split()))
    finding = Finding("fd", None, 2.0, 2.0, 2.0, "second", 36, (0, 18), 0, phase=phase, rates=rates)
    assert work.Rate.of(finding, rounds).words(finding.growth, "fd") == words


@pytest.mark.parametrize(
    ("rounds", "words"),
    [
        (rounds_in("step", epochs=1, step=240, evaluation=12), "1 epoch (240 steps)"),
        (rounds_in("request", request=3000), "3,000 requests (18 seconds)"),
        (rounds_in("second", epochs=2), units.duration(18)),
    ],
)
def test_the_length_of_a_run(rounds, words):
    assert work.length(rounds, 18) == words


def test_a_late_leak_began_at_an_epoch_and_not_at_a_round(cli, job, tmp_path):
    for epoch in range(1000):
        job.fact("epoch", process=job.main, number=epoch, source="mark")
        job.snapshot(job.time + 1, "mark")
        if epoch >= 600:
            job.add("heap", job.line(9), 300_000)
    cli("report", job.finish(), "--html", tmp_path / "page.html")
    assert int(re.search(r"since epoch (\d+)", (tmp_path / "page.html").read_text())[1]) == pytest.approx(600, abs=10)
