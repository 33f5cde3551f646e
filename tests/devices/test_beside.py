"""Which of the driver's chunks are the pool's. The real libcudart is stripped, so its inner frames have no names."""

import pytest
from support.running import MIB
from support.synthetic import SyntheticTrace

import leaktrace

LINE = "/jobs/train.py:7:main"
UNNAMED = ("native", None, 0, None, "libcudart.so.13", None)
ALLOCATOR = ["libtorch_cpu.so!empty_generic", "libc10_cuda.so!allocate", "libc10_cuda.so!malloc"]
CACHING = {"block": [*ALLOCATOR, "libc10_cuda.so!found"], "chunk": [*ALLOCATOR, "libc10_cuda.so!grow", UNNAMED]}
IN_STREAM = dict.fromkeys(("block", "chunk"), [*ALLOCATOR, "libcudart.so.13!cudaMallocAsync", UNNAMED])
LIBRARY = ["libcudnn.so!make_plan", "libcudart.so.13!cudaMalloc", UNNAMED]


def beside(tmp_path, block, chunks):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    process = trace.process()
    trace.hold(process, "device", trace.stack(LINE, *block), 50 * MIB, device="gpu:0")
    for frames, size in chunks:
        trace.hold(process, "device", trace.stack(LINE, *frames), size * MIB, device="gpu:0", level="reserved")
    trace.snapshot(1.0)
    (sites,) = leaktrace.open(trace.finish()).peaks.query("resource == 'device'").beside_pool
    return [site["bytes"] // MIB for site in sites]


@pytest.mark.parametrize("pool", [CACHING, IN_STREAM])
def test_a_library_under_the_same_line_and_the_same_stripped_runtime(pool, tmp_path):
    assert beside(tmp_path, pool["block"], [(pool["chunk"], 60), (LIBRARY, 24)]) == [24]


def test_a_chunk_that_the_blocks_must_be_in_is_the_pools(tmp_path):
    assert beside(tmp_path, CACHING["block"], [(["libpool.so!reserve_at_start"], 60)]) == []
