"""A predictor for a model that is being edited, which runs no backbone and hardly any head."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from antehoc.data.dataset import Picture
from antehoc.features.backbone import Features
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.patch_index import PatchIndex
from antehoc.features.veil import Veil
from antehoc.model.network import Network
from antehoc.model.predictor import Outputs, Predictor

ROWS_AT_ONCE = 512


class PreviewPredictor(Predictor):
    """It knows the `activations` of an index's images. What `veil` bans is hidden after the backbone only."""

    def __init__(
        self,
        net: Network,
        extractor: FeatureExtractor,
        index: PatchIndex,
        activations: Tensor,
        veil: Veil | None,
    ) -> None:
        super().__init__(net, extractor)
        self._index, self._activations, self._veil = index, activations, veil
        self._rows = {picture.key: row for row, picture in enumerate(index.pictures)}

    def outputs(self, pictures: Sequence[Picture], *, maps: bool = False) -> Iterator[Outputs]:
        if maps:
            return super().outputs(pictures, maps=True)
        rows = [self._rows[picture.key] for picture in pictures]
        starts = range(0, len(rows), ROWS_AT_ONCE)
        return (self._recalled(torch.tensor(rows[start : start + ROWS_AT_ONCE])) for start in starts)

    @torch.no_grad()
    def _recalled(self, rows: Tensor) -> Outputs:
        features = self._index.overviews.take(rows)
        output = self.net.from_activations(self._activations[rows], features.pooled)
        return Outputs.of(self.net, output, features)

    def from_features(self, features: Features, images: Tensor | None, maps: bool) -> Outputs:
        if self._veil is not None:
            features = features._replace(shown=features.visible & ~self._veil(features))
        return super().from_features(features, images, maps)
