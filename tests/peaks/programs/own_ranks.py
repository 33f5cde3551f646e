"""Starts its second rank itself, as Lightning does, and that one has a peak. Argument: a file to meet at."""

import os
import subprocess
import sys
import time

import torch

rank = int(os.environ.get("LOCAL_RANK", "0"))
other = None if rank else subprocess.Popen([sys.executable, *sys.argv], env={**os.environ, "LOCAL_RANK": "1"})
torch.distributed.init_process_group("gloo", init_method=f"file://{sys.argv[1]}", rank=rank, world_size=2)
for step in torch.utils.data.DataLoader(range(12)):
    held = torch.ones(64 << 20 if (rank, step) == (1, 6) else 1)
    torch.distributed.barrier()
    time.sleep(0.3)
torch.distributed.destroy_process_group()
if other:
    other.wait()
