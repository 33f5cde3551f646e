"""The same checks on a software device and on hardware."""

import json

import pytest
from accelerator.conftest import HARDWARE
from support.running import MIB

import leaktrace
from leaktrace.trace.file.reader import read


@pytest.fixture(scope="session")
def healthy(target, run_traced):
    return run_traced(target.command("healthy"), env=target.env, summary=True, timeout=600)


@pytest.fixture
def fill(play, target, healthy):
    """Plays a scene that needs to know the device's size."""
    capacity = read(str(healthy.trace)).limit(target.device, 0)
    assert capacity, "the device's capacity was not seen"
    return lambda scene, **env: play(scene, DEVICE_BYTES=capacity, **env)


def held(trace, where, level):
    """While the scene sleeps at its end."""
    recording = read(str(trace))
    rows = leaktrace.open(trace).live(recording.facts_of("script_end")[0]["time"])
    return rows["bytes"][((rows.device == where) | (rows.resource == where)) & (rows.level == level)].sum()


def needs_cuda(target):
    if target.kind != "gpu":
        pytest.skip("it calls CUDA")


def test_live_reserved_and_peak_are_the_frameworks_own(healthy, target):
    print(healthy.stdout, healthy.stderr[-5000:])
    trace = leaktrace.open(healthy.trace)
    (peak,) = trace.peaks[trace.peaks.device == target.device].itertuples()
    live, reserved = (held(healthy.trace, target.device, level) for level in ("live", "reserved"))
    seen = {"live": live, "reserved": reserved - sum(site["bytes"] for site in peak.beside_pool), "peak": peak.amount}
    print("leaktrace:", seen)
    counted = json.loads(healthy.stdout)
    counted["peak"] = max(counted["peak"], counted["live"])  # Paddle's can lag, where several threads allocate
    if HARDWARE and target.setting == "async":
        del seen["reserved"], counted["reserved"]  # what the driver's own pool keeps is not seen
    assert seen == pytest.approx(counted, rel=0.01)
    assert (trace.verdict, trace.notices) == ("no leak", [])


def test_a_leak(play, target):
    (finding,) = play("leak").opened.findings.itertuples()
    assert (finding.device, finding.function, finding.kept_by) == (target.device, "empty", "kept")
    assert finding.growth == pytest.approx(16 * MIB, rel=0.05)
    assert finding.forecast["limit"] == target.device


def test_a_leak_beside_the_pool_that_fills_the_device(fill, target, line_of):
    needs_cuda(target)
    trace = fill("beside").opened
    (finding,) = trace.findings.itertuples()
    assert (finding.resource, finding.line, finding.fatal) == ("device", line_of("beside"), True)
    failure, largest = trace.ending["out_of_memory"], trace.ending["largest"][0]
    assert (failure["diagnosis"], largest["line"], largest["beside_pool"]) == ("full", line_of("beside"), True)
    assert failure["beside_pool"] == pytest.approx(0.75 * failure["capacity"], rel=0.05)


@pytest.mark.parametrize(("scene", "diagnosis"), [("full", "full"), ("too_large", "too large"), ("at_a_limit", "full")])
def test_a_failure(scene, diagnosis, fill, target):
    if scene == "at_a_limit" and target.framework != "torch":
        pytest.skip("the limit is PyTorch's")
    trace = fill(scene).opened
    assert (trace.ending["cause"], trace.ending["function"]) == ("device out of memory", "empty")
    assert trace.ending["out_of_memory"].items() >= {"device": target.device, "diagnosis": diagnosis}.items()
    assert ("memory_fraction" in trace.ending["advice"]) == (scene == "at_a_limit")
    assert not trace.notices


def test_fragments_and_that_the_advice_works(fill, target):
    result = fill("fragmented")
    if target.setting != "native":
        assert (result.status, result.opened.ending["cause"]) == (0, "finished")
        return
    assert result.opened.ending["out_of_memory"]["diagnosis"] == "fragmented"
    name, _, value = result.opened.ending["advice"].split()[1].rstrip(".").partition("=")
    assert fill("fragmented", **{name: value}).status == 0


def test_a_setting_that_is_on_is_not_advised(fill, target):
    if target.setting != "expandable":
        pytest.skip("it is off")
    trace = fill("many_pieces").opened
    assert trace.ending["out_of_memory"]["diagnosis"] == "fragmented"
    assert ("ALLOC_CONF" in trace.ending["advice"], trace.notices) == (False, [])


def test_hidden_pinning(play, target, line_of):
    needs_cuda(target)
    result = play("hidden_pinning")
    notices = [notice["line"] for notice in result.opened.notices if notice["kind"] == "hidden pinning"]
    assert notices == [line_of("the loader")]
    if target.framework == "torch":
        assert [held(result.trace, "pinned", level) for level in ("live", "reserved")] == [24 * MIB, 64 * MIB]


def test_pinned_memory_that_runs_out_names_the_loader(play, target, line_of):
    needs_cuda(target)
    if HARDWARE and target.framework == "torch":
        pytest.skip("PyTorch would pin until the machine has no memory")
    limits = {"SOFTGPU_PINNED_MIB": 256, "FLAGS_fraction_of_cuda_pinned_memory_to_use": 0.002}
    ending = play("pins_too_much", **limits).opened.ending
    assert ending["cause"] == "pinned out of memory"
    assert f"scenes.py:{line_of('the loader')}" in ending["advice"]
