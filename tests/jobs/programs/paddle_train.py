"""Trains a small convolutional model with loader workers, keeps 6 MiB an epoch, and prints its losses."""

import os

import numpy as np
import paddle


class Images(paddle.io.Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        return np.random.RandomState(index).rand(1, 28, 28).astype("float32"), np.array([index % 10], "int64")


def note_worker(_):
    os.write(2, f"worker {os.getpid()}\n".encode())


def train():
    paddle.seed(1)
    model = paddle.vision.models.LeNet()
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    loader = paddle.io.DataLoader(Images(), batch_size=16, num_workers=2, worker_init_fn=note_worker)
    kept = []
    for _ in range(3):
        kept.append(paddle.ones([6 << 18]))
        for images, labels in loader:
            loss = paddle.nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
        print(float(loss).hex())


train()
