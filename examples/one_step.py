"""Meets one batch that is far larger than the rest. Its argument is a device of 256 MiB."""

import sys

import paddle
from common import make_loader, make_model, train

paddle.set_device(sys.argv[1])
model, optimizer = make_model(16384)
for epoch in range(12):
    for step, batch in enumerate(make_loader(320)):
        if (epoch, step) == (10, 3):
            batch = paddle.to_tensor(batch.numpy().repeat(48, axis=0))
        train(optimizer, model(batch))
