"""Peaks of real programs on the host: when, where, and what kept them."""

import pytest
from support.running import MIB
from support.synthetic import SyntheticTrace

import leaktrace


def host_peak(result):
    (peak,) = leaktrace.open(result.trace).peaks.query("resource == 'resident'").itertuples()
    return peak


def about(mib):
    return pytest.approx(mib * MIB, rel=0.1)


def test_when_where_and_what_kept_it(scene, line):
    result = scene("held")
    peak = host_peak(result)
    assert (peak.epoch, peak.step, peak.phase, peak.fatal) == (3, 17, "eval", False)
    assert peak.amount - peak.baseline == about(200)
    first = peak.sites[0]
    assert (first["line"], first["bytes"], first["kept_by"]) == (line("held"), 200 * MIB, "scores")
    assert first["holder"]["kind"] == "variable"
    assert sum(peak.uses.values()) == peak.amount
    assert peak.advice.startswith("scores holds 200 MiB at once")
    assert "in eval at epoch 3, step 17; usually" in result.stderr


def test_a_peak_between_two_readings(scene, line):
    peak = host_peak(scene("brief"))
    assert peak.amount - peak.baseline == about(96)
    assert (peak.epoch, peak.step, peak.sites[0]["line"]) == (4, 20, line("brief"))


def test_what_was_never_written_is_no_part_of_it(scene, line):
    peak = host_peak(scene("untouched"))
    assert peak.amount - peak.baseline == about(100)
    large = [(one["line"], one["bytes"]) for one in peak.sites if one["bytes"] > 4 * MIB]
    assert large == [(line("table"), 100 * MIB)]


def test_a_missed_peak_of_level_blocks_is_at_their_end(tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    process, stack = trace.process(), trace.stack("/jobs/train.py:7:main")
    trace.hold(process, "heap", stack, 500 * MIB)
    for step in range(1, 11):
        trace.hold(process, "anonymous", bytes=step * 10 * MIB)
        trace.snapshot(step / 10)
    trace.release(process, "heap", stack)
    trace.release(process, "anonymous")
    trace.fact("missed_peak", time=1.1, process=process, above=110 * MIB)
    trace.snapshot(1.1)
    peak = leaktrace.open(trace.finish()).peaks.query("resource == 'resident'").iloc[0]
    assert (peak.amount, peak.time) == (110 * MIB, 1.0)


@pytest.mark.parametrize("known_by", ["the high-water mark", "a reading just before it was freed"])
def test_a_block_that_was_half_written_at_the_last_reading(tmp_path, known_by):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    process, stack = trace.process(), trace.stack("/jobs/train.py:7:main")
    for step in range(100):
        trace.snapshot(step / 10)
    trace.hold(process, "heap", stack, 128 * MIB)
    for time, written in ((10.1, 32), (10.2, 64)):
        for resource in ("anonymous", "anonymous-rss"):
            trace.hold(process, resource, bytes=written * MIB)
        blocks = [{"stack": stack, "resource": "heap", "bytes": (128 - written) * MIB}]
        trace.fact("untouched", time=time, process=process, blocks=blocks)
        trace.snapshot(time)
    trace.release(process, "heap", stack)
    if known_by == "the high-water mark":
        trace.fact("missed_peak", time=10.3, process=process, above=120 * MIB)
    else:
        for resource in ("anonymous", "anonymous-rss"):
            trace.hold(process, resource, bytes=120 * MIB)
        trace.snapshot(10.25)
    for resource in ("anonymous", "anonymous-rss"):
        trace.release(process, resource)
    trace.snapshot(10.3)
    peak = leaktrace.open(trace.finish()).peaks.query("resource == 'resident'").iloc[0]
    assert (peak.amount, peak.sites[0]["bytes"]) == (120 * MIB, 120 * MIB)


def test_a_buffer_grows_as_it_is_written(scene, line):
    """A larger one beside it is never written, so only their pages tell the two apart."""
    result = scene("filling")
    peak = host_peak(result)
    large = [(one["line"], one["bytes"]) for one in peak.sites if one["bytes"] > 8 * MIB]
    assert large == [(line("buffer"), pytest.approx(peak.amount - peak.baseline, abs=16 * MIB))]
    assert "is still to come" in peak.advice
    assert "asked for, not all written" in result.stderr


def test_a_backlog(scene, line):
    peak = host_peak(scene("backlog"))
    assert peak.sites[0]["line"] == line("page")
    assert peak.sites[0]["kept_by"].startswith("pool")
    assert "handed over faster than it is done" in peak.advice


def test_in_workers_that_have_gone(scene, line):
    peak = host_peak(scene("workers"))
    expected = {"line": line("cached"), "bytes": about(160), "kept_by": "cache", "role": "worker", "processes": 2}
    assert {key: peak.sites[0][key] for key in expected} == expected
    assert "fewer workers" in peak.advice


def test_a_post_mortem_ranks_by_what_was_resident(scene, line):
    result = scene("at_no_limit")
    ending = leaktrace.open(result.trace).ending
    assert (ending.largest[0].line, ending.largest[0].bytes, ending.advice) == (line("written"), 100 * MIB, None)
    assert line("unused") not in [one.line for one in ending.largest]
    assert "host peak" not in result.stderr


def test_unless_the_limit_counts_what_was_asked_for(scene, line):
    result = scene("at_data_limit")
    ending = leaktrace.open(result.trace).ending
    first = ending.largest[0]
    assert (ending.limit, first.line, first.bytes, first.untouched) == ("data", line("unused"), 400 * MIB, 400 * MIB)
    assert ending.advice.startswith("This one call asks for 2.0 GiB")
    assert all(words in result.stderr for words in ("never written", "This one call", "host peak"))
