import sys


def work(*rank):
    if rank == (1,):
        raise OSError(28, "No space left on device")


if __name__ == "__main__":
    if sys.argv[1] == "torch":
        import torch.multiprocessing

        context = torch.multiprocessing.start_processes(work, nprocs=2, join=False, start_method="fork")
        for process in context.processes:
            process.join()
    else:
        import paddle.distributed

        paddle.distributed.spawn(work, nprocs=2, backend="gloo", ips="127.0.0.1", start_method="fork")
