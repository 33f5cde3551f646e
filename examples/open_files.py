"""Gives its logger one more handler at each step. Run it after `ulimit -n 256`."""

import logging
import os

from common import make_loader, make_model, train


def get_logger() -> logging.Logger:
    logger = logging.getLogger("train")
    logger.addHandler(logging.FileHandler(os.path.abspath("train.log")))
    return logger


model, optimizer = make_model(8)
for _ in range(40):
    for batch in make_loader(320):
        train(optimizer, model(batch))
        get_logger().debug("step")
