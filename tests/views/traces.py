"""Traces written from known figures, for the views to draw."""

from __future__ import annotations

import errno

from support.synthetic import SyntheticTrace
from support.synthetic_job import PACKAGES, SyntheticJob

MIB = 1 << 20
EPOCHS = 12
LEAK = 18 * MIB  # of shared memory in each epoch, in rank 0
MODEL, DATASET, ACTIVATIONS, DECODED = 300 * MIB, 90 * MIB, 120 * MIB, 24 * MIB
TRAIN, EVAL = 1, 2  # labels
PADDLE = "/env/lib/python3.11/site-packages/paddle"
STARTUP = ("python3.11!_start", "libc.so.6!__libc_start_main", "python3.11!Py_RunMain")


def python(file, line, function, source=None):
    return ("python", file, line, function, None, source)


def training(path, leak=LEAK, epochs=EPOCHS, shift=0, ranks=2, exit=0, finish=True, descriptors=0):
    """A job with ranks, workers and a device. `shift` moves the script's lines, as an edit above them would."""
    trace = SyntheticTrace(path, ["python", "-m", "paddle.distributed.launch", "train.py"])
    sites = _sites(trace, shift)
    launcher = trace.process()
    trace.fact("limit", limit="dev-shm", value=512 * MIB)
    trace.fact("limit", limit="host", value=64 << 30)
    trace.fact("limit", limit="fd", value=1024, process=launcher)
    mains = [
        trace.process(launcher, ["python", "train.py"], environment={"PADDLE_TRAINER_ID": str(rank)})
        for rank in range(ranks)
    ]
    workers = [trace.process(main, origin=sites["loader"]) for main in mains for _ in range(2)]
    for worker in workers:
        trace.fact("role", process=worker, role="worker", worker=0)
        trace.hold(worker, "heap", sites["decode"], DECODED)
        trace.hold(worker, "anonymous", 0, DECODED)
    for rank, main in enumerate(mains):
        trace.fact("label", process=main, label=TRAIN, phase="train")
        trace.fact("label", process=main, label=EVAL, phase="eval")
        trace.hold(main, "heap", sites["import"], MODEL)
        trace.hold(main, "heap", sites["dataset"], DATASET)
        trace.hold(main, "device", sites["forward"], 900 * MIB, device=f"npu:{rank}")
        trace.hold(main, "device", sites["forward"], 1200 * MIB, device=f"npu:{rank}", level="reserved")
        trace.hold(main, "fd", 1, count=3)
        trace.hold(main, "thread", 1, count=1)
    for epoch in range(epochs):
        _epoch(trace, sites, mains, epoch, leak, descriptors)
    return trace.finish(exit) if finish else trace.cut()


def _epoch(trace, sites, mains, epoch, leak, descriptors):
    def mark(kind, **fields):
        for main in mains:
            trace.fact(kind, process=main, **fields)

    def step(activations):
        for main in mains:
            trace.hold(main, "heap", sites["forward"], activations, int(activations > 0), label=TRAIN)
            trace.hold(main, "anonymous", 0, MODEL + DATASET + activations)
            trace.churn(main, "heap", sites["forward"], ACTIVATIONS)
        trace.snapshot(trace.time + 20)

    mark("epoch", number=epoch, source="mark")
    mark("phase_start", phase="train", label=TRAIN)
    for activations in (ACTIVATIONS, ACTIVATIONS // 2, ACTIVATIONS, 0):
        step(activations)
    mark("phase_end", phase="train", label=TRAIN)
    mark("phase_start", phase="eval", label=EVAL)
    trace.hold(mains[0], "shm", sites["evaluate"], leak * (epoch + 1), 4 * (epoch + 1) * (leak > 0), label=EVAL)
    trace.hold(mains[0], "shared", 0, leak * (epoch + 1))
    trace.hold(mains[0], "fd", sites["log"], count=descriptors * (epoch + 1), label=TRAIN)
    trace.total("dev-shm", leak * (epoch + 1))
    step(0)
    mark("phase_end", phase="eval", label=EVAL)
    trace.snapshot(trace.time + 1, "mark")


def _sites(trace, shift):
    def own(line, function, source):
        return python("/job/train.py", line + shift, function, source)

    def library(file, line, function):
        return python(f"{PADDLE}/{file}", line, function)

    main = (*STARTUP, own(70, "<module>", "main()"))
    evaluate = (*main, own(62, "main", "evaluate(model, val_loader)"), own(41, "evaluate", "for images in val_loader:"))
    importing = python("<frozen importlib._bootstrap>", 1176, "_find_and_load")
    loader = trace.stack(*evaluate, library("io/reader.py", 585, "__iter__"), "python3.11!os_fork")
    return {
        "loader": loader,
        "evaluate": trace.stack(*evaluate, library("io/dataloader_iter.py", 826, "__next__"), "libc.so.6!mmap"),
        "decode": trace.stack(
            library("io/worker.py", 372, "_worker_loop"), own(17, "__getitem__", "decode(path)"), origin=loader
        ),
        "dataset": trace.stack(*main, own(52, "main", "samples = load_index()"), "_multiarray_umath.so!PyArray_Zeros"),
        "log": trace.stack(*main, own(58, "main", "logs.append(open(name))"), "libc.so.6!open64"),
        "import": trace.stack(
            *(*STARTUP, own(3, "<module>", "import paddle"), importing, library("__init__.py", 40, "<module>")),
            *(importing, library("base/core.py", 267, "<module>"), "libpaddle.so!paddle::InitKernels()"),
        ),
        "forward": trace.stack(
            *(*main, own(60, "main", "train(model, loader)"), own(30, "train", "loss = model(images)")),
            *(library("nn/layer/layers.py", 1571, "__call__"), "python3.11!_PyObject_MakeTpCall"),
            *("libpaddle.so!conv2d_ad_func(paddle::Tensor const&)", "libphi_core.so!phi::DenseTensor::AllocateFrom()"),
        ),
    }


def uneven_ranks(path):
    """Two workers of rank 0 keep 6 MiB in each epoch, and two of rank 1 keep 2. All end before their ranks do."""
    trace = SyntheticTrace(path, ["python", "run_all_ranks.py"])
    launcher, site = trace.process(), trace.stack("/job/train.py:13:work:cache.append(item)")
    mains = [trace.process(launcher, ["python"], environment={"RANK": str(rank)}) for rank in range(2)]
    workers = {trace.process(main): size * MIB for main, size in zip(mains, (6, 2)) for _ in range(2)}
    for worker in workers:
        trace.fact("role", process=worker, role="worker", worker=0)
    for epoch in range(EPOCHS):
        for main in mains:
            trace.fact("epoch", process=main, number=epoch, source="mark")
        for worker, size in workers.items():
            trace.hold(worker, "heap", site, size * (epoch + 1), epoch + 1)
            trace.hold(worker, "fd", 1, count=10 + worker)
        for _ in range(3):
            trace.snapshot(trace.time + 1)
        trace.time += 0.5
    for worker in workers:
        trace.end_process(worker)
    trace.snapshot(trace.time + 0.1)
    return trace.finish()


SPIKE, SPIKE_STEP, STEPS = 1280 * MIB, 61, 100
CONCATENATE = f"{PACKAGES}/transformers/utils.py:86:concatenate"


def spiky(path):
    """A hundred steps of a second, which hold 400 MiB but for one that joins its outputs. A call fails at 30.5 s.

    Line 4 has a box too narrow to draw, and line 9 a narrow one that is 130 frames deep.
    """
    job = SyntheticJob(path)
    deep = job.line(9, *(f"libdeep.so!level_{depth}" for depth in range(130)))
    for stack, size in ((job.line(40), 295.75), (job.line(41), 100), (deep, 4), (job.line(4), 0.25)):
        job.add("heap", stack, size * MIB)
    job.add("thread", job.line(2))
    job.fact("epoch", process=job.main, number=0, source="mark")
    for step in range(1, STEPS + 1):
        spike = SPIKE * (step == SPIKE_STEP)
        job.hold(job.main, "heap", job.line(69, CONCATENATE), spike, int(spike > 0))
        job.resident(job.main, 400 * MIB + spike)
        job.count(seconds=1)
        if step == 30:
            call = {"call": "malloc", "resource": "heap", "errno": errno.ENOMEM, "requested": 1 << 40}
            job.fact("failure", job.time + 0.5, process=job.main, stack=job.line(50), **call)
    return job.finish()


def large_batch(path):
    """Beside 100 MiB of parameters, each of 30 steps has 200 MiB of activations on a device, but step 20 has 700."""
    job = SyntheticJob(path)
    forward = job.line(12, f"{PACKAGES}/torch/nn/modules/module.py:1790:_call_impl")
    job.add("device", job.stack("/job/train.py:3:main:weight = Parameter(ones)"), 100 * MIB, device="gpu:0")
    job.fact("epoch", process=job.main, number=0, source="mark")
    for step in range(30):
        job.hold(job.main, "device", forward, (700 if step == 20 else 200) * MIB, device="gpu:0")
        job.snapshot(job.time + 0.5)
        job.release(job.main, "device", forward, device="gpu:0")
        job.count(seconds=0.5)
    return job.finish()


def late_death(path):
    """Level for twelve epochs. Then line 7 takes a gibibyte at once, after the last round, and a call fails."""
    job = SyntheticJob(path)
    job.add("heap", job.line(1), 100 * MIB)
    job.resident(job.main, 100 * MIB)
    job.total("host", 9 << 30)
    for _ in job.epochs():
        pass
    job.add("heap", job.line(7), 1024 * MIB)
    job.resident(job.main, 1124 * MIB)
    job.snapshot(job.time + 1, "failure")
    job.fact("limit", limit="data", value=1200 * MIB, used=1190 * MIB, process=job.main)
    call = {"call": "malloc", "resource": "heap", "errno": errno.ENOMEM, "requested": 64 * MIB}
    job.fact("failure", process=job.main, stack=job.line(8), **call)
    job.fact("script_end", process=job.main, error={"type": "MemoryError", "message": ""})
    return job.finish(1)


def full_device(path):
    """The heap leaks, but what ends the job is one large step on the second of two devices."""
    job = SyntheticJob(path)
    for device in ("gpu:0", "gpu:1"):
        job.add("device", job.line(2), 200 * MIB, device=device)
    for _ in job.epochs():
        job.add("heap", job.line(5), 8 * MIB)
    job.add("device", job.line(3), 800 * MIB, device="gpu:1")
    job.snapshot(job.time + 1, "failure")
    call = {"call": "allocate", "resource": "device", "device": "gpu:1", "requested": 100 * MIB}
    job.fact("out_of_memory", process=job.main, stack=job.line(3), **call)
    job.fact("script_end", process=job.main, error={"type": "OutOfMemoryError", "message": "CUDA out of memory"})
    return job.finish(1)


def held(path):
    """The list `trainer.outputs` gains eight arrays of a mebibyte in each epoch, as the agent's searches see."""
    job = SyntheticJob(path)
    stack = job.line(9)
    for count, _ in enumerate(job.epochs(), 1):
        job.add("heap", stack, 4 * MIB, 4)
        way = [
            {"edge": "module", "name": "__main__", "file": "/job/train.py", "users": True},
            {"edge": "variable", "name": "trainer", "type": HOSTILE[0]},
            {"edge": "attribute", "name": "outputs", "type": "list", "length": 4 * count},
            {"edge": "index", "name": "0", "type": "ndarray", "objects": 4 * count},
        ]
        blocks = {"stack": stack, "resource": "heap", "bytes": 4 * count * MIB, "count": 4 * count}
        branches = [{"parent": parent, "objects": 1, **one} for parent, one in enumerate(way)]
        found = {"sought": [{"branch": 0, **blocks}], "held": [{"branch": len(way), **blocks}], "unseen": []}
        job.fact("search", process=job.main, reach="variables", graphs="counted", branches=branches, **found)
    return job.finish()


def orphaned_ranks(path):
    """The launcher is killed, and its two ranks go on."""
    trace = SyntheticTrace(path)
    launcher = trace.process()
    for rank in "01":
        trace.hold(trace.process(launcher, ["python"], environment={"RANK": rank}), "heap", 0, 100 * MIB)
    trace.snapshot(5)
    trace.end_process(launcher, -9)
    trace.snapshot(5.1, "final")
    trace.fact("end", exit=-9, lost_records=0)
    return trace.cut()


# Each would do something, somewhere, if it were taken for more than text.
HOSTILE = (
    "</script><script>window.hacked=1</script>",
    '"><img src=x onerror=window.hacked=1>',
    "it's; a;b",
    "\x1b[2J\x1b]0;title\x07\x9b31m",
    "[bold red]markup[/] [/nothing]",
    "=cmd|' /C calc'!A0",
    "评估数据",
    "bad\udcffbyte",
    "$\\frac{x$ {{ 7*7 }} <!--",
    "two\nlines 1",
)


def hostile(path, words, exit=0):
    """A leak whose every name, path, argument and source line is one of `words`."""
    trace = SyntheticTrace(path, words, host=words[0], cwd="/job")
    main = trace.process()
    stacks = [trace.stack(python(word, 7, word, word), ("native", None, 0, word, word, None)) for word in words]
    for index, word in enumerate(words):
        trace.fact("label", process=main, label=index + 1, phase=word)
        trace.fact("notice", process=main, notice="odd", message=word)
    trace.hold(main, "device", stacks[0], MIB, device=words[0])
    for epoch in range(EPOCHS):
        trace.fact("epoch", process=main, number=epoch, source="mark")
        for index, (word, stack) in enumerate(zip(words, stacks)):
            trace.fact("phase_start", process=main, phase=word, label=index + 1)
            trace.hold(main, "heap", stack, (epoch + 1) * 8 * MIB, label=index + 1)
            trace.hold(main, "anonymous", 0, (epoch + 1) * 8 * MIB * len(words))
            trace.snapshot(trace.time + 5)
            trace.fact("phase_end", process=main, phase=word, label=index + 1)
    return trace.cut() if exit is None else trace.finish(exit)


def empty(path):
    """A job that ended before anything was recorded."""
    trace = SyntheticTrace(path, ["true"])
    trace.fact("end", exit=0, lost_records=0)
    return trace.cut()


SITES = 5000


def crowded(path):
    """A week in which 8 ranks start 64,000 workers, and hold a mebibyte at each of 5,000 deep sites with long names."""
    trace = SyntheticTrace(path)
    launcher = trace.process()
    mains = [trace.process(launcher, ["python"], environment={"RANK": str(rank)}) for rank in range(8)]
    for site in range(SITES):
        own = [f"/job/model_{site % 50}.py:{site}:layer_{site}:x = self.layer_{site}(x, mask, cache)"]
        native = [
            f"libphi.so!phi::Kernel{site}_{depth}<float, phi::CPUContext>({'Tensor const&, ' * 8})"
            for depth in range(6)
        ]
        stack = trace.stack("/job/train.py:1:main", *own, *native)
        for main in mains:
            trace.hold(main, "heap", stack, MIB // len(mains))
    for epoch in range(1000):
        for main in mains:
            trace.fact("epoch", process=main, number=epoch, source="mark")
            for worker in [trace.process(main) for _ in range(8)]:
                trace.fact("role", process=worker, role="worker", worker=0)
                trace.fact("process", process=worker, end=trace.time, exit=0)
        trace.snapshot(600 * (epoch + 1))
    return trace.cut()
