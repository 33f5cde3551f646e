"""Known amounts come back at the right line."""

import ctypes.util
import mmap
import sys

import pytest
from support.interpreters import missing

from leaktrace.trace.file.reader import read

MIB = 1 << 20


@pytest.fixture(scope="module")
def keeper(compile_c, programs):
    return compile_c(programs / "keeper.c", shared=True)


def check_amounts(run):
    # At 64 KiB, 10% of 200 MiB is over five standard errors. At the default it is under three.
    for site in ("arrays", "objects", "library"):
        assert run.rows(site, "heap")["bytes"].sum() == pytest.approx(200 * MIB, rel=0.1), site
        assert run.rows(site, "mmap").empty, site  # no arena counts again
        assert run.rows(f"freed {site}", "heap")["bytes"].sum() < MIB, site
    assert run.under("keep_blocks")["bytes"].sum() == pytest.approx(200 * MIB, rel=0.1)
    assert run.trace.live(resource="heap")["bytes"].sum() < 700 * MIB


OPTIONS = {"options": ["--sample-bytes", "65536"], "env": {"OPENBLAS_NUM_THREADS": 1}}


def test_amounts_on_every_python(any_python, traced, programs, keeper):
    check_amounts(traced("amounts.py", any_python, programs / "amounts.py", keeper, **OPTIONS))


def test_a_name_that_only_the_interpreters_cache_keeps_is_not_counted(any_python, traced, programs):
    run = traced("made_names.py", any_python, programs / "made_names.py", options=["--sample-bytes", "1024"])
    # Before 3.10 the cache has one entry for each of the two lines, and that may be a sample.
    dropped = sum(run.rows(site, "heap")["bytes"].sum() for site in ("dropped", "dropped by instance"))
    assert dropped < 4 * 1024
    assert run.rows("kept", "heap")["count"].sum() == pytest.approx(3000, rel=0.25)  # five standard errors


@pytest.mark.parametrize("allocator", ["debug", "malloc"])
def test_amounts_under_other_python_allocators(allocator, paddle_python, traced, programs, keeper):
    command = ["env", f"PYTHONMALLOC={allocator}", paddle_python, programs / "amounts.py", keeper]
    check_amounts(traced("amounts.py", *command, **OPTIONS))


@pytest.fixture(scope="module")
def exact_program(compile_c, programs):
    return compile_c(programs / "exact.cc", "-std=c++17", "-w", "-ldl")


@pytest.mark.parametrize("allocator", [None, "jemalloc", "tcmalloc_minimal"])
def test_every_allocation_is_exact(allocator, traced, exact_program):
    preload = allocator and (ctypes.util.find_library(allocator) or missing(allocator))
    run = traced("exact.cc", exact_program, options=["--sample-bytes", "1"], env={"LD_PRELOAD": preload})
    page = mmap.PAGESIZE
    expected = {
        ("with_malloc", "heap"): (500500, 1000),
        ("with_calloc", "heap"): (77, 1),
        ("with_realloc", "heap"): (MIB + 900, 2),
        ("with_failed_realloc", "heap"): (123, 1),
        ("with_alignment", "heap"): (1290, 4),
        ("with_new", "heap"): (820, 3),
        ("with_frees", "heap"): (0, 0),
        ("with_realloc", "mmap"): (0, 0),
        ("with_partial_munmap", "mmap"): (70 * page, 2),
        ("with_mremap", "mmap"): (1000 * page, 1),
        ("with_fixed_mapping", "mmap"): (6 * page, 2),
    }
    assert {key: tuple(run.under(*key)[["bytes", "count"]].sum()) for key in expected} == expected


@pytest.mark.parametrize(("order", "hidden"), [("{}:$LD_PRELOAD", True), ("$LD_PRELOAD:{}", False)])
def test_an_allocator_preloaded_in_front_of_the_shim_gets_a_notice(order, hidden, traced, exact_program):
    preload = order.format(ctypes.util.find_library("jemalloc") or missing("jemalloc"))
    run = traced("exact.cc", "sh", "-c", f'LD_PRELOAD="{preload}" "$0"', exact_program)
    assert ("hidden heap" in {notice.kind for notice in run.trace.notices}) == hidden


def test_a_program_that_replaces_some_operators_keeps_all_their_calls(traced, compile_c, programs):
    run = traced("own_new.cc", compile_c(programs / "own_new.cc", "-std=c++17", "-O0"))
    assert run.printed == [3, 3]


def test_glibc_called_through_ctypes_is_seen(traced, programs):
    run = traced("by_lookup.py", sys.executable, programs / "by_lookup.py")
    assert run.rows("kept", "heap")["bytes"].sum() == pytest.approx(64 * MIB, abs=MIB)
    assert run.rows("freed", "heap")["bytes"].sum() < MIB * 4


def test_a_peak_between_two_snapshots_is_exact(traced, compile_c, programs):
    run = traced("spike.c", compile_c(programs / "spike.c"), options=["--sample-bytes", "1"])
    assert run.under("spike", at="peak")["bytes"].sum() == 64 * MIB
    assert run.under("spike")["bytes"].sum() == 0


def test_a_place_whose_blocks_die_young_is_sampled_less_and_still_adds_up(traced, programs):
    run = traced("young.py", sys.executable, programs / "young.py")
    records = run.printed
    assert records["young"] < records["beside an old one"] / 2
    recording = read(run.result.trace)
    churn = recording.churn.merge(recording.stacks, on="stack")
    # Each is five standard errors.
    assert churn["bytes"][churn.line == run.line("young")].sum() == pytest.approx(40_000 * 100_000, rel=0.08)
    assert run.rows("turns", "heap")["bytes"].sum() == pytest.approx(2000 * 100_000, rel=0.25)


def test_a_heap_of_100_gib_is_sampled_more_sparsely_and_still_adds_up(traced, compile_c, programs):
    run = traced("vast.c", compile_c(programs / "vast.c"))
    if not run.printed:
        pytest.skip("this machine does not lend 100 GiB of untouched address space")
    assert run.under("hoard")["bytes"].sum() == pytest.approx(100 << 30, rel=0.02)
    assert "coarser sampling" in {notice.kind for notice in run.trace.notices}
