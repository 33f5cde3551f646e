"""A small model and its data, for the jobs of docs/symptoms.md."""

import time

import numpy as np
import paddle
from paddle import nn
from paddle.io import DataLoader, Dataset


class Rows(Dataset):
    def __init__(self, count: int, width: int) -> None:
        self.count, self.width = count, width

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> np.ndarray:
        time.sleep(0.001)  # as if it came from a disk
        return np.full(self.width, index / self.count, "float32")


def make_loader(count: int, width: int = 64, workers: int = 0) -> DataLoader:
    return DataLoader(Rows(count, width), batch_size=32, num_workers=workers)


def make_model(outputs: int) -> tuple[nn.Layer, paddle.optimizer.Optimizer]:
    model = nn.Linear(64, outputs)
    return model, paddle.optimizer.SGD(0.01, parameters=model.parameters())


def train(optimizer: paddle.optimizer.Optimizer, output: paddle.Tensor) -> None:
    (output**2).mean().backward()
    optimizer.step()
    optimizer.clear_grad()
