"""Real Paddle on the project's plugin."""

import json
import re
from pathlib import Path

import pytest
from support.plugin import DEVICE
from support.running import MIB

import leaktrace

TRAIN, EXHAUST = "train_on_plugin.py", "exhaust_plugin.py"
SMALL = {"PLUGIN_CAPACITY_MIB": 64}


@pytest.fixture(scope="module")
def small_runtime(compile_c):
    """It has no room, as the plugin has none when it asks."""
    return compile_c(Path(__file__).with_name("programs") / "runtime.c", "-DCAPACITY=1", shared=True)


def test_kept_device_tensors(on_plugin, held, line_of):
    result = on_plugin(TRAIN, "device", env={"PLUGIN_MALLOCS": 1}, summary=True)
    counts = json.loads(result.stdout)
    assert counts["losses"][-1] < counts["losses"][0] / 4

    line = line_of(TRAIN, "device leak")
    assert held(result.trace, "live", line)[DEVICE] == pytest.approx(counts["kept"], rel=0.05)
    assert held(result.trace, "reserved")[DEVICE] == counts["reserved"]
    assert held(result.trace, "live", line_of(TRAIN, "second device"))["demo_npu:1"] == MIB
    if on_plugin.version != "2.6.2":  # whose counter reads 0 for a custom device
        assert held(result.trace, "live")[DEVICE] == counts["live"]

    findings = leaktrace.open(result.trace).findings
    assert list(zip(findings.resource, findings.device, findings.line)) == [("device", DEVICE, line)]
    assert (findings.growth[0], findings.kept_by[0]) == (pytest.approx(4 * MIB, rel=0.05), "kept")
    assert DEVICE in result.stderr and "demo_npu:1" in result.stderr


def test_a_host_leak_leaves_the_device_steady(on_plugin, line_of):
    trace = leaktrace.open(on_plugin(TRAIN, "host").trace)
    assert list(zip(trace.findings.resource, trace.findings.line)) == [("heap", line_of(TRAIN, "host leak"))]
    live = [trace.live(epoch=epoch).query("device == @DEVICE and level == 'live'")["bytes"].sum() for epoch in (3, 10)]
    assert live[0] == live[1] > 0


@pytest.mark.parametrize(
    ("scene", "requested", "live", "reserved", "largest_free", "largest_site"),
    [
        ("full", 4, 64, 64, 0, "full"),
        ("fragmented", 24, 3, 54, 15, "pins"),
        ("too large", 100, 0, 0, 0, None),
    ],
)
def test_three_failures(scene, requested, live, reserved, largest_free, largest_site, on_plugin, line_of):
    ending = leaktrace.open(on_plugin(EXHAUST, scene.replace(" ", "_"), env=SMALL).trace).ending
    assert (ending["cause"], ending["line"]) == ("device out of memory", line_of(EXHAUST, scene))
    sizes = {"requested": requested, "live": live, "reserved": reserved, "largest_free": largest_free, "capacity": 64}
    expected = {"device": DEVICE, "diagnosis": scene, **{key: size * MIB for key, size in sizes.items()}}
    assert {key: ending["out_of_memory"][key] for key in expected} == expected
    sites = [(site["line"], site["bytes"]) for site in ending["largest"]]
    assert sites == ([(line_of(EXHAUST, largest_site), live * MIB)] if largest_site else [])


@pytest.mark.parametrize(
    ("way", "with_runtime", "status"),
    [("exit", True, 255), ("exit", False, 255), ("throw", True, -6), ("throw", False, -6), ("null", False, 1)],
)
def test_a_full_device_however_the_plugin_fails(way, with_runtime, status, on_plugin, small_runtime, line_of):
    """Paddle aborts on an exception of a type that is not its own, untraced too."""
    env = {**SMALL, "PLUGIN_FAILS": way, "PLUGIN_RUNTIME": small_runtime if with_runtime else None}
    result = on_plugin(EXHAUST, "full", env=env)
    trace, line = leaktrace.open(result.trace), line_of(EXHAUST, "full")
    ending = trace.ending
    assert (result.status, ending["cause"], ending["line"]) == (status, "device out of memory", line)
    assert ending["out_of_memory"].items() >= {"diagnosis": "full", "live": 64 * MIB, "requested": 4 * MIB}.items()
    assert ("aclrtMalloc" in ending["message"]) == with_runtime
    assert ([site["line"] for site in ending["largest"]], trace.notices) == ([line], [])
    assert "FLAGS_" not in ending["advice"]


def test_an_exit_after_another_error_of_the_runtime_is_no_shortage(on_plugin, small_runtime):
    env = {**SMALL, "PLUGIN_FAILS": "exit", "PLUGIN_RUNTIME": small_runtime, "PLUGIN_FAULTS": 1}
    ending = leaktrace.open(on_plugin(EXHAUST, "full", env=env).trace).ending
    assert (ending["exit"], ending["cause"], ending["out_of_memory"]) == (255, "error", None)


def test_the_advice_on_fragments_works_and_is_not_given_twice(on_plugin):
    advice = leaktrace.open(on_plugin(EXHAUST, "idle_chunks", env=SMALL).trace).ending["advice"]
    name, value = re.search(r"(FLAGS_\w+)=(\w+)", advice).groups()
    assert on_plugin(EXHAUST, "idle_chunks", env={**SMALL, name: value}).status == 0
    env = {**SMALL, name: value, "FLAGS_auto_growth_chunk_size_in_mb": 20}
    ending = leaktrace.open(on_plugin(EXHAUST, "pinned_chunks", env=env).trace).ending
    assert (ending["out_of_memory"]["diagnosis"], name in ending["advice"]) == ("fragmented", False)


def test_a_caught_failure_is_an_event(on_plugin, line_of):
    trace = leaktrace.open(on_plugin(EXHAUST, "survives", env=SMALL).trace)
    assert (trace.ending["cause"], trace.ending["out_of_memory"]) == ("error", None)
    lines = {notice["line"] for notice in trace.notices if notice["kind"] == "survived failure"}
    assert lines == {line_of(EXHAUST, "caught")}


def test_a_device_that_others_hold(on_plugin):
    if on_plugin.version == "2.6.2":
        pytest.skip("one Paddle is enough")
    trace = leaktrace.open(on_plugin(EXHAUST, "full", env={**SMALL, "PLUGIN_TAKEN_MIB": 48}).trace)
    assert trace.ending["out_of_memory"].items() >= {"diagnosis": "held elsewhere", "live": 16 * MIB}.items()
