"""Running a network on a CPU as independent streams."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

MOST_STREAMS = 16


def stream_count() -> int:
    return min(torch.get_num_threads(), MOST_STREAMS)


@cache
def stream_pool(streams: int) -> ThreadPoolExecutor:
    """Threads that divide PyTorch's cores among them.

    Cores that share one operator wait for each other at its end, so one busy core stalls them all.
    With its own few images, each runs at its own pace and within its own cache.
    """
    cores = torch.get_num_threads()
    started = threading.Barrier(streams)

    def claim_cores(_: int) -> None:
        torch.get_num_threads()  # a thread's first call sets it up, which would undo the next line
        torch.set_num_threads(max(cores // streams, 1))
        started.wait()

    pool = ThreadPoolExecutor(streams)
    list(pool.map(claim_cores, range(streams)))
    torch.set_num_threads(cores)  # also the default of threads to come
    return pool
