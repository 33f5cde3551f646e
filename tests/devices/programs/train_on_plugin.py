"""Trains an MLP on the plugin, and leaks on the `device` or on the `host`. Prints what Paddle and the plugin count."""

import ctypes
import gc
import json
import os
import sys
import time

import numpy as np
import paddle

import leaktrace

MIB = 1 << 20
paddle.set_device("demo_npu:0")
paddle.seed(0)
plugin = ctypes.CDLL(os.path.join(os.environ["CUSTOM_DEVICE_ROOT"], "libdemo_npu.so"))
plugin.plugin_reserved.restype = ctypes.c_size_t

net = paddle.nn.Sequential(paddle.nn.Linear(64, 256), paddle.nn.ReLU(), paddle.nn.Linear(256, 8))
optimizer = paddle.optimizer.Adam(parameters=net.parameters())
rows = np.random.default_rng(0).random((32, 64), "float32")
block = np.ones(MIB // 4, "float32")
elsewhere = paddle.to_tensor(block, place=paddle.CustomPlace("demo_npu", 1))  # second device
kept = []


def train_epoch():
    for _ in range(4):
        loss = (net(paddle.to_tensor(rows)) ** 2).mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        if sys.argv[1] == "device":
            kept.append(paddle.to_tensor(block))  # device leak
        else:
            kept.append(block.copy())  # host leak
    return float(loss)


losses = []
for _ in range(12):
    leaktrace.epoch()
    losses.append(train_epoch())
    gc.collect()
    time.sleep(0.15)  # for a reading of resident memory
counter = getattr(paddle.base.core, "device_memory_stat_current_value", lambda *_: 0)
counts = {"reserved": plugin.plugin_reserved(0), "live": counter("Allocated", 0), "kept": len(kept) * MIB}
print(json.dumps({**counts, "losses": losses}))
