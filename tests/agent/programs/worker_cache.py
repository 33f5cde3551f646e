"""A forked child caches for ever, beside a list that grows in step and is innocent."""

import multiprocessing
import time


class Tiles:
    def __init__(self):
        self.decoded, self.timings = {}, []

    def serve(self):
        for key in range(500):
            self.decoded[key] = b"x" * (300 << 10)
            self.timings.append(time.monotonic())
            time.sleep(0.015)


child = multiprocessing.get_context("fork").Process(target=Tiles().serve)
child.start()
child.join()
