"""One image's features as an entry of the cache: a header, then fp16 values."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from antehoc.features.backbone import Features
from antehoc.features.geometry import Outline

LARGEST_HALF = 65_504
HEADER = struct.Struct("<5I")  # rows, columns and width of the patches; rows and columns of any outline


def pack(features: Features) -> Iterator[bytes]:
    """An entry for each image."""
    fields, cells = [features.pooled, features.patches], (0, 0)
    if (outline := features.outline) is not None:
        fields += [features.visible, *outline]
        cells = (outline.heat.shape[1], outline.heat.shape[2])
    rows = torch.cat([each.reshape(len(each), -1).half() for each in fields], 1)
    for values in rows.clamp(-LARGEST_HALF, LARGEST_HALF).cpu().numpy():
        yield HEADER.pack(*features.patches.shape[1:], *cells) + values.tobytes()


def unpack(entries: Sequence[bytes], device: torch.device) -> Features:
    rows, columns, width, *cells = HEADER.unpack_from(entries[0])
    stacked = np.stack([np.frombuffer(entry, np.float16, offset=HEADER.size) for entry in entries])
    values, count = torch.from_numpy(stacked).to(device), rows * columns
    pooled, patches, rest = values.tensor_split([width, (1 + count) * width], 1)
    features = Features(pooled, patches.unflatten(1, (rows, columns, width)))
    if not any(cells):
        return features
    shown, heat, window, found = rest.float().split([count, cells[0] * cells[1], 3, 1], 1)
    outline = Outline(heat.unflatten(1, cells), window, found[:, 0] > 0)
    return features._replace(shown=shown.unflatten(1, (rows, columns)) > 0, outline=outline)
