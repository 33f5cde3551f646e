"""C and C++ programs that make life hard for a tracer behave as they do untraced."""

import ctypes.util
import shutil
from pathlib import Path

import pytest
from support.interpreters import missing

PROGRAMS = Path(__file__).with_name("programs")
EVERY_BLOCK, USUAL = 1, 262144
FLAGS = {
    "fork_in_a_crowd.c": [],
    "reload.c": [],
    "exit_in_a_crowd.c": [],
    "destructors.cc": [],
    "signal_handlers.c": ["-Wl,-z,now"],  # lazy binding needs more stack than these two have
    "tiny_stacks.c": ["-Wl,-z,now"],
    "unwinding.cc": ["-std=c++17"],
    "openmp.c": ["-fopenmp"],
    "bare.c": [],
}


@pytest.fixture(scope="module")
def plugins(compile_c):
    rooms = {"FIRST_PLUGIN": 160, "SECOND_PLUGIN": 320}
    return {name: compile_c(PROGRAMS / "plugin.c", f"-DROOM={room}", shared=True) for name, room in rooms.items()}


@pytest.mark.parametrize(
    ("source", "sample_bytes"),
    [*((source, EVERY_BLOCK) for source in FLAGS), ("fork_in_a_crowd.c", USUAL), ("unwinding.cc", USUAL)],
)
def test_a_hard_program(source, sample_bytes, compile_c, plugins, assert_unharmed):
    program = compile_c(PROGRAMS / source, *FLAGS[source])
    assert_unharmed([program], sample_bytes=sample_bytes, env={**plugins, "OMP_WAIT_POLICY": "passive"})


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
def test_another_allocator_still_serves_every_block(allocator, compile_c, assert_unharmed):
    library = ctypes.util.find_library(allocator) or missing(f"the library {allocator}")
    program = compile_c(PROGRAMS / "other_allocator.cc", "-std=c++17")
    assert_unharmed([program], sample_bytes=EVERY_BLOCK, env={"LD_PRELOAD": library})


def test_runpath_origin_and_rtld_next_keep_their_meaning(compile_c, plugins, assert_unharmed):
    runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/private"
    interposer = compile_c(PROGRAMS / "interposer.c", runpath, shared=True)
    (interposer.parent / "private").mkdir()
    shutil.copy(plugins["FIRST_PLUGIN"], interposer.parent / "private" / "libplugin.so")
    assert_unharmed([compile_c(PROGRAMS / "loader_user.c", interposer)], sample_bytes=EVERY_BLOCK)
