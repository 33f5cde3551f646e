"""Allocates in greenlets, which copy pieces of the C stack about, and in asyncio's tasks and threads."""

import asyncio

from greenlet import getcurrent, greenlet


def descend(depth):
    if depth:
        return sum(map(descend, [depth - 1]))
    for _ in range(20):
        getcurrent().parent.switch(len(bytearray(100_000)))
    return 0


async def task(number):
    await asyncio.sleep(0)
    return len(await asyncio.to_thread(bytearray, number * 1000))


async def tasks():
    child = await asyncio.create_subprocess_exec("echo", "child", stdout=asyncio.subprocess.PIPE)
    return await child.communicate(), sum(await asyncio.gather(*map(task, range(200))))


workers = [greenlet(lambda depth=depth: descend(depth)) for depth in range(40)]
print(sum(worker.switch() for _ in range(15) for worker in workers))
del workers
print(asyncio.run(tasks()))
print("done")
