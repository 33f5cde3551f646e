"""Real suites under pytest, whose leaks are known from their source."""

import sys

import pytest

import leaktrace
from leaktrace.analysis.run import Run
from leaktrace.report.json import report_record

MIB = 1 << 20
# By phase: the resource, how much, and the holder.
LEAKS = {
    "leaking.py::test_at_once": ("heap", 40 * MIB, "leaking.seen"),
    "leaking.py::test_slowly_in_a_helper": ("heap", 30 * MIB, "leaking.answers"),
    "leaking.py::test_in_steps": ("heap", 20 * MIB, "leaking.journal"),
    "leaking.py::test_small_objects": ("heap", 100_000 * 257, "leaking.names"),
    "leaking.py::test_into_a_fixture": ("heap", 24 * MIB, "model.outputs"),
    "leaking.py::test_in_a_phase": ("heap", 20 * MIB, "leaking.in_phase"),
    "leaking.py::test_that_fails": ("heap", 20 * MIB, "leaking.before_failing"),
    "leaking.py::test_files": ("fd", 10, "leaking.files"),
    "leaking.py::test_threads": ("thread", 8, None),
    "leaking.py::test_children": ("process", 7, "leaking.children"),
    "leaking.py::test_each_case": ("heap", 48 * MIB, "leaking.cases"),
    "leaking.py::test_each_descriptor": ("fd", 12, None),
    "fixture hooked": ("heap", 36 * MIB, "leaking.hooks"),
}
WAYS = pytest.mark.parametrize("way", [(), ("-n", "2")], ids=["alone", "xdist"])


def report_of(result):
    return report_record(Run.open([str(result.trace)]).diagnosis)


@WAYS
def test_each_leak_is_named_with_its_test(run_suite, way):
    result = run_suite("leaking.py", *way)
    report = report_of(result)
    assert (result.status, report["work"]["test"]) == (3, 98), result.stdout
    assert sorted(one["phase"] for one in report["findings"]) == sorted(LEAKS)
    for finding in report["findings"]:
        resource, total, holder = LEAKS[finding["phase"]]
        assert (finding["resource"], finding["kept_by"]) == (resource, holder)
        assert finding["total"] == pytest.approx(total, rel=0.6 if resource == "heap" else 0)
        assert finding["phase"] in " ".join(result.stderr.split())
    if not way:
        assert {"decode", "leaking.py::test_quiet[7]"} <= set(leaktrace.open(result.trace).epochs.phase)


@WAYS
def test_what_is_kept_for_a_reason_is_no_leak(run_suite, way):
    result = run_suite("healthy.py", *way)
    assert (result.status, report_of(result)["findings"]) == (0, []), result.stdout
    assert "no leak in 161 tests" in result.stderr
    assert "could not rule out" not in result.stderr
    assert "in get_words, left by healthy.py::test_caches[get_words]" in " ".join(result.stderr.split())


def test_a_little_from_every_test_adds_up(run_suite):
    result = run_suite("many.py", env={"TESTS": 1000, "BYTES": 50_000})
    report = report_of(result)
    (finding,) = report["findings"]
    assert (result.status, finding["kept_by"], finding["tests"]["count"]) == (3, "many.listeners", 1000)
    assert finding["rates"]["test"] == pytest.approx(50_000, rel=0.4)
    assert {one["name"] for one in finding["tests"]["largest"]} == {"many.py::test_one", "many.py::test_other"}
    assert report["notices"] == []
    assert result.trace.stat().st_size < 500_000


def test_of_tests_that_train_only_the_one_that_keeps_graphs_leaks(run_suite):
    (finding,) = report_of(run_suite("training.py"))["findings"]
    assert (finding["phase"], finding["kept_by"]) == ("training.py::test_keeps_losses", "training.losses")
    assert finding["total"] == pytest.approx(32 * 1.25 * MIB, rel=0.4)


REGISTRY = """
class TestIt:
    registry = []

    def test_leaks(self):
        for _ in range(20):
            self.registry.append(bytearray(1 << 20))
"""


IN_A_LIBRARY = """
import logging, pytest

@pytest.fixture
def logger():
    return logging.getLogger("app")

def test_leaks(logger):
    for _ in range(20):
        logger.filters.append(bytearray(1 << 20))
"""


def test_what_pytest_also_leads_to_is_not_taken_for_its_own(run_suite):
    """Each test module leads to pytest's session, and that to the last test's fixtures."""
    (finding,) = report_of(run_suite(IN_A_LIBRARY))["findings"]
    assert finding["kept_by"].endswith("loggerDict['app'].filters")


def test_unlike_tests_that_each_add_to_one_container_are_one_leak(run_suite):
    tests = (f"def test_{name}():\n    kept['{name}'] = bytearray(4 << 20)\n" for name in "abcdefgh")
    (finding,) = report_of(run_suite("kept = {}\n" + "".join(tests)))["findings"]
    assert (finding["kept_by"], finding["tests"]["count"], finding["phase"]) == ("test_it.kept", 8, None)


TREES = """
import numpy, scipy.spatial

def build(self):
    tree = scipy.spatial.cKDTree(numpy.random.rand(4000, 1), leafsize=1)
    self.tree = tree

TestTree = type("TestTree", (), {f"test_{number}": build for number in range(40)})
"""


def test_native_memory_behind_a_tests_instance_is_the_runners(run_traced, suite_command):
    (_, *arguments), options = suite_command(TREES)
    report = report_of(run_traced([sys.executable, *arguments], **options))
    assert (report["verdict"], report["work"]) == ("no leak", {"test": 40})


MEMO = """
import pytest

models = {}

def load(name):
    if name not in models:
        models[name] = bytearray(4 << 20)

@pytest.mark.parametrize("name", range(4))
def test_it(name):
    load(name)
"""


def test_a_small_cache_in_each_worker_does_not_add_up(run_suite):
    result = run_suite(MEMO, "-n", "3", "--dist", "each")
    assert (result.status, report_of(result)["work"]) == (0, {"test": 12})


AFTERWARDS = """
import time, pytest, leaktrace

def test_quiet():
    pass

if __name__ == "__main__":
    pytest.main(["-q", __file__])
    history = []
    for _ in range(12):
        leaktrace.epoch()
        history.append(bytearray(4 << 20))
        time.sleep(0.02)
"""


def test_work_beside_the_tests_is_still_judged(run_traced, suite_command):
    (python, *_), options = suite_command(AFTERWARDS)
    (finding,) = report_of(run_traced([python, "test_it.py"], **options))["findings"]
    assert (finding["kept_by"], finding["tests"]) == ("history", None)


def test_a_suite_that_is_interrupted_is_judged_up_to_there(run_suite):
    result = run_suite(REGISTRY + "\ndef test_stop():\n    raise KeyboardInterrupt\n\ndef test_never():\n    pass\n")
    assert result.status == pytest.ExitCode.INTERRUPTED
    assert [one["phase"] for one in report_of(result)["findings"]] == ["test_it.py::TestIt::test_leaks"]


CRASH = """
import os, pytest

@pytest.fixture(scope="module")
def results():
    return []

def test_fills(results):
    for _ in range(20):
        results.append(bytearray(1 << 20))

def test_crashes(results):
    os._exit(0)
"""


def test_tests_that_never_end_prove_nothing(run_suite):
    result = run_suite(CRASH)
    assert (result.status, report_of(result)["verdict"]) == (0, "too short")
    assert "could not rule out a leak" in result.stderr


def test_the_one_line_of_a_quiet_run_names_the_test(run_traced, suite_command):
    source = "KEPT = []\n\ndef test_keeps():\n    for _ in range(20):\n        KEPT.append(bytearray(1 << 20))\n"
    command, options = suite_command(source)
    result = run_traced(command, options=["--fail-on-leak"], **options)
    assert result.status == 3 and "the job leaks, in test_it.py::test_keeps. See" in result.stderr
