"""Whatever a user passes as images, turned into pictures."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from antehoc.data.dataset import Picture, Scale
from antehoc.data.images.decoding import blaming
from antehoc.data.images.pixels import CHANNELS, checked_array, is_deep, to_rgb, upright
from antehoc.data.images.rasters import is_misread
from antehoc.data.listing import absolute, holds_images, walk
from antehoc.errors import AntehocError


def is_single(images: Any) -> bool:
    """Whether this is one image, and not a folder, a batch or a collection."""
    if isinstance(images, str | os.PathLike):
        return not os.path.isdir(absolute(images))  # noqa: PTH112 (Path.is_dir raises on overlong names)
    if _is_array(images):
        shape = images.shape
        return len(shape) == 2 or (len(shape) == 3 and (shape[0] in CHANNELS or shape[2] in CHANNELS))
    return isinstance(images, Picture | Image.Image | bytes | bytearray) or hasattr(images, "read")


def as_pictures(images: Any, scale: Scale | None = None) -> Iterator[Picture]:
    """Pictures from paths, folders, PIL images, arrays, tensors, bytes, or any iterable of those."""
    return (replace(picture, scale=scale) for picture in _flatten(images, count(), scale))


def _flatten(images: Any, numbers: Iterator[int], scale: Scale | None) -> Iterator[Picture]:
    if is_single(images):
        yield as_picture(images, f"image {next(numbers)}", scale)
    elif isinstance(images, str | os.PathLike):
        if not holds_images(absolute(images)):
            raise AntehocError(f"{images} holds no images. Give a folder of JPEG, PNG or other image files.")
        for name, path in walk(absolute(images)):
            yield Picture(os.path.join(images, name), path)  # noqa: PTH118 (keeps the folder as typed)
    elif isinstance(images, Iterable) and getattr(images, "ndim", None) != 0:
        for item in images:
            yield from _flatten(item, numbers, scale)
    else:
        raise _not_an_image(images, "The input")


def as_picture(image: Any, name: str, scale: Scale | None = None) -> Picture:
    """One picture; `name` is for an image that has none of its own, `scale` that of the run it is for."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | os.PathLike):
        return Picture(os.fspath(image), absolute(image))
    if isinstance(image, bytes | bytearray):
        return Picture(name, bytes(image))
    if isinstance(image, Image.Image):
        path = getattr(image, "filename", "")
        name = str(path or name)
        with blaming(name):
            # Until Pillow has decoded a file, nothing can have been drawn on it.
            if path and getattr(image, "tile", None) and is_misread(image) and image.tell() == 0:
                return Picture(name, absolute(path))
            deep = is_deep(image) and "transparency" not in image.info
            image.load()
            return Picture(name, np.asarray(upright(image if deep else to_rgb(image), image)))
    if _is_array(image):
        return Picture(name, checked_array(as_array(image), name, scale))
    if hasattr(image, "read"):
        return Picture(str(getattr(image, "name", name)), image.read())
    raise _not_an_image(image, name)


def as_array(values: Any) -> NDArray[Any]:
    """A NumPy array from one, or from a tensor on any device, without importing torch."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() else values).numpy()  # NumPy has no bf16
    return np.asarray(values)


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "detach")


def _not_an_image(value: Any, name: str) -> AntehocError:
    return AntehocError(
        f"{name} is of type {type(value).__name__}, not an image. Give a path, PIL image, array or bytes."
    )
