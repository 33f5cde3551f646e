"""A suite for pytest. Each test or group that leaks has a holder of its own, and quiet tests follow them all."""

import os
import subprocess
import threading
import time

import numpy as np
import pytest

import leaktrace

MIB = 1 << 20
seen, answers, journal, names, cases, files, children, hooks, in_phase, before_failing = (
    {},
    [],
    [],
    [],
    [],
    [],
    [],
    [],
    [],
    [],
)


def block(mebibytes=1):
    return np.ones(int(mebibytes * MIB), np.uint8)


def look_up(key):
    if key not in seen:
        seen[key] = block()
    return seen[key]


def serve(requests, pause):
    if requests <= 0:
        return
    for _ in range(requests):
        answers.append(block())
        time.sleep(pause)


def train(steps):
    if steps <= 0:
        return
    for _ in range(steps):
        journal.append(block())
        leaktrace.step()


class Model:
    def __init__(self):
        self.weights, self.outputs = [block() for _ in range(16)], []

    def predict(self):
        self.outputs.append(block())


@pytest.fixture(scope="session")
def model():
    return Model()


def test_at_once():
    for key in range(40):
        look_up(key)


def test_slowly_in_a_helper():
    serve(30, 0.05)


def test_in_steps():
    train(20)


def test_small_objects():
    for number in range(100_000):
        names.append(f"{number:0200}")


def test_into_a_fixture(model):
    for _ in range(24):
        model.predict()


def test_in_a_phase():
    with leaktrace.phase("decode"):
        for _ in range(20):
            in_phase.append(block())


@pytest.mark.xfail(strict=True)
def test_that_fails():
    for _ in range(20):
        before_failing.append(block())
    raise ValueError


def test_files():
    for _ in range(10):
        files.append(open(os.devnull))  # noqa: SIM115


def test_threads():
    for _ in range(8):
        threading.Thread(target=threading.Event().wait, daemon=True).start()


def test_children():
    for _ in range(7):
        children.append(subprocess.Popen(["true"]))


@pytest.mark.parametrize("case", range(24))
def test_each_case(case):
    cases.append(block(2))


@pytest.mark.parametrize("case", range(12))
def test_each_descriptor(case):
    os.open(os.devnull, os.O_RDONLY)


@pytest.fixture(scope="class")
def hooked():
    hooks.append(block(3))


for number in range(12):
    globals()[f"TestClass{number}"] = type(f"TestClass{number}", (), {"test_it": lambda self, hooked: None})


@pytest.mark.parametrize("case", range(40))
def test_quiet(case):
    assert block(2).all()
