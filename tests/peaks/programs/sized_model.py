"""Trains a model whose sizes can be computed, and prints them. Arguments: the framework, the batch's rows, a device."""

import json
import sys

FRAMEWORK, ROWS, DEVICE = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
WIDTH, LAYERS, FLOAT = 1024, 8, 4

if FRAMEWORK == "torch":
    import torch
    from torch import nn

    net = nn.Sequential(*(one for _ in range(LAYERS) for one in (nn.Linear(WIDTH, WIDTH), nn.ReLU())))
    optimizer = torch.optim.Adam(net.parameters())

    def draw():
        return torch.rand(ROWS, WIDTH)

    def clear():
        optimizer.zero_grad(set_to_none=False)
else:
    import paddle
    from paddle import nn

    paddle.set_device(DEVICE[0] if DEVICE else "cpu")
    net = nn.Sequential(*(one for _ in range(LAYERS) for one in (nn.Linear(WIDTH, WIDTH), nn.ReLU())))
    optimizer = paddle.optimizer.Adam(parameters=net.parameters())
    clear = optimizer.clear_grad

    def draw():
        return paddle.rand((ROWS, WIDTH))


for _ in range(2):
    batch = draw()
    loss = net(batch).mean()
    loss.backward()
    optimizer.step()
    clear()

parameters, layer = LAYERS * (WIDTH + 1) * WIDTH * FLOAT, ROWS * WIDTH * FLOAT
sizes = {"parameters": parameters, "gradients": parameters, "optimizer": 2 * parameters, "batches": layer}
counted = paddle.base.core.device_memory_stat_peak_value("Allocated", 0) if DEVICE else None
print(json.dumps({"sizes": sizes, "layer": layer, "layers": LAYERS, "counted": counted}))
