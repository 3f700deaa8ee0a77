"""Places in pictures, and phrases, as points in one space, by SigLIP 2 (Tschannen et al., 2025)."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from antehoc.errors import AntehocError, import_extra
from antehoc.features.cache import Cache
from antehoc.system.arrays import Floats
from antehoc.system.progress import track
from antehoc.system.workers import Workers

MODEL = "google/siglip2-base-patch16-224"
TOKENS = 64  # it reads a phrase from the last place, so it needs the padding that it was trained with
BATCH = 8


class Siglip:
    """The model on the workers' device. Embeddings are unit vectors."""

    def __init__(self, workers: Workers) -> None:
        transformers = import_extra("transformers", "name")
        self.device, self.dtype = workers.device, workers.dtype
        try:
            with _quiet(transformers.logging):
                self.processor = transformers.AutoProcessor.from_pretrained(MODEL)
                model = transformers.AutoModel.from_pretrained(MODEL, dtype=self.dtype, use_safetensors=True)
        except Exception as error:  # the hub's clients raise many unrelated types
            raise AntehocError(
                f"Naming needs {MODEL} (1.5 GB), which did not load: {' '.join(str(error).split())[:200]} "
                "Check the connection to huggingface.co, or name concepts yourself with edit --rename."
            ) from error
        self.model = model.to(self.device).eval()

    @torch.no_grad()
    def patches(self, picture: Image.Image) -> Tensor:
        """(rows, columns, width): what the pooling head makes of each patch by itself."""
        vision = self.model.vision_model
        pixels = self.processor(images=picture, return_tensors="pt").pixel_values
        tokens = vision(pixels.to(self.device, self.dtype)).last_hidden_state[0]
        vectors = functional.normalize(vision.head(tokens[:, None]).float().cpu(), dim=1)
        return vectors.unflatten(0, (math.isqrt(len(vectors)), -1))

    def phrases(self, phrases: Sequence[str]) -> Floats:
        """Kept in the cache, because every run is named from the same vocabulary."""
        cache, key = Cache(), repr((MODEL, self.dtype, list(phrases)))
        if (stored := cache.get(key)) is not None:
            return np.frombuffer(stored, np.float32).reshape(len(phrases), -1)
        starts = range(0, len(phrases), BATCH)
        batches = [
            self._read(phrases[at : at + BATCH]) for at in track(starts, "Reading the words", len(starts))
        ]
        vectors = functional.normalize(torch.cat(batches), dim=1).numpy()
        cache.put(key, vectors.tobytes())
        return vectors

    @torch.no_grad()
    def _read(self, phrases: Sequence[str]) -> Tensor:
        tokens = self.processor.tokenizer(
            [phrase.lower() for phrase in phrases],
            padding="max_length",
            max_length=TOKENS,
            truncation=True,
            return_tensors="pt",
        )
        return self.model.get_text_features(tokens.input_ids.to(self.device)).pooler_output.float().cpu()


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """transformers remarks on the model's configuration, which a user can do nothing about."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
