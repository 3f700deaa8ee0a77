"""CIFAR-10 as its authors distribute it: pickled or binary batches."""

import pickle
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Dataset, Picture
from antehoc.data.notes import Note
from antehoc.data.samples import Sample, assemble
from antehoc.errors import AntehocError
from antehoc.system.files import cache_folder

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
BATCHES = {**{f"data_batch_{number}": "train" for number in range(1, 6)}, "test_batch": "test"}
PLANES = (3, 32, 32)
RECORD_BYTES = 1 + 3 * 32 * 32
ARRAY_BUILDERS = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
    ("_codecs", "encode"),
}


class ArrayUnpickler(pickle.Unpickler):
    """Builds lists, dictionaries and arrays, and refuses to call anything else."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) not in ARRAY_BUILDERS:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return super().find_class(module, name)


def is_cifar(folder: Path) -> bool:
    return bool(_batches(folder))


def read_cifar(folder: Path) -> Dataset:
    batches = _batches(folder)
    samples, notes = [], []
    for path in batches:
        planes, labels = _read_batch(path)
        pixels = np.ascontiguousarray(planes.transpose(0, 2, 3, 1))
        samples += [
            Sample(Picture(f"{path.stem}/{row:05d}", image), CLASSES[label], BATCHES[path.stem])
            for row, (image, label) in enumerate(zip(pixels, labels, strict=True))
        ]
    if absent := sorted(BATCHES.keys() - {path.stem for path in batches}):
        notes.append(Note("warning", folder.name, f"This copy of CIFAR-10 lacks {', '.join(absent)}."))
    return assemble(samples, str(folder), notes)


def download_cifar() -> Path:
    """The folder of batches in the cache, downloaded if it is not there yet."""
    from torchvision.datasets import CIFAR10

    root = cache_folder() / "datasets"
    try:
        with redirect_stdout(sys.stderr):
            CIFAR10(root, download=True)
    except (OSError, RuntimeError) as error:
        raise AntehocError(
            f"CIFAR-10 cannot be downloaded: {error}. Fetch {CIFAR10.url} another way, "
            "unpack it, and give its folder."
        ) from error
    return root / CIFAR10.base_folder


def _batches(folder: Path) -> list[Path]:
    for suffix in (".bin", ""):
        if found := [path for name in BATCHES if (path := folder / (name + suffix)).is_file()]:
            return found
    return []


def _read_batch(path: Path) -> tuple[NDArray[np.uint8], list[int]]:
    try:
        if path.suffix == ".bin":
            records = np.fromfile(path, np.uint8).reshape(-1, RECORD_BYTES)
            planes, labels = records[:, 1:], records[:, 0].tolist()
        else:
            with path.open("rb") as file:
                batch = ArrayUnpickler(file, encoding="latin1").load()
            batch = {key.decode() if isinstance(key, bytes) else key: value for key, value in batch.items()}
            planes, labels = np.asarray(batch["data"], np.uint8), [int(label) for label in batch["labels"]]
        if not labels or min(labels) < 0 or max(labels) >= len(CLASSES):
            raise ValueError("its labels are not 0 to 9")
        return planes.reshape(len(labels), *PLANES), labels
    except Exception as error:  # a damaged pickle raises nearly any type
        raise AntehocError(f"{path} is not a whole CIFAR-10 batch ({error}). Download it again.") from error
