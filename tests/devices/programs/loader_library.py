"""Installed as a package by the test. It makes a loader that pins, with the stand-in runtime as the accelerator."""

import ctypes
import os

import torch

runtime = ctypes.CDLL(os.environ["RUNTIME"])
torch.accelerator.is_available = lambda: True
torch.accelerator.current_accelerator = lambda **_: torch.device("cuda")
torch.accelerator.current_device_index = lambda: 0
torch.accelerator.set_device_index = lambda index: None


class Batch:
    def __init__(self, samples):
        self.samples = samples

    def pin_memory(self):
        assert not runtime.cuMemHostAlloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(2 << 20), 6)
        return self


def make_batches():
    return torch.utils.data.DataLoader(range(4), collate_fn=Batch, num_workers=1, pin_memory=True)  # the switch
