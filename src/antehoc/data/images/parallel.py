"""Doing the same to many pictures on every core. An ImageError is a result, and spoils no others."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from antehoc.data.dataset import Picture
from antehoc.errors import AntehocError, ImageError

MOST_WORKERS = 16
THREAD_CHUNK = 32
FOR_PROCESSES = 6_000  # fewer files do not repay starting Python
PROCESS_CHUNK = 500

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


def in_batches(
    work: Work[Result], pictures: Iterable[Picture], batch_size: int
) -> Iterator[list[tuple[Picture, Result | ImageError]]]:
    """The pictures and their results in order, from threads that stay one batch ahead of the caller."""
    remaining = iter(pictures)
    with thread_pool() as pool:

        def start_batch() -> tuple[list[Picture], Iterator[list[Result | ImageError]]]:
            batch = list(islice(remaining, batch_size))
            return batch, pool.map(partial(_attempt, work), _for_threads(batch))

        batch, results = start_batch()
        while batch:
            ahead = start_batch()
            yield list(zip(batch, chain.from_iterable(results), strict=True))
            batch, results = ahead


def for_all(work: Work[Result], pictures: Sequence[Picture]) -> Iterator[Result | ImageError]:
    """The results in order. They may all be in memory at once, and `work` may be pickled."""
    # Small files spend their time in Pillow's Python code, which threads cannot share out.
    if len(pictures) >= FOR_PROCESSES and isinstance(pictures[0].source, Path):
        yield from _in_processes(work, pictures)
        return
    with thread_pool() as pool:
        for results in pool.map(partial(_attempt, work), _for_threads(pictures)):
            yield from results


def _chunks(pictures: Sequence[Picture], length: int) -> list[Sequence[Picture]]:
    return [pictures[start : start + length] for start in range(0, len(pictures), length)]


def _for_threads(pictures: Sequence[Picture]) -> list[Sequence[Picture]]:
    """A few chunks a thread, so that one large photo does not leave the others waiting."""
    return _chunks(pictures, min(THREAD_CHUNK, len(pictures) // (4 * worker_count()) + 1))


def _attempt(work: Work[Result], pictures: Sequence[Picture]) -> list[Result | ImageError]:
    results: list[Result | ImageError] = []
    for picture in pictures:
        try:
            results.append(work(picture))
        except ImageError as error:
            results.append(type(error)(str(error)))  # a fresh one, whose traceback holds no pixels
    return results


def _in_processes(work: Work[Result], pictures: Sequence[Picture]) -> Iterator[Result | ImageError]:
    # Not multiprocessing: spawning runs the caller's script again, and forking is unsafe beside threads.
    from joblib import Parallel, delayed

    pool = Parallel(worker_count(), backend="loky", return_as="generator", max_nbytes=None)
    try:
        for results in pool(delayed(_attempt)(work, some) for some in _chunks(pictures, PROCESS_CHUNK)):
            yield from results
    except BrokenExecutor as error:
        raise AntehocError(
            "A process that read images was killed. Free some memory and try again."
        ) from error
