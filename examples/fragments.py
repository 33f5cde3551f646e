"""Keeps a small tensor from each of its ever larger inputs. Its argument is a device of 64 MiB."""

import sys

import numpy as np
import paddle


def on_device(mebibytes: int) -> paddle.Tensor:
    return paddle.to_tensor(np.ones(mebibytes << 18, "float32"))


paddle.set_device(sys.argv[1])
summaries = []
for size in (12, 13, 14, 15, 24):
    on_device(size)
    features = on_device(size - 1)
    summaries.append(on_device(1))
    del features
