"""A run that edits are made on, with what makes them quick."""

import numpy as np
import torch

from antehoc.concepts.concept import Point
from antehoc.data.dataset import Picture
from antehoc.editing.edit import revision_of
from antehoc.editing.preview import Previews
from antehoc.editing.reviews import edit_of
from antehoc.errors import AntehocError
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.patch_index import PatchIndex
from antehoc.model.predictor import Predictor
from antehoc.review.encoding import Json, heat_picture
from antehoc.storage.review_file import Review
from antehoc.storage.run import Run

REACH_SAMPLES = 12
SIMILAR_IMAGES = 200

Match = tuple[str, float, float, float]  # an image's key, its score, and x and y as fractions


class Base:
    def __init__(self, run: Run, extractor: FeatureExtractor) -> None:
        self.run, self.extractor = run, extractor
        self.previews = Previews.of(run, extractor)
        self.predictor = Predictor(run.net, extractor) if self.previews is None else self.previews.unedited
        self._pictures = run.dataset.pictures
        own = PatchIndex(self._pictures, self.predictor.extractor.features, run.net.encoder.embed)
        self._index = own if self.previews is None else self.previews.previewer.index

    @torch.no_grad()
    def like(self, picture: Picture, point: Point) -> list[Match]:
        """The images with a patch most like the one at this point."""
        features = next(self.predictor.extractor.features([picture]))
        unit = self.run.net.encoder.embed(features)[0, features.nearest(torch.tensor(point[::-1]))]
        cosines, peaks = (each[:, 0] for each in self._index.best(unit[None]))
        rows = cosines.topk(min(SIMILAR_IMAGES, len(cosines))).indices
        places = self._index.overviews.take(rows).places[torch.arange(len(rows)), peaks[rows]]
        return [
            (self._pictures[row].key, cosine, x, y)
            for row, cosine, (y, x) in zip(
                rows.tolist(), cosines[rows].tolist(), places.tolist(), strict=True
            )
        ]

    def reach(self, stage: Review) -> Json:
        """Where in the training images its bans would hide something, or its lessons find something."""
        if self.previews is None:
            raise AntehocError("A ban of this kind of model hides nothing in the images.")
        revision = revision_of(self.run, edit_of(self.run, stage, self.extractor))
        patches, lost = self.previews.previewer.reach(revision)
        dataset = self.run.dataset
        areas = patches.float().mean((1, 2)).cpu().numpy()
        is_training = np.isin(dataset.splits, dataset.learned_splits)
        reached = np.flatnonzero((areas > 0) & is_training)
        sizes, counts = (dataset.take(rows).class_sizes for rows in (np.flatnonzero(is_training), reached))
        by_area = reached[np.argsort(-areas[reached], kind="stable")]
        samples = by_area[
            np.unique(np.linspace(0, len(by_area) - 1, min(REACH_SAMPLES, len(by_area))).astype(int))
        ]
        features = self._index.overviews.take(torch.from_numpy(samples))._replace(shown=patches[samples])
        masks = features.over_image(patches[samples, None].float()).cpu().numpy() if len(samples) else ()
        return {
            "images": len(reached),
            "of": int(is_training.sum()),
            "area": float(areas[reached].mean()) if len(reached) else 0,
            "classes": [
                (name, count / size)
                for name, count, size in zip(dataset.classes, counts, sizes, strict=True)
                if count
            ],
            "lost": lost.ids,
            "samples": [
                (self._pictures[row].key, heat_picture(mask[0]))
                for row, mask in zip(samples, masks, strict=True)
            ],
        }
