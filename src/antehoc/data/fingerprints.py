"""One look at each image: its hash, a thumbnail, and whether it decodes at all."""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash
from PIL import Image

from antehoc.data.dataset import Picture
from antehoc.data.images import blaming, opened, stream, thread_pool, worker_count
from antehoc.data.pixels import to_rgb, upright
from antehoc.errors import AntehocError, ImageError

THUMBNAIL_SIDE = 8
THREAD_CHUNK = 32
PROCESS_CHUNKS = (3_000, 12_000)  # fewer files do not repay starting Python; more stall the progress bar


class Fingerprint(NamedTuple):
    key: str
    thumbnail: bytes  # upright RGB, THUMBNAIL_SIDE squared
    short_side: int
    encoding: int  # equal for images saved in one size, format and quality


def content_key(picture: Picture) -> str:
    """A hash of the file's bytes, or of the pixels where there is no file."""
    if isinstance(picture.source, np.ndarray):
        return xxhash.xxh3_128_hexdigest(repr(picture.source.shape).encode() + picture.source.tobytes())
    digest = xxhash.xxh3_128()
    with stream(picture) as file, blaming(picture.name):
        while block := file.read(1 << 17):
            digest.update(block)
    return digest.hexdigest()


def miniature(image: Image.Image, side: int) -> Image.Image:
    """An opened image as a small upright square, in which copies of any size line up exactly."""
    # A JPEG decoded small is padded to whole pixels; the box leaves the padding out.
    _, box = image.draft(None, (4 * side, 4 * side)) or (None, None)
    return upright(to_rgb(image).resize((side, side), Image.Resampling.BILINEAR, box), image)


def fingerprint(picture: Picture) -> Fingerprint | ImageError:
    try:
        with opened(picture) as image:
            short_side = min(image.size)
            encoding = repr((sorted(image.size), image.format, getattr(image, "quantization", {}).get(0)))
            thumbnail = miniature(image, THUMBNAIL_SIDE).tobytes()
        key = content_key(picture)
    except ImageError as error:
        return ImageError(str(error))
    return Fingerprint(key, thumbnail, short_side, xxhash.xxh3_64_intdigest(encoding.encode()))


def fingerprints(pictures: Sequence[Picture]) -> Iterator[Fingerprint | ImageError]:
    """The fingerprints in order, on every core."""
    # Small files spend their time in Pillow's Python code, which threads cannot share out.
    fewest, most = PROCESS_CHUNKS
    workers = worker_count()
    if workers > 1 and len(pictures) >= 2 * fewest and isinstance(pictures[0].source, Path):
        chunks = workers * math.ceil(len(pictures) / (workers * most))
        work, length = _in_process, max(fewest, math.ceil(len(pictures) / chunks))
    else:
        work, length = _in_thread, min(THREAD_CHUNK, len(pictures) // workers + 1)
    with thread_pool() as pool:
        for found in pool.map(work, (pictures[i : i + length] for i in range(0, len(pictures), length))):
            yield from found


def _in_thread(pictures: Sequence[Picture]) -> list[Fingerprint | ImageError]:
    return [fingerprint(picture) for picture in pictures]


def _in_process(pictures: Sequence[Picture]) -> list[Fingerprint | ImageError]:
    # Not multiprocessing: spawning runs the caller's script again, and forking is unsafe beside threads.
    worker = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        input=pickle.dumps(pictures),
        capture_output=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"},
    )
    if worker.returncode:
        cause = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
        raise AntehocError(
            f"Checking the images from {pictures[0].name} to {pictures[-1].name} stopped: {cause}. "
            "Free some memory and try again."
        )
    return pickle.loads(worker.stdout)


def serve() -> None:
    """Be a worker: pickled pictures on standard input, their fingerprints on standard output."""
    pickle.dump(_in_thread(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
