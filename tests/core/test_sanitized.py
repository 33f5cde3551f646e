"""The ring, the live set and the sampler, alone and under sanitizers."""

import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.running import run_bounded

CSRC = Path(__file__).parents[2] / "csrc"
CORE = [
    CSRC / "core" / f"{name}.c" for name in ("blocks", "lifetimes", "live_set", "notes", "ring", "sampler", "system")
]
INTERVAL = 262144


@pytest.fixture(scope="module")
def build(compile_c, programs):
    return lambda *flags: compile_c(programs / "core_check.c", *CORE, f"-I{CSRC}", "-DLEAKTRACE_DEBUG", *flags, "-ldl")


@pytest.fixture(scope="module")
def with_tsan(build):
    return build("-fsanitize=thread")


@pytest.fixture(scope="module")
def with_asan(build):
    return build("-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def check(*command):
    # The sanitizers of older compilers cannot place their shadow memory under a newer kernel's address randomisation.
    result = run_bounded(["setarch", "-R", *command], env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (result.status, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("part", ["ring", "blocks", "handover", "contest"])
def test_many_writers_do_not_race(with_tsan, part):
    check(with_tsan, part)


def test_tsan_would_see_a_missing_release(build):
    weakened = build("-fsanitize=thread", "-w", "-U__ATOMIC_RELEASE", "-D__ATOMIC_RELEASE=__ATOMIC_RELAXED")
    for part in ("handover", "contest"):
        result = run_bounded(["setarch", "-R", weakened, part], env={"TSAN_OPTIONS": "halt_on_error=1"})
        assert "data race" in result.stderr and "global 'plain'" in result.stderr


@pytest.mark.parametrize("part", ["ring", "blocks", "handover", "contest"])
def test_many_writers_stay_in_bounds(with_asan, part):
    check(with_asan, part)


@pytest.mark.parametrize("seed", range(5))
def test_damage_yields_no_wrong_record_and_strands_no_later_one(with_asan, seed):
    check(with_asan, "damage", seed)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**63), power=st.floats(8, 22))
def test_the_weighted_estimate_is_unbiased(with_asan, seed, power):
    size = int(2**power)
    chance = -math.expm1(-size / INTERVAL)
    calls = int(20_000 / chance)
    estimate = int(check(with_asan, "sampler", seed, size, calls)) * size / chance
    error = size * math.sqrt(calls * (1 - chance) / chance)
    assert abs(estimate - calls * size) <= 4 * error + size
