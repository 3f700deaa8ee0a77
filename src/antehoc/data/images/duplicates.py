"""Finding the same photo twice, as the same bytes or as a re-encoded or resized copy.

Thumbnails propose pairs in linear time; a closer look at both images decides. A wrong match costs the user
a test image, so the closer look is strict. Differences are in grey levels, from 0 to 255.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Picture
from antehoc.data.groups import Pair
from antehoc.data.images.decoding import opened
from antehoc.data.images.fingerprints import Fingerprint, miniature
from antehoc.data.images.parallel import thread_pool
from antehoc.errors import ImageError

ORDERINGS = 10  # each finds most copies, so together they miss almost none
BITS = 32
NEIGHBOURS = 3
THUMBNAIL_TOLERANCE = 4.0  # root mean square
CANDIDATES = 3  # an image

SIDES = (16, 64)  # of the closer look
TILES = 8  # a side
LARGEST_DIFFERENCE = 20  # at any one smooth place, so that a small object that differs is enough
LARGEST_TINT = 10  # of any tile, in any channel
DETAIL_RATIO = 3  # shared detail against differing detail
LEAST_DETAIL = 1.0
# How unevenly the tiles' brightness may differ. Chosen on flowers, blood cells and solar cells: copies down
# to JPEG quality 50 stay under it, and neighbouring cells of a solar module begin at 0.54.
LARGEST_DRIFT = 0.52
DRIFT_PER_NOISE = 0.38
LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def duplicate_pairs(pictures: Sequence[Picture], prints: Sequence[Fingerprint]) -> list[Pair]:
    """Pairs of rows that show the same photo; enough of them to connect all its copies."""
    first: dict[str, int] = {}
    same_pixels: dict[tuple[bytes, int], int] = {}
    pairs, candidates = [], []
    for row, found in enumerate(prints):
        if (original := first.setdefault(found.key, row)) != row:
            pairs.append((original, row))
        elif (original := same_pixels.setdefault((found.thumbnail, found.encoding), row)) != row:
            candidates.append((original, row))
    rows = list(first.values())
    thumbnails = np.frombuffer(b"".join(prints[row].thumbnail for row in rows), np.uint8)
    candidates += [(rows[a], rows[b]) for a, b in _close_pairs(thumbnails.reshape(len(rows), -1))]
    candidates = sorted(set(candidates))

    def confirm(pair: Pair) -> bool:
        a, b = pair
        return _same_photo((pictures[a], pictures[b]), (prints[a], prints[b]))

    with thread_pool() as pool:
        verdicts = list(pool.map(confirm, candidates))
    return pairs + [pair for pair, same in zip(candidates, verdicts, strict=True) if same]


def _neighbours(thumbnails: NDArray[np.uint8]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Sort by the signs of random projections, and pair each thumbnail with the next few, if near."""
    # Without their mean, images that are all alike (cells, scans) would share every sign.
    centred = thumbnails - thumbnails.mean(axis=0).astype(np.float32)
    length = centred.shape[1]
    random = np.random.default_rng(0)
    found = []
    for _ in range(ORDERINGS):
        projected = centred @ random.standard_normal((length, BITS), dtype=np.float32)
        hashes = np.packbits(projected > 0, axis=1).view(">u4")[:, 0]
        order = np.argsort(hashes, kind="stable")
        projected = projected[order]
        for step in range(1, NEIGHBOURS + 1):
            gaps = projected[step:] - projected[:-step]
            mean_squares = np.einsum("ij,ij->i", gaps, gaps) / (BITS * length)
            near = np.flatnonzero(mean_squares < (1.5 * THUMBNAIL_TOLERANCE) ** 2)
            low, high = np.sort([order[near], order[near + step]], axis=0)
            found.append(low * len(order) + high)
    return np.divmod(np.unique(np.concatenate(found)), len(thumbnails))


def _close_pairs(thumbnails: NDArray[np.uint8]) -> list[Pair]:
    """The neighbours that deserve a closer look: for each image, the few nearest."""
    low, high = _neighbours(thumbnails)
    pixels = thumbnails.reshape(len(thumbnails), -1, 3)
    distance, limit = np.empty(len(low)), np.empty(len(low))
    for start in range(0, len(low), 1 << 16):
        part = slice(start, start + (1 << 16))
        a, b = pixels[low[part]].astype(np.float32), pixels[high[part]].astype(np.float32)
        distance[part] = np.sqrt(np.square(a - b).mean(axis=(1, 2)))
        # Faint images must agree more closely, which spares plain drawings a great many closer looks.
        limit[part] = np.minimum(THUMBNAIL_TOLERANCE, 1 + 0.1 * np.sqrt(a.var(axis=1).mean(axis=1)))
    close = np.flatnonzero(distance <= limit)
    proposed = [0] * len(thumbnails)
    pairs = []
    close = close[np.argsort(distance[close], kind="stable")]
    for first, second in zip(low[close].tolist(), high[close].tolist(), strict=True):
        if proposed[second] < CANDIDATES:
            proposed[second] += 1
            pairs.append((first, second))
    return pairs


def _same_photo(pictures: tuple[Picture, Picture], prints: tuple[Fingerprint, Fingerprint]) -> bool:
    # Half the smaller image's size, where compression artefacts have averaged out.
    short_side = min(found.short_side for found in prints)
    side = int(np.clip(short_side // 2 // TILES * TILES, *SIDES))
    try:
        a, b = (_tiles(picture, side) for picture in pictures)
    except ImageError:
        return False
    difference = a - b
    if not difference.any():
        return True
    # JPEG smears colour over several pixels, which in a small image is a whole tile.
    slack = max(1, SIDES[1] / short_side)
    if np.abs(difference.mean(axis=1)).max() > LARGEST_TINT * slack:
        return False
    grey_difference = difference @ LUMA
    shared = ((a + b) @ LUMA / 2).std(axis=1)  # the detail in each tile
    differing = grey_difference.std(axis=1)
    if (np.abs(grey_difference).max(axis=1) > LARGEST_DIFFERENCE + shared / DETAIL_RATIO).any():
        return False
    # Compression and resizing add fine noise, but keep the brightness of each region.
    drift = grey_difference.mean(axis=1).std()
    encoded_alike = prints[0].encoding == prints[1].encoding
    if drift > max(LARGEST_DRIFT * slack**2, 0 if encoded_alike else DRIFT_PER_NOISE * differing.mean()):
        return False
    agreeing = shared > np.maximum(DETAIL_RATIO * differing, LEAST_DETAIL)  # (tiles,)
    if encoded_alike:
        # No re-encoding explains the difference, so a shared outline on a plain ground is not enough.
        return bool(agreeing.mean() > 0.75)
    return bool(agreeing.any() and np.linalg.norm(shared) > DETAIL_RATIO * np.linalg.norm(differing))


def _tiles(picture: Picture, side: int) -> NDArray[np.float32]:
    with opened(picture) as image:
        pixels = np.asarray(miniature(image, side), dtype=np.float32)
    width = side // TILES
    return pixels.reshape(TILES, width, TILES, width, 3).swapaxes(1, 2).reshape(TILES**2, width**2, 3)
