"""Trains the same seeded model again and again, with workers and threads, and prints each trial's losses.

With --leak, the first trial does not end.
"""

import json
import os
import sys
import threading
import time

import numpy as np

FRAMEWORK, LEAKS = sys.argv[1], "--leak" in sys.argv
rows = np.random.default_rng(0).random((256, 64), "float32")
kept = []

if FRAMEWORK == "torch":
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, Dataset

    def make():
        torch.set_num_threads(1)
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 4096))
        optimizer = torch.optim.Adam(model.parameters())
        return model, optimizer.step, optimizer.zero_grad
else:
    import paddle
    from paddle import nn
    from paddle.io import DataLoader, Dataset

    def make():
        paddle.seed(0)
        model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 4096))
        optimizer = paddle.optimizer.Adam(parameters=model.parameters())
        return model, optimizer.step, optimizer.clear_grad


class Rows(Dataset):
    def __len__(self):
        return len(rows)

    def __getitem__(self, index):
        return rows[index]


def keep_busy():
    while True:
        with open(sys.argv[0]) as file:
            json.dumps([file.read(), np.ones(100_000).sum()])
        brief = threading.Thread(target=bytearray, args=(1 << 20,))
        brief.start()
        brief.join()
        time.sleep(0.005)


def trial():
    model, update, clear = make()
    for _ in range(10_000 if LEAKS else 2):
        for batch in loader:
            output = model(batch)  # forward
            loss = (output**2).mean()
            loss.backward()
            update()
            clear()
            if LEAKS:
                kept.append(output.detach())
                print("losses", flush=True)
                time.sleep(0.01)
            yield float(loss.detach()).hex()


loader = DataLoader(Rows(), batch_size=16, num_workers=2, persistent_workers=True)
for _ in range(2):
    threading.Thread(target=keep_busy, daemon=True).start()
while not os.path.exists("stop"):
    print("losses", *list(trial()), flush=True)
    loader = DataLoader(Rows(), batch_size=16, num_workers=2, persistent_workers=True)
