"""The framework that the command line names, behind the few names that the test programs need."""

import sys

import numpy as np

NAME = sys.argv[1]
if NAME == "torch":
    import torch
    from torch import nn, no_grad
    from torch.utils.data import DataLoader, Dataset

    torch.manual_seed(0)
    concat, tensor = torch.cat, torch.tensor
else:
    import paddle
    from paddle import nn, no_grad
    from paddle.io import DataLoader, Dataset

    paddle.seed(0)
    concat, tensor = paddle.concat, paddle.to_tensor
np.random.seed(0)

__all__ = ["NAME", "DataLoader", "Learner", "Rows", "concat", "nn", "no_grad", "tensor"]


class Rows(Dataset):
    def __init__(self, count, width=4):
        self.rows = np.random.rand(count, width).astype("float32")

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return [self.rows[index]]


class Learner:
    def __init__(self):
        self.model = nn.Linear(4, 1)
        if NAME == "torch":
            self.optimizer = torch.optim.SGD(self.model.parameters(), 0.1)
        else:
            self.optimizer = paddle.optimizer.Adam(0.1, parameters=self.model.parameters())
        self.losses = []

    def learn(self, batch):
        loss = (self.model(batch[0]) ** 2).mean()
        loss.backward()
        self.optimizer.step()
        (self.optimizer.zero_grad if NAME == "torch" else self.optimizer.clear_grad)()
        self.losses.append(loss.item())
