"""Every vendor's entry points, against a stand-in that is loaded in each way that frameworks load the real ones."""

import collections
import re
import sys
from pathlib import Path

import pytest
from support.running import MIB, run_bounded

import leaktrace
from leaktrace.trace.file.reader import read

PROGRAMS = Path(__file__).with_name("programs")
CALL_MAIN = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).main(0, None)"


def link_to(library):
    return [library, f"-Wl,-rpath,{library.parent}"]


@pytest.fixture(scope="module", params=["linked", "local", "dlsym", "cuGetProcAddress", "cuGetProcAddress_v2"])
def exercised(request, runtime, compile_c, run_traced):
    source = PROGRAMS / "use_runtime.c"
    if request.param == "linked":
        command = [compile_c(source, *link_to(runtime))]
    elif request.param == "local":
        command = [sys.executable, "-Sc", CALL_MAIN, compile_c(source, *link_to(runtime), shared=True)]
    else:
        version = {"dlsym": 0, "cuGetProcAddress": 11030, "cuGetProcAddress_v2": 12000}[request.param]
        command = [compile_c(source, "-DLOOK_UP", "-ldl"), runtime, version]
    return run_traced(command, options=["--sample-bytes", 16384]), run_bounded(command)


def test_the_program_calls_every_row_of_the_table():
    table = (Path(__file__).parents[2] / "csrc/devices/vendors.h").read_text()
    rows = set(re.findall(r"X\((\w+), [A-Z]+, lt_", table))
    program = run_bounded(["cc", "-E", PROGRAMS / "use_runtime.c", "-DLOOK_UP"]).stdout.partition("from_driver")[2]
    assert len(rows) > 70
    assert rows <= set(re.findall(r"\w+", program))


def test_statuses_and_errno_pass_through(exercised):
    traced, plain = exercised
    assert (traced.status, traced.stdout, traced.stderr) == (0, plain.stdout, plain.stderr)
    assert ": 1 " not in plain.stdout, "an argument did not arrive"


def test_reserved_is_what_the_program_kept(exercised, held):
    traced, _ = exercised
    kept = collections.Counter()
    for where, size in re.findall(r"keeps (\S+) (\d+)", traced.stdout):
        kept[where] += int(size)
    assert held(traced.trace, "reserved") == kept


@pytest.mark.parametrize(("setting", "blocks"), [("backend:cudaMallocAsync", {"gpu:1": 4, "gpu:5": 2}), (None, {})])
def test_stream_ordered_blocks_are_live_only_as_pytorchs_tensors(setting, blocks, runtime, compile_c, run_traced, held):
    result = run_traced([compile_c(PROGRAMS / "use_runtime.c", *link_to(runtime))], env={"PYTORCH_ALLOC_CONF": setting})
    live = held(result.trace, "live")
    assert {name: size // (4 * MIB) for name, size in live.items() if ":" in name} == blocks


def test_nothing_counts_again_as_heap_or_mapping(exercised, held):
    live = held(exercised[0].trace, "live")
    assert live["heap"] + live["mmap"] < 4 * MIB, "the smallest block is larger than this"


def test_each_refusal_is_one_event_and_not_the_ending(exercised):
    traced, _ = exercised
    refused = re.findall(r"^.*: (?:2|-70[56]|207001|100100) \d+$", traced.stdout, re.MULTILINE)
    recording = read(str(traced.trace))
    noted = [fact["call"].removesuffix("_ptsz").removesuffix("_v2") for fact in recording.facts_of("out_of_memory")]
    assert len(refused) == len(noted) == 40
    assert all(call in line for call, line in zip(noted, refused))
    assert leaktrace.open(traced.trace).ending["cause"] == "finished"
    assert {recording.limit(name, 0) for name in ("gpu:1", "xpu:2", "npu:3", "mlu:4", "gpu:5")} == {1024 * MIB}


def test_two_copies_of_a_runtime_each_keep_their_callers(runtime, compile_c, run_traced, held):
    other = compile_c(PROGRAMS / "runtime.c", "-Wl,-Bsymbolic", "-DHIP_DEVICE=6", shared=True, name="libother.so")
    users = [compile_c(PROGRAMS / "linked_user.c", *link_to(copy), shared=True) for copy in (runtime, other)]
    result = run_traced([sys.executable, PROGRAMS / "use_driver.py", runtime, "two_copies", *users])
    assert held(result.trace, "reserved") == {"gpu:5": MIB, "gpu:6": 2 * MIB}


@pytest.mark.parametrize("form", ["program", "program that loads a runtime", "library"])
def test_lookups_answer_as_they_do_untraced(form, runtime, compile_c, run_traced):
    built = compile_c(PROGRAMS / "look_up.c", "-fPIC", "-Wl,-z,relro,-z,now", "-ldl", shared=form == "library")
    command = {
        "program": [built],
        "program that loads a runtime": [built, runtime],
        "library": [sys.executable, "-Sc", CALL_MAIN, built],
    }[form]
    plain = run_bounded(command).stdout
    assert "weak: absent" in plain and "default cuMemAlloc_v2: absent, error" in plain
    assert ("default only_here: found" in plain) == (form == "library"), "dlsym depends on who calls it"
    assert run_traced(command).stdout == plain


class TestWithoutAKnownPool:
    @pytest.fixture
    def run(self, runtime, run_traced):
        def run(scene):
            return run_traced([sys.executable, PROGRAMS / "use_driver.py", runtime, scene]).trace

        return run

    def test_the_driver_gives_the_call_and_its_line(self, run, line_of):
        ending = leaktrace.open(run("fills")).ending
        assert (ending["cause"], ending["line"]) == ("device out of memory", line_of("use_driver.py", "fills"))
        expected = {"device": "mlu:4", "requested": 100 * MIB, "reserved": 1000 * MIB, "diagnosis": "full"}
        assert ending["out_of_memory"].items() >= {**expected, "live": None, "largest_free": None}.items()

    def test_a_flood_of_failures_is_thinned_and_keeps_the_last(self, run):
        trace = run("fails_very_often")
        assert len(read(str(trace)).facts_of("out_of_memory")) < 100
        assert leaktrace.open(trace).ending["out_of_memory"]["requested"] == 3000 * MIB

    def test_a_failure_that_the_script_handled_is_not_its_cause(self, run):
        assert leaktrace.open(run("catches_and_exits")).ending["cause"] == "error"
