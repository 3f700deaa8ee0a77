"""Running a network on many images, with its outputs as arrays."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antehoc.data.dataset import Picture
from antehoc.features.backbone import Features
from antehoc.features.extractor import FeatureExtractor
from antehoc.model.decision import decide
from antehoc.model.network import ConceptOutput, Network
from antehoc.system.arrays import Arrays, Floats
from antehoc.system.gathering import gather


class Outputs(NamedTuple):
    """A `ConceptOutput` and its `Decision`, as arrays."""

    logits: Floats
    concept_logits: Floats
    reference_logits: Floats
    activations: Floats
    weights: Floats  # (images, classes, concepts); a view that repeats shared weights
    bias: Floats
    maps: Floats  # empty unless asked for
    answers: NDArray[np.int64]
    concept_answers: NDArray[np.int64]
    found: NDArray[np.bool_]
    contributions: Floats
    familiarity: Floats
    outlines: Floats | None = None  # with a subject: see `Outline.heat`
    subjects_found: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, net: Network, output: ConceptOutput, features: Features) -> Self:
        tensors, outline = output._asdict() | decide(net, output, features)._asdict(), features.outline
        if output.maps is None:
            tensors["maps"] = torch.zeros(0)
        if outline is not None:
            tensors |= {"outlines": outline.heat, "subjects_found": outline.found}
        arrays = {name: value.detach().cpu().numpy() for name, value in tensors.items()}
        arrays["weights"] = np.broadcast_to(
            arrays["weights"], (len(output.logits), *output.weights.shape[1:])
        )
        return cls(**arrays)

    def with_rows(self, rows: NDArray[np.bool_], others: Self) -> Self:
        """With the `others` in the place of some images."""
        if rows.all():  # one image's own weights cannot be told from shared ones
            return others
        changed = {}
        for name, values in self._asdict().items():
            is_shared = name == "bias" or (name == "weights" and not values.strides[0])
            if values is not None and values.size and not is_shared:
                changed[name] = values.copy()
                changed[name][rows] = getattr(others, name)
        return self._replace(**changed)


class Predictor:
    """A network's heads, on the features that `extractor` gets from its backbone."""

    def __init__(self, net: Network, extractor: FeatureExtractor) -> None:
        self.extractor, self.workers = extractor.focused(net.focus), extractor.workers
        self.net = net.to(self.workers.device).eval()

    def from_images(self, images: Tensor, *, maps: bool) -> Outputs:
        """The outputs for images on the device, past the cache."""
        return self.look(images, maps=maps)[1]

    def look(self, images: Tensor, *, maps: bool) -> tuple[Features, Outputs]:
        """`from_images`, after the features that they came from."""
        features = self.extractor.from_images(images)
        return features, self.from_features(features, images, maps)

    def outputs(self, pictures: Sequence[Picture], *, maps: bool = False) -> Iterator[Outputs]:
        """The outputs for checked pictures, a batch at a time."""
        return (outputs for _, outputs in self.with_features(pictures, maps=maps))

    def with_features(self, pictures: Sequence[Picture], *, maps: bool) -> Iterator[tuple[Features, Outputs]]:
        """`outputs`, each after the features that it came from."""
        if self.net.second_backbone is None:
            for features in self.extractor.features(pictures):
                yield features, self.from_features(features, None, maps)
        else:
            for images in self.extractor.images(pictures):
                yield self.look(images, maps=maps)

    def gather(self, pictures: Sequence[Picture], keep: Callable[[Outputs, slice], Arrays]) -> Arrays:
        """What `keep` makes of each batch of outputs and its rows, worked out by all processes."""
        columns = gather(self.workers, pictures, self.outputs, keep)
        return {name: column.numpy() for name, column in columns.items()}

    def activations(self, pictures: Sequence[Picture]) -> Floats:
        """(images, concepts)."""
        return self.gather(pictures, lambda outputs, _: {"activations": outputs.activations})["activations"]

    @torch.no_grad()
    def from_features(self, features: Features, images: Tensor | None, maps: bool) -> Outputs:
        with self.workers.autocast():  # for a second backbone; the heads keep to fp32
            output = self.net.from_features(features, images, maps)
        return Outputs.of(self.net, output, features)
