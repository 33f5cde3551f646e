"""Keeps the pinned batches of a real loader, on a machine with a GPU. Exits with 77 if the framework has no CUDA."""

import importlib.util
import sys

import numpy as np

if not importlib.util.find_spec(sys.argv[1]):
    sys.exit(77)
samples = [np.ones(1 << 20, "float32")] * 16
if sys.argv[1] == "torch":
    import torch

    usable = torch.cuda.is_available()
    loader = torch.utils.data.DataLoader(samples, num_workers=1, pin_memory=True)
else:
    import paddle

    class Samples(paddle.io.Dataset):
        __len__, __getitem__ = samples.__len__, samples.__getitem__

    usable = paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count()
    loader = usable and paddle.io.DataLoader(Samples(), places=paddle.CUDAPlace(0))
if not usable:
    sys.exit(77)
kept = list(loader)  # kept
