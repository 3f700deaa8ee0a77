"""Showing a model images before and after their pixels were changed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from antehoc.concepts.audit.finding import Change, Exhibit, Verdict
from antehoc.concepts.audit.retouching import covered, stretched, widened
from antehoc.concepts.examples import thumbnail
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.batches import Pixels
from antehoc.data.images.decoding import Loaded, load
from antehoc.data.images.fingerprints import as_checked
from antehoc.data.images.parallel import thread_pool
from antehoc.features.extractor import upload
from antehoc.features.subject import SubjectFinder
from antehoc.model.predictor import Predictor
from antehoc.system.arrays import Floats

FINE_ROWS = 10  # of patches
EXHIBIT_SIZE = 1.5  # times a concept's small pictures


class Trial(NamedTuple):
    """The same images twice. The probabilities and the answers are (images, classes)."""

    originals: Sequence[Loaded]
    changed: Sequence[Pixels]
    before: Floats
    after: Floats
    answers_before: NDArray[np.bool_]
    answers_after: NDArray[np.bool_]

    @property
    def is_changed(self) -> NDArray[np.bool_]:
        return np.asarray((self.answers_before != self.answers_after).any(1))


class Bench:
    """A model and a sample of its training images, which are addressed by row."""

    def __init__(self, predictor: Predictor, images: Dataset) -> None:
        self.predictor, self.images, self.geometry = predictor, images, predictor.extractor.geometry

    @property
    def is_coarse(self) -> bool:
        """Whether a patch is too large to hold a mark by itself, or to tell a subject's ear from the sky."""
        return self.predictor.extractor.backbone.shape[0] < FINE_ROWS

    def pictures(self, rows: Sequence[int]) -> list[Picture]:
        return [self.images.pictures[row] for row in rows]

    def load(self, rows: Sequence[int]) -> list[Loaded]:
        with thread_pool() as pool:
            return list(pool.map(lambda picture: load(picture, self.geometry.size), self.pictures(rows)))

    def subjects(
        self, finder: SubjectFinder, rows: Sequence[int], originals: Sequence[Loaded]
    ) -> list[Floats]:
        """The pixels of each image's subject; if patches are coarse, with one patch's width around it."""
        extractor = self.predictor.extractor
        subjects: list[Floats] = []
        for features in extractor.unveiled(self.pictures(rows)):
            pixels = [each.pixels for each in originals[len(subjects) :][: len(features.pooled)]]
            images = extractor.backbone.normalise(upload(pixels, extractor.workers.device))
            subjects += list(
                finder(images, features.patches).inside(images.shape[2:])[:, 0].float().cpu().numpy()
            )
        reach = self.geometry.tile // extractor.backbone.shape[0] if self.is_coarse else 0
        return [widened(subject, reach) for subject in subjects]

    def region(self, heat: Tensor, image: Loaded, level: float) -> Floats:
        """The pixels where a map reaches the level, and a little around them."""
        return widened(stretched(heat, image.pixels) >= level, self.geometry.tile // 40)

    def cover(self, rows: Sequence[int], originals: Sequence[Loaded], regions: Sequence[Floats]) -> Trial:
        without = [covered(each.pixels, region) for each, region in zip(originals, regions, strict=True)]
        return self.run(rows, originals, without)

    def run(self, rows: Sequence[int], originals: Sequence[Loaded], changed: Sequence[Pixels]) -> Trial:
        before, after = (self._logits(each) for each in (self.pictures(rows), list(map(as_checked, changed))))
        task = self.predictor.net.task
        probabilities = task.probabilities(before), task.probabilities(after)
        return Trial(
            originals,
            changed,
            *probabilities,
            *(task.found(torch.tensor(each)).numpy() for each in (before, after)),
        )

    def exhibits(
        self, trial: Trial, change: Change, shifts: Floats, most: int, label: int = 0
    ) -> list[Exhibit]:
        """The images with the largest `shifts`, changed answers first. `label` is the one on trial."""
        several = self.predictor.net.task.several

        def verdict(pixels: Pixels, place: int, probabilities: Floats, answers: NDArray[np.bool_]) -> Verdict:
            size, answer = (
                trial.originals[place].original_size,
                label if several else int(answers[place].argmax()),
            )
            picture = thumbnail(Image.fromarray(pixels), size, self.geometry, EXHIBIT_SIZE)
            name, probability = self.images.classes[answer], float(probabilities[place, answer])
            if not answers[place, answer]:
                name, probability = f"no {name}", 1 - probability
            return Verdict(picture, name, round(probability, 4))

        is_changed = (trial.answers_before != trial.answers_after)[:, label] if several else trial.is_changed
        urgency = np.where(shifts > 0, shifts + is_changed, 0)
        return [
            Exhibit(
                change,
                verdict(trial.originals[place].pixels, place, trial.before, trial.answers_before),
                verdict(trial.changed[place], place, trial.after, trial.answers_after),
            )
            for place in np.argsort(-urgency, kind="stable")[:most].tolist()
            if urgency[place] > 0
        ]

    def _logits(self, pictures: Sequence[Picture]) -> NDArray[Any]:
        return np.concatenate([outputs.logits for outputs in self.predictor.outputs(pictures)])
