"""The tests that need an NVIDIA GPU: `pytest tests/devices/test_gpu.py`. Without one they only compile, and skip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.running import GIB, MIB, run_bounded

import leaktrace

PROGRAMS = Path(__file__).with_name("programs")
NO_GPU = 77


def test_a_program_with_the_static_runtime(run_traced, held, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("no nvcc")
    program = tmp_path / "on_gpu"
    subprocess.run(["nvcc", "-std=c++17", "-cudart=static", PROGRAMS / "on_gpu.cu", "-o", program], check=True)
    plain, traced = run_bounded([program]), run_traced([program])
    assert (traced.status, traced.stderr) == (plain.status, plain.stderr)
    if plain.status == NO_GPU:
        pytest.skip("no GPU")

    reserved = held(traced.trace, "reserved")
    assert reserved["gpu:0"] == pytest.approx(112 * MIB, rel=0.05)
    assert reserved["pinned"] == pytest.approx(96 * MIB, rel=0.05)
    assert held(traced.trace, "live")["heap"] < 32 * MIB
    assert leaktrace.open(traced.trace).ending["out_of_memory"]["diagnosis"] == "too large"


@pytest.mark.skipif(not os.path.exists("/dev/nvidiactl") and not os.path.exists("/dev/dxg"), reason="no GPU")
@pytest.mark.parametrize("framework", ["torch", "paddle"])
def test_pinned_loader_batches(framework, run_traced, held, line_of):
    python = os.environ.get("LEAKTRACE_TEST_CUDA_PYTHON", sys.executable)
    result = run_traced([python, PROGRAMS / "pinned_batches.py", framework], timeout=300, memory=16 * GIB)
    if result.status == NO_GPU:
        pytest.skip(f"no {framework} with CUDA in {python}: set LEAKTRACE_TEST_CUDA_PYTHON")
    assert result.status == 0, result.stderr
    assert held(result.trace, "reserved", line_of("pinned_batches.py", "kept"))["pinned"] >= 64 * MIB
