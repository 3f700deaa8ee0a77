"""Pictures and phrases as points in one space, by SigLIP (Zhai et al., 2023)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from antehoc.errors import AntehocError, import_extra
from antehoc.features.cache import Cache
from antehoc.system.arrays import Floats
from antehoc.system.progress import track
from antehoc.system.workers import Workers

MODEL = "google/siglip-base-patch16-224"
TOKENS = 64  # it reads a phrase from the last place, so it needs the padding that it was trained with
BATCH = 16


class Siglip:
    """The model on the workers' device. Embeddings are unit vectors, one a row."""

    def __init__(self, workers: Workers) -> None:
        transformers = import_extra("transformers", "name")
        import_extra("sentencepiece", "name")
        self.device, self.dtype = workers.device, workers.dtype
        try:
            with _quiet(transformers.logging):
                self.processor = transformers.AutoProcessor.from_pretrained(MODEL)
                model = transformers.AutoModel.from_pretrained(MODEL, dtype=self.dtype, use_safetensors=True)
        except Exception as error:  # the hub's clients raise many unrelated types
            raise AntehocError(
                f"Naming needs {MODEL} (0.8 GB), which did not load: {' '.join(str(error).split())[:200]} "
                "Check the connection to huggingface.co, or name concepts yourself with edit --rename."
            ) from error
        self.model = model.to(self.device).eval()

    def pictures(self, pictures: Sequence[Image.Image]) -> Floats:
        return self._embed(pictures, self._look, "Looking at the concepts")

    def phrases(self, phrases: Sequence[str]) -> Floats:
        """Kept in the cache, because every run is named from the same vocabulary."""
        cache, key = Cache(), repr((MODEL, self.dtype, list(phrases)))
        if (stored := cache.get(key)) is not None:
            return np.frombuffer(stored, np.float32).reshape(len(phrases), -1)
        vectors = self._embed(phrases, self._read, "Reading the words")
        cache.put(key, vectors.tobytes())
        return vectors

    def _look(self, pictures: list[Image.Image]) -> Any:
        pixels = self.processor(images=pictures, return_tensors="pt").pixel_values
        return self.model.get_image_features(pixels.to(self.device, self.dtype))

    def _read(self, phrases: list[str]) -> Any:
        tokens = self.processor.tokenizer(
            phrases, padding="max_length", max_length=TOKENS, truncation=True, return_tensors="pt"
        )
        return self.model.get_text_features(tokens.input_ids.to(self.device))

    @torch.no_grad()
    def _embed(self, items: Sequence[Any], encode: Callable[[list[Any]], Any], description: str) -> Floats:
        starts = range(0, len(items), BATCH)
        batches = [
            encode(list(items[start : start + BATCH])).pooler_output.float().cpu()
            for start in track(starts, description, len(starts))
        ]
        return functional.normalize(torch.cat(batches), dim=1).numpy()


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """transformers remarks on the model's configuration, which a user can do nothing about."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
