"""Damaged input, under ASan and UBSan. $LEAKTRACE_FUZZ_ROUNDS makes the run longer."""

import os

from stacks.probing import FLAGS, PROGRAMS, SOURCES
from support.running import run_bounded

ROUNDS = int(os.environ.get("LEAKTRACE_FUZZ_ROUNDS", 50_000))


def test_no_damage_crashes_a_reader(compile_c):
    sanitizers = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    program = compile_c(PROGRAMS / "fuzz.c", PROGRAMS / "probe.c", *SOURCES, *FLAGS, *sanitizers)
    for seed in (1, 2, 3):
        result = run_bounded([program, seed, ROUNDS], env={"ASAN_OPTIONS": "detect_leaks=0"}, timeout=600)
        assert (result.status, result.stderr) == (0, "")
        survivors = [int(count) for count in result.stdout.split()]
        assert len(survivors) == 4 and min(survivors) > ROUNDS // 1000
