"""Advice names a setting only where that version has it and it is off. A pool's own words stand in for its reports."""

import pytest
from support.running import MIB
from support.synthetic import SyntheticTrace

import leaktrace

CUDA_CONF, SEGMENTS, SPLIT = "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True", "max_split_size_mb:128"
FRAGMENTED = {"requested": 30 * MIB, "live": 20 * MIB, "reserved": 90 * MIB, "cached": 70 * MIB, "free": 10 * MIB}
AT_OWN_LIMIT = {"requested": 30 * MIB, "live": 40 * MIB, "reserved": 40 * MIB, "cached": 0, "refused": False}


@pytest.fixture
def ending_of(tmp_path):
    def ending(name, version, settings, failure, message="out of memory"):
        trace = SyntheticTrace(tmp_path / "job.ltrace")
        process, stack = trace.process(), trace.stack("/jobs/train.py:7:main")
        device = (failure or {}).get("device", "gpu:0")
        trace.fact("framework", time=0.5, process=process, name=name, version=version, settings=settings)
        trace.hold(process, "device", stack, 90 * MIB, device=device, level="reserved")
        trace.snapshot(1.0)
        if failure:
            usual = {"number": 1, "resource": "device", "device": device, "call": "cuMemAlloc_v2", "pool": name}
            figures = {**usual, "capacity": 100 * MIB, "refused": True, **failure}
            trace.fact("out_of_memory", time=1.0, process=process, stack=stack, **figures)
        error = {"type": "RuntimeError", "message": message, "file": "/jobs/train.py", "line": 7}
        trace.fact("script_end", time=1.1, process=process, error=error)
        trace.snapshot(1.2)
        trace.end_process(process, exit=1)
        trace.snapshot(1.3)
        return leaktrace.open(trace.finish(exit=1)).ending

    return ending


@pytest.mark.parametrize(
    ("name", "version", "settings", "failure", "named"),
    [
        ("torch", "2.14.1+cu130", {}, FRAGMENTED, f"{CUDA_CONF}={SEGMENTS}"),
        ("torch", "2.0.1", {}, FRAGMENTED, f"{CUDA_CONF}={SPLIT}"),
        ("torch", "2.0.1", {CUDA_CONF: "max_split_size_mb:64"}, FRAGMENTED, None),
        ("torch", "1.8.1", {}, FRAGMENTED, None),
        ("torch", "2.14.1", {"PYTORCH_ALLOC_CONF": SEGMENTS}, FRAGMENTED, None),
        ("torch", "2.14.1", {}, {**FRAGMENTED, "call": "cuMemCreate"}, None),
        ("torch", "2.14.1", {}, {**FRAGMENTED, "call": "cuMemAllocAsync"}, None),
        ("torch", "2.5.1", {"hip": "6.2.4"}, FRAGMENTED, f"{CUDA_CONF}={SPLIT}"),
        ("torch", "2.9.0", {"hip": "7.0.1"}, FRAGMENTED, f"{CUDA_CONF}={SEGMENTS}"),
        ("torch", "2.9.0", {}, {**FRAGMENTED, "device": "npu:0"}, f"PYTORCH_NPU_ALLOC_CONF={SEGMENTS}"),
        ("torch", "2.9.0", {}, {**FRAGMENTED, "device": "mlu:0"}, None),
        ("torch", "2.9.0", {}, {**AT_OWN_LIMIT, "device": "mlu:0"}, "torch.mlu.set_per_process_memory_fraction"),
        ("paddle", "0.0.0", {}, FRAGMENTED, "FLAGS_free_idle_chunk=1"),
        ("paddle", "3.3.1", {"FLAGS_allocator_strategy": "naive_best_fit"}, FRAGMENTED, None),
        ("paddle", "3.3.1", {}, AT_OWN_LIMIT, "FLAGS_gpu_memory_limit_mb"),
        ("paddle", "3.3.1", {}, {**AT_OWN_LIMIT, "device": "npu:0"}, None),
    ],
)
def test_the_setting_that_is_named(name, version, settings, failure, named, ending_of):
    advice = ending_of(name, version, settings, failure)["advice"]
    assert [word.rstrip(".,") for word in advice.split() if "_" in word] == ([named] if named else [])


def test_torch_npus_exception_gives_its_pools_figures(ending_of):
    """The words are those of NPUCachingAllocator.cpp in torch_npu 2.14."""
    message = (
        "NPU out of memory. Tried to allocate 30.00 MiB (NPU 0; 100.00 MiB total capacity; 20.00 MiB already "
        "allocated; 20.00 MiB current active; 10.00 MiB free; 90.00 MiB reserved in total by PyTorch)."
    )
    refusal = {**FRAGMENTED, "device": "npu:0", "call": "aclrtMalloc", "pool": None, "live": None, "cached": None}
    failure = ending_of("torch", "2.14.0", {}, refusal, message)["out_of_memory"]
    assert (failure["diagnosis"], failure["live"]) == ("fragmented", 20 * MIB)
    assert "PYTORCH_NPU_ALLOC_CONF" in failure["advice"]


def test_an_old_pool_at_the_users_limit_reports_nothing(ending_of):
    message = (
        "CUDA out of memory. Tried to allocate 30.00 MiB (GPU 0; 1.00 GiB total capacity; 88.00 MiB already "
        "allocated; 900.00 MiB free; 100.00 MiB allowed; 90.00 MiB reserved in total by PyTorch)"
    )
    failure = ending_of("torch", "1.10.2", {}, None, message)["out_of_memory"]
    assert failure.items() >= {"device": "gpu:0", "diagnosis": "full", "requested": 30 * MIB, "live": 88 * MIB}.items()
    assert "set_per_process_memory_fraction" in failure["advice"]
