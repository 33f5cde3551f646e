"""Trains on the CPU with a library's loader, and keeps a CPU tensor."""

import loader_library
import torch

batches = loader_library.make_batches()  # made
kept = torch.ones(8 << 20)  # tensor
for _ in range(2):
    for _batch in batches:  # iterated
        pass
