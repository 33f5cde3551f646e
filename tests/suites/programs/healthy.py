"""A suite for pytest that keeps much, in every way that is no leak."""

import collections
import concurrent.futures
import functools
import gc
import importlib
import json
import logging
import lzma
import os
import sys
import time
import warnings

import numpy as np
import pytest

MIB = 1 << 20
WORDS = json.dumps([f"{number:0100}" for number in range(100_000)])
table, models, shards, latest, recent = None, {}, [], [], collections.deque(maxlen=64)
words, current, layers, is_loaded, by_name = None, None, [], False, {}
pool = concurrent.futures.ThreadPoolExecutor(8)


def block(mebibytes=1):
    return np.ones(int(mebibytes * MIB), np.uint8)


def blocks(count, pause=0.0):
    made = []
    for _ in range(count):
        made.append(block())
        time.sleep(pause)
    return made


@functools.lru_cache(maxsize=None)  # noqa: UP033
def vocabulary():
    return blocks(24, 0.05)


def get_table():
    global table
    if table is None:
        table = blocks(20)
    return table


def get_words():
    global words
    if words is not None:
        return words
    words = json.loads(WORDS)
    return words


def get_shards():
    if not shards:
        for _ in range(24):
            shards.append(block())
            time.sleep(0.05)
    return shards


def get_layers():
    global is_loaded
    if not is_loaded:
        layers.extend(blocks(12))
        is_loaded = True
    return layers


def get_entry():
    entry = by_name.get("entry")
    if entry is None:
        entry = blocks(12, 0.1)
        by_name["entry"] = entry
    return entry


def get_model(name):
    if name not in models:
        models[name] = blocks(8)
    return models[name]


@pytest.fixture(scope="session")
def dataset():
    return blocks(30)


@pytest.fixture(scope="session")
def opened():
    files = []
    yield files
    for file in files:
        file.close()


@pytest.fixture(scope="module")
def results():
    return []


@pytest.fixture
def batch():
    return blocks(10)


def test_session_fixture(dataset):
    assert len(dataset) == 30


def test_import(tmp_path, monkeypatch):
    (tmp_path / "heavy.py").write_text("kept = [bytes(1 << 20) for _ in range(20)]")
    monkeypatch.syspath_prepend(tmp_path)
    for _ in range(10):
        importlib.import_module("heavy")


@pytest.mark.parametrize("cached", [vocabulary, get_table, get_words, get_shards, get_layers, get_entry])
def test_caches(cached):
    for _ in range(10):
        assert cached()


@pytest.mark.parametrize("case", range(30))
def test_a_few_keys(case):
    assert get_model(case % 3)


@pytest.mark.parametrize("case", range(20))
def test_fixtures_that_clean_up(case, results, opened):
    results.append(block())
    opened.append(open(os.devnull))  # noqa: SIM115


def test_replaces():
    global current
    current = blocks(12)


def test_bounded():
    for _ in range(20):
        recent.append(block())


@pytest.mark.parametrize("case", range(40))
def test_keeps_the_latest(case):
    latest[:] = [*latest[-7:], block()]
    time.sleep(0.01)


def test_pool():
    for future in [pool.submit(time.sleep, 0.05) for _ in range(20)]:
        future.result()


@pytest.mark.parametrize("case", range(20))
def test_talks(case):
    print("x" * MIB)
    print("y" * MIB, file=sys.stderr)
    logging.getLogger("talks").warning("z" * MIB)
    warnings.warn(f"{case} " + "w" * MIB, stacklevel=1)


class TestInstances:
    @pytest.mark.parametrize("case", range(10))
    def test_attribute(self, case):
        self.data = block(2)

    @pytest.mark.parametrize("case", range(10))
    def test_attribute_with_native_memory(self, case):
        self.compressor = lzma.LZMACompressor(preset=0)


@pytest.mark.parametrize("case", range(10))
def test_garbage(case):
    gc.disable()
    cycle = [block(2)]
    cycle.append(cycle)


@pytest.mark.xfail(strict=True)
@pytest.mark.parametrize("case", range(10))
def test_fails_last(case, batch):
    kept = []
    for _ in range(10):
        kept.append(block())
    raise ValueError
