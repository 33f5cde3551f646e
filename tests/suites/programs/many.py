"""A suite for pytest in which each of $TESTS tests leaves $BYTES, through a fixture."""

import os

import pytest

listeners = []


@pytest.fixture(autouse=True)
def subscribed():
    listeners.append(bytearray(int(os.environ["BYTES"])))


@pytest.mark.parametrize("case", range(int(os.environ["TESTS"]) // 2))
def test_one(case):
    pass


@pytest.mark.parametrize("case", range(int(os.environ["TESTS"]) // 2))
def test_other(case):
    pass
