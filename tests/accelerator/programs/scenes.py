"""Uses device 0 in the way that SCENE names, whatever its size. Usage: FRAMEWORK KIND SCENE."""

import ctypes
import gc
import importlib
import json
import os
import sys
import time

import numpy as np

MIB = 1 << 20
NAME, KIND, SCENE = sys.argv[1:]
framework = importlib.import_module(NAME)
nn = framework.nn
kept = []

if NAME == "torch":
    if KIND not in ("gpu", "xpu"):
        importlib.import_module(f"torch_{KIND}")
    DEVICE = "cuda" if KIND == "gpu" else KIND
    runtime = getattr(framework, DEVICE)
    Dataset, DataLoader = framework.utils.data.Dataset, framework.utils.data.DataLoader
    counters = runtime.memory_allocated, runtime.memory_reserved, runtime.max_memory_allocated

    def empty(size):
        return framework.empty(int(size) // 4, device=DEVICE)

else:
    framework.set_device(f"{KIND}:0")
    runtime = framework.device if hasattr(framework.device, "memory_allocated") else framework.device.cuda
    Dataset, DataLoader = framework.io.Dataset, framework.io.DataLoader
    counters = runtime.memory_allocated, runtime.memory_reserved, runtime.max_memory_allocated

    def empty(size):
        if KIND == "demo_npu":  # which has no kernels
            return framework.to_tensor(np.zeros(int(size) // 4, "float32"))
        return framework.empty([int(size) // 4])


class Rows(Dataset):
    def __init__(self, count, width):
        self.count, self.row = count, np.ones(width, "float32")

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.row


def capacity():
    return int(os.environ["DEVICE_BYTES"])


def make_step():
    width = 1024
    # With no kernels there is no cuBLAS, and so no product of matrices.
    layers = [nn.LayerNorm(width) if "NO_KERNELS" in os.environ else nn.Linear(width, width) for _ in range(6)]
    model = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))
    if NAME == "torch":
        optimizer = framework.optim.Adam(model.to(DEVICE).parameters())
    else:
        optimizer = framework.optimizer.Adam(parameters=model.parameters())

    def step(batch):
        model(batch.to(DEVICE) if NAME == "torch" else batch).mean().backward()
        optimizer.step()
        optimizer.zero_grad() if NAME == "torch" else optimizer.clear_grad()

    return step


def train(each_step=lambda: None):
    step, loader = make_step(), DataLoader(Rows(1024, 1024), batch_size=256)
    for _ in range(12):
        for batch in loader:
            step(batch)
            each_step()
            time.sleep(0.1)
        gc.collect()  # Paddle's loader leaves each batch in a cycle, and so few steps would never start a collection


def healthy():
    train(lambda: empty(64 * MIB))
    kept.append(empty(100 * MIB))
    print(json.dumps(dict(zip(("live", "reserved", "peak"), (counter() for counter in counters)))), flush=True)
    time.sleep(2.5)


def leak():
    def keep():
        kept.append(empty(4 * MIB))  # kept

    train(keep)


def library_call(size):
    """What NCCL, cuDNN, CuPy or a custom operator does."""
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(int(size)))  # beside


def beside():
    train(lambda: library_call(capacity() // 64))
    empty(0.4 * capacity())


def full():
    while True:
        kept.append(empty(capacity() // 10))


def too_large():
    kept.append(empty(100 * MIB))
    empty(2 * capacity())


def at_a_limit():
    runtime.set_per_process_memory_fraction(0.5)
    full()


def fragmented():
    """Each chunk is kept by a small tensor at its end."""
    for share in (0.20, 0.21, 0.22):
        size = int(share * capacity()) // (2 * MIB) * 2 * MIB
        empty(size)
        filler = empty(size - 4 * MIB)
        kept.append(empty(4 * MIB))
        del filler
    empty(0.5 * capacity())


def many_pieces():
    """Each 20 MiB, which is PyTorch's chunk and its page too, is kept by a small tensor."""
    tensors = [empty(size * MIB) for _ in range(int(0.8 * capacity()) // (20 * MIB)) for size in (2, 9, 9)]
    kept.extend(tensors[::3])
    del tensors
    empty(0.5 * capacity())


def pinning_loader(count):
    switch = {"pin_memory": True} if NAME == "torch" else {"places": framework.CUDAPlace(0)}
    return DataLoader(Rows(count, MIB), batch_size=2, **switch)  # the loader


def hidden_pinning():
    kept.extend(pinning_loader(16))
    pinned = kept[:3]
    kept.clear()
    time.sleep(2.5)
    return pinned


def pins_too_much():
    kept.extend(pinning_loader(1 << 20))


def timed():
    """For benchmarks/device.py."""
    step, batch = make_step(), empty(256 * 1024 * 4).reshape([256, 1024])
    for _ in sys.stdin:
        start = time.perf_counter()
        for _ in range(20):
            step(batch)
        runtime.synchronize()
        print("SLICE", time.perf_counter() - start, flush=True)


left = globals()[SCENE]()
