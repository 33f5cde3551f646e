"""A suite for pytest whose tests train. One keeps each step's loss, and with it a graph."""

import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

torch.set_num_threads(1)
losses = []


def fit(workers=0, epochs=1, record=lambda loss: None):
    model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1))
    optimizer = torch.optim.Adam(model.parameters())
    loader = DataLoader(TensorDataset(torch.randn(2048, 256)), batch_size=256, num_workers=workers)
    for _ in range(epochs):
        for (inputs,) in loader:
            model(inputs).mean().backward()
            optimizer.step()
            optimizer.zero_grad()
            record(model(inputs).square().mean())


@pytest.mark.parametrize("workers", [0, 1, 0, 0, 0, 0, 0])
def test_trains(workers):
    fit(workers)


def test_keeps_losses():
    fit(epochs=4, record=losses.append)


def test_trains_again():
    fit(epochs=3)
