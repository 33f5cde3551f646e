"""The pools that CPU wheels cannot run, and the plugin callbacks that Paddle never calls."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.running import MIB

import leaktrace

PROGRAMS = Path(__file__).with_name("programs")
SCRIPT = "use_frameworks.py"
PINNED_SHARE = "FLAGS_fraction_of_cuda_pinned_memory_to_use"


@pytest.fixture(scope="module")
def builds(compile_c, runtime, torch_python):
    find_torch = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    libraries = Path(subprocess.check_output([torch_python, "-c", find_torch], text=True).strip()) / "lib"
    variants = {
        "own c10": ["-DOWN_C10"],
        "Paddle 2.2": ["-DOWN_C10", "-DPADDLE_2_2"],
        **{version: ["-DOWN_C10", f"-DTORCH={version.replace('.', '')}"] for version in ("1.08", "1.10", "1.13")},
        "real c10": [libraries / "libc10.so", f"-Wl,-rpath,{libraries}"],
    }
    usual = ["-std=c++17", "-O0", runtime, f"-Wl,-rpath,{runtime.parent}"]
    return {name: compile_c(PROGRAMS / "frameworks.cc", *usual, *more, shared=True) for name, more in variants.items()}


@pytest.fixture
def run(builds, run_traced):
    def run(build, scene, env=None, options=()):
        return run_traced([sys.executable, PROGRAMS / SCRIPT, builds[build], scene], env=env, options=options).trace

    return run


def test_paddles_gpu_and_pinned_places_have_both_levels(run, held, line_of):
    trace = run("own c10", "paddle")
    assert held(trace, "live", line_of(SCRIPT, "on the GPU"))["gpu:1"] == 3 * MIB
    assert held(trace, "live", line_of(SCRIPT, "pinned"))["pinned"] == 5 * MIB
    live = held(trace, "live")
    assert (live["gpu:1"], live["pinned"]) == (3 * MIB, 5 * MIB)
    assert live["heap"] + live["mmap"] < 64 * MIB
    assert held(trace, "reserved") == {"gpu:1": 256 * MIB, "pinned": 256 * MIB}

    ending = leaktrace.open(trace).ending
    assert (ending["cause"], ending["line"]) == ("pinned out of memory", line_of(SCRIPT, "too much pinned"))
    expected = {"device": None, "requested": 1000 * MIB, "live": 5 * MIB, "largest_free": 243 * MIB}
    assert ending["out_of_memory"].items() >= expected.items()
    assert ending["exit"] == -signal.SIGSEGV
    assert "driver would pin no more" in ending["message"]


def test_paddles_pinned_pool_at_its_own_limit(run, line_of):
    share = round(300 * MIB / psutil.virtual_memory().total, 6)
    ending = leaktrace.open(run("own c10", "paddle_pins_to_its_limit", {PINNED_SHARE: f"{share:f}"})).ending
    assert (ending["cause"], ending["exit"]) == ("pinned out of memory", -signal.SIGSEGV)
    assert ending["line"] == line_of(SCRIPT, "over the limit")
    assert f"{PINNED_SHARE}: {share:g} of the host's memory" in ending["message"]
    assert ending["out_of_memory"]["capacity"] == pytest.approx(300 * MIB, rel=0.01)


def test_a_null_far_under_the_limit_is_not_blamed_on_it(run):
    ending = leaktrace.open(run("own c10", "paddle_pins_to_its_limit", {PINNED_SHARE: "1"})).ending
    assert (ending["out_of_memory"]["capacity"], "has reached" in ending["message"]) == (None, False)


def test_frequent_small_blocks_keep_their_exact_lines(run, held, line_of):
    trace = run("own c10", "many_small_blocks")
    assert held(trace, "live", line_of(SCRIPT, "small"))["gpu:1"] == 5000 * 256
    assert held(trace, "live", line_of(SCRIPT, "larger"))["gpu:1"] == 5000 * 768


def test_a_failure_that_the_pool_recovers_from_is_an_event(run, line_of):
    trace = leaktrace.open(run("own c10", "paddle_recovers"))
    assert (trace.ending["cause"], trace.ending["out_of_memory"]) == ("error", None)
    events = [notice["line"] for notice in trace.notices if notice["kind"] == "survived failure"]
    assert events == [line_of(SCRIPT, "recovered")]


def test_a_pool_whose_free_is_unknown_has_no_live_level(run, held):
    trace = run("Paddle 2.2", "paddle")
    assert held(trace, "live")["pinned"] == 0
    assert held(trace, "reserved")["pinned"] == 256 * MIB
    assert leaktrace.open(trace).ending["out_of_memory"]["live"] is None


@pytest.mark.parametrize("build", ["real c10", "own c10"])
def test_torchs_cpu_blocks_count_once_with_or_without_malloc(build, run, held, line_of):
    trace = run(build, "torch_cpu")
    assert held(trace, "live", line_of(SCRIPT, "on the CPU"))["heap"] == pytest.approx(32 * MIB, rel=0.05)
    assert held(trace, "live", line_of(SCRIPT, "after an exception"))["heap"] == pytest.approx(8 * MIB, rel=0.05)
    live = held(trace, "live")
    assert live["heap"] + live["mmap"] < 54 * MIB


@pytest.mark.parametrize("build", ["real c10", "1.08", "1.10", "1.13"])
def test_torchs_cache_in_pieces(build, run, held, line_of):
    trace = run(build, "torch_cuda")
    assert held(trace, "live", line_of(SCRIPT, "in the cache"))["gpu:1"] == 224 * MIB
    ending = leaktrace.open(trace).ending
    assert ending["line"] == line_of(SCRIPT, "no piece fits")
    sizes = {"requested": 300 * MIB, "live": 224 * MIB, "reserved": 1024 * MIB, "largest_free": 200 * MIB}
    assert ending["out_of_memory"].items() >= {**sizes, "device": "gpu:1", "diagnosis": "fragmented"}.items()
    assert "expandable_segments" in ending["out_of_memory"]["advice"]
    assert not leaktrace.open(trace).notices


@pytest.mark.parametrize("options", [[], ["--no-native"]])
def test_memory_beside_the_pool_is_a_leak_at_its_line_and_in_the_post_mortem(options, run, line_of):
    trace, line = leaktrace.open(run("own c10", "beside_the_pool", options=options)), line_of(SCRIPT, "beside")
    (finding,) = trace.findings.itertuples()
    assert (finding.resource, finding.device, finding.line, finding.fatal) == ("device", "gpu:1", line, True)
    assert finding.growth == pytest.approx(48 * MIB, rel=0.05)
    expected = {"diagnosis": "full", "beside_pool": 12 * 48 * MIB, "live": 100 * MIB}
    assert trace.ending["out_of_memory"].items() >= expected.items()
    assert [(site["line"], site["beside_pool"]) for site in trace.ending["largest"]] == [
        (line, True),
        (line_of(SCRIPT, "the model"), False),
    ]


def test_torchs_pinned_cache_has_a_live_level(run, held, line_of):
    trace = run("own c10", "torch_pinned")
    assert held(trace, "live")["pinned"] == held(trace, "live", line_of(SCRIPT, "kept pinned"))["pinned"] == 3 * MIB
    assert held(trace, "reserved")["pinned"] == 256 * MIB


@pytest.fixture(scope="module")
def load_plugin(compile_c, run_traced):
    plugin = compile_c(PROGRAMS / "load_plugin.c", "-ldl", shared=True)

    def load(table_size, host="paddle"):
        program = compile_c(PROGRAMS / "load_plugin.c", "-ldl", name=host)
        result = run_traced([program, plugin, table_size])
        assert result.stdout == "0 0 0\n" * 3
        return result.trace

    return load


def test_a_plugins_three_kinds_of_memory(load_plugin, held):
    trace = load_plugin(800)
    assert held(trace, "reserved") == {"odd_name:0": 4 * MIB, "pinned": 8 * MIB, "odd_name:2": 16 * MIB}
    assert held(trace, "live")["heap"] < 4 * MIB


@pytest.mark.parametrize("table_size", [300, 8000])
def test_an_unknown_table_is_left_alone_with_a_notice(table_size, load_plugin, held):
    trace = load_plugin(table_size)
    assert not held(trace, "reserved")
    assert [notice["kind"] for notice in leaktrace.open(trace).notices] == ["unknown plugin"]


def test_another_programs_plugin_is_not_touched(load_plugin, held):
    trace = load_plugin(800, host="editor")
    assert not held(trace, "reserved")
    assert not leaktrace.open(trace).notices
