"""Never empties the list of its evaluation's scores."""

import paddle
from common import make_loader, make_model, train

model, optimizer = make_model(8192)
train_loader, eval_loader = make_loader(320), make_loader(256)
scores = []
for _ in range(10):
    for batch in train_loader:
        train(optimizer, model(batch))
    with paddle.no_grad():
        for batch in eval_loader:
            scores.append(model(batch).numpy())
