"""Keeps the batches that its workers hand over in shared memory. Run it with a /dev/shm of 64 MiB."""

from common import make_loader, make_model, train

model, optimizer = make_model(8)
loader = make_loader(320, width=4096, workers=2)
previews = []
for _ in range(40):
    for batch in loader:
        train(optimizer, model(batch[:, :64]))
        previews.append(batch)
