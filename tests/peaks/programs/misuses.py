"""PyTorch jobs whose peaks have a known remedy. The argument names the scene."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

SCENE, WIDTH = sys.argv[1], 256
net = nn.Sequential(*(one for _ in range(12) for one in (nn.Linear(WIDTH, WIDTH), nn.ReLU())))
optimizer = torch.optim.SGD(net.parameters(), lr=0.01)

for number, _ in enumerate(DataLoader(range(10))):
    rows = 12_000 if (SCENE, number) == ("odd batch", 6) else 500
    net(torch.rand(rows, WIDTH)).mean().backward()
    optimizer.step()
    optimizer.zero_grad()

if SCENE == "gradients on":
    for _ in DataLoader(range(2)):
        float(net(torch.rand(12_000, WIDTH)).mean().detach())
