"""Keeps memory in every kind of container. The comment after `kept by` is the right answer for its line."""

import array
import atexit
import builtins
import collections
import functools
import io
import logging
import queue
import threading
import types
import weakref

import numpy as np
from driven import search

import leaktrace

KIB = 1024
arrays, by_number, distinct, views, steps = [], {}, set(), [], []
recent = collections.deque()
log = {"loss": [], "images": []}
by_class = collections.defaultdict(list)
pending = queue.Queue()
grown = np.zeros(0)
text = ""
files = []
replay, backlog = collections.deque(maxlen=5000), queue.Queue(700)
table, newest, by_owner, owners = np.empty(100, object), None, weakref.WeakKeyDictionary(), []
errors = []
fixed = getattr(builtins, "frozendict", dict)(inputs=[], outputs=[])
stages = collections.deque([None, {7: {'größe "✓"': []}}])


class Metric:
    everything = []

    def __init__(self):
        self.outputs, self.counts = [], []


class Slotted:
    __slots__ = ("rows",)

    def __init__(self):
        self.rows = []


class Checkpoint:
    def __init__(self):
        self.state = bytes(300 * KIB)  # kept by atexit

    def save(self):
        pass


@functools.lru_cache(maxsize=None)  # noqa: UP033
def decode(key):
    return np.ones(40 * KIB)  # kept by decode (lru_cache)


@functools.lru_cache(maxsize=100000)
def decode_bounded(key):
    return np.ones(40 * KIB)  # kept by decode_bounded (lru_cache)


def remember(seen=[]):  # noqa: B006
    seen.append(bytes(300 * KIB))  # kept by seen (in remember)


def make_hook():
    captured = []

    def hook():
        captured.append(bytes(300 * KIB))  # kept by captured (in hook)

    return hook


def fail():
    batch = np.ones(40 * KIB)  # kept by errors
    raise ValueError(len(batch))


def stream():
    buffered = []
    while True:
        buffered.append(bytes(300 * KIB))  # kept by buffered
        yield


async def serve():
    replies = []
    while True:
        replies.append(bytes(300 * KIB))  # kept by replies
        await types.coroutine(lambda: (yield))()


def prefetch(orders):
    ahead = []
    while orders.get():
        ahead.append(bytes(300 * KIB))  # kept by ahead
        orders.task_done()


def step(number, metric, slotted, hook, local, mine):
    global grown, text, newest
    arrays.append(np.ones(40 * KIB))  # kept by arrays
    by_number[number] = bytearray(300 * KIB)  # kept by by_number
    distinct.add(b"%300000d" % number)  # kept by distinct
    views.append(np.ones(40 * KIB)[:2])  # kept by views
    recent.append(array.array("b", [0]) * (300 * KIB))  # kept by recent
    log["images"].append({"step": number, "image": np.ones(40 * KIB)})  # kept by log['images']
    log["loss"].append(number / 2)
    for label in range(5):
        by_class[label].append(bytes(100 * KIB))  # kept by by_class
    pending.put(io.BytesIO(bytes(300 * KIB)))  # kept by pending.queue
    grown = np.zeros(len(grown) + 40 * KIB)  # kept by grown
    text = "x" * (len(text) + 300 * KIB)  # kept by text
    metric.outputs.append(np.ones(40 * KIB))  # kept by metric.outputs
    metric.counts.append(number)
    Metric.everything.append(np.ones(40 * KIB))  # kept by Metric.everything
    slotted.rows.append(np.ones(40 * KIB))  # kept by slotted.rows
    local.extend([types.SimpleNamespace(value=i + 0.5) for i in range(1500)])  # kept by rows
    logging.root.filters.append(np.ones(40 * KIB))  # kept by logging.root.filters
    files.append(open(__file__, "rb", buffering=0))  # noqa: SIM115  # descriptor kept by files
    stages[1][7]['größe "✓"'].append(bytes(300 * KIB))  # kept by stages[1][7]['größe "✓"']
    fixed["outputs"].append(bytes(300 * KIB))  # kept by fixed['outputs']
    replay.append(bytes(300 * KIB))  # kept by replay
    backlog.put(bytes(300 * KIB))  # kept by backlog.queue
    table[number] = bytes(300 * KIB)  # kept by table
    newest = types.SimpleNamespace(data=bytes(300 * KIB), previous=newest)  # kept by newest
    owners.append(Metric())
    by_owner[owners[-1]] = bytes(300 * KIB)  # kept by by_owner.data
    decode(number)
    decode_bounded(number)
    remember()
    hook()
    next(mine)
    atexit.register(Checkpoint().save)
    try:
        fail()
    except ValueError as error:
        errors.append(error)


def main():
    search()  # what comes with the imports is not sought
    metric, slotted, hook, rows, generator = Metric(), Slotted(), make_hook(), [], stream()
    task, orders = serve(), queue.Queue()
    threading.Thread(target=prefetch, args=[orders], daemon=True).start()
    for epoch in range(8):
        leaktrace.epoch()
        for number in range(3 * epoch, 3 * epoch + 3):
            step(number, metric, slotted, hook, rows, generator)
            task.send(None)
            orders.put(True)
            orders.join()
        search(far=True)
    leaktrace.epoch()


main()
