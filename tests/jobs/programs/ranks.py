"""One of two ranks: joins the other on loopback, reads a loader with a worker, and says who was who.

The first argument is the framework. With `spawn` after it, this is the launcher too.
"""

import importlib
import os
import sys

import numpy as np

framework = importlib.import_module(sys.argv[1])
Dataset, DataLoader = (
    (framework.io.Dataset, framework.io.DataLoader)
    if sys.argv[1] == "paddle"
    else (framework.utils.data.Dataset, framework.utils.data.DataLoader)
)


class Pids(Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return np.array([os.getpid()], "int64")


def work(rank):
    (worker,) = {int(batch.sum()) for batch in DataLoader(Pids(), batch_size=1, num_workers=1)}
    with open(f"rank-{rank}", "w") as file:
        print(os.getpid(), worker, file=file)


def paddle_rank():
    framework.distributed.init_parallel_env()
    work(framework.distributed.get_rank())


def torch_rank(rank=None):
    meeting = {} if rank is None else {"init_method": f"file://{os.getcwd()}/meeting", "rank": rank, "world_size": 2}
    framework.distributed.init_process_group("gloo", **meeting)
    work(framework.distributed.get_rank())
    framework.distributed.barrier()
    framework.distributed.destroy_process_group()


if __name__ == "__main__":
    if sys.argv[1:] == ["paddle", "spawn"]:
        framework.distributed.spawn(paddle_rank, nprocs=2, backend="gloo")
    elif sys.argv[1:] == ["torch", "spawn"]:
        framework.multiprocessing.spawn(torch_rank, nprocs=2)
    elif sys.argv[1] == "paddle":
        paddle_rank()
    else:
        torch_rank()
