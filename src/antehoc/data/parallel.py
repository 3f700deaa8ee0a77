"""Doing the same to many pictures on every core. `work` returns its errors, so that one spoils no others."""

import math
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from antehoc.data.dataset import Picture
from antehoc.errors import AntehocError

MOST_WORKERS = 16
THREAD_CHUNK = 32
PROCESS_CHUNKS = (3_000, 12_000)  # fewer files do not repay starting Python; more stall the progress bar

Result = TypeVar("Result")
Work = Callable[[Picture], Result]


def worker_count() -> int:
    """The cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_WORKERS)


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    """A thread a core. Work that has not begun is dropped on leaving, so Ctrl-C is prompt."""
    pool = ThreadPoolExecutor(worker_count())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def in_batches(work: Work[Result], pictures: Iterable[Picture], batch_size: int) -> Iterator[list[Result]]:
    """The results in order, from threads that stay one batch ahead of the caller."""
    remaining = iter(pictures)
    pending: deque[list[Future[list[Result]]]] = deque()
    with thread_pool() as pool:
        while True:
            while len(pending) < 2 and (batch := list(islice(remaining, batch_size))):
                pending.append([pool.submit(_in_thread, work, some) for some in _for_threads(batch)])
            if not pending:
                return
            yield [result for future in pending.popleft() for result in future.result()]


def for_all(work: Work[Result], pictures: Sequence[Picture]) -> Iterator[Result]:
    """The results in order. They may all be in memory at once, and `work` may be pickled."""
    # Small files spend their time in Pillow's Python code, which threads cannot share out.
    fewest, most = PROCESS_CHUNKS
    workers = worker_count()
    if workers > 1 and len(pictures) >= 2 * fewest and isinstance(pictures[0].source, Path):
        count = workers * math.ceil(len(pictures) / (workers * most))
        run, chunks = _in_process, _chunks(pictures, max(fewest, math.ceil(len(pictures) / count)))
    else:
        run, chunks = _in_thread, _for_threads(pictures)
    with thread_pool() as pool:
        for results in pool.map(partial(run, work), chunks):
            yield from results


def serve() -> None:
    """Be a worker: pickled work and pictures on standard input, the results on standard output."""
    pickle.dump(_in_thread(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def _chunks(pictures: Sequence[Picture], length: int) -> list[Sequence[Picture]]:
    return [pictures[start : start + length] for start in range(0, len(pictures), length)]


def _for_threads(pictures: Sequence[Picture]) -> list[Sequence[Picture]]:
    """A few chunks a thread, so that one large photo does not leave the others waiting."""
    return _chunks(pictures, min(THREAD_CHUNK, len(pictures) // (4 * worker_count()) + 1))


def _in_thread(work: Work[Result], pictures: Sequence[Picture]) -> list[Result]:
    return [work(picture) for picture in pictures]


def _in_process(work: Work[Result], pictures: Sequence[Picture]) -> list[Result]:
    # Not multiprocessing: spawning runs the caller's script again, and forking is unsafe beside threads.
    worker = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        input=pickle.dumps((work, pictures)),
        capture_output=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"},
    )
    if worker.returncode:
        cause = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
        raise AntehocError(
            f"Reading the images from {pictures[0].name} to {pictures[-1].name} stopped: {cause}. "
            "Free some memory and try again."
        )
    return pickle.loads(worker.stdout)
