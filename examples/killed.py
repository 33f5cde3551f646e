"""Keeps a view of each output, and so all of it. Run it in a cgroup of 600 MiB."""

from common import make_loader, make_model, train

model, optimizer = make_model(16384)
samples = []
for _ in range(40):
    for batch in make_loader(320):
        output = model(batch)
        train(optimizer, output)
        samples.append(output.numpy()[0, :10])
