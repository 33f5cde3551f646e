"""Keeps a tensor on the test plugin at each step, until the device is full."""

import time

import numpy as np
import paddle

paddle.set_device("demo_npu:0")
block = np.ones(1 << 18, "float32")
kept = [paddle.to_tensor(block) for _ in range(50)]
print("ready", flush=True)
while True:
    kept.append(paddle.to_tensor(block))  # device leak
    time.sleep(0.03)
