"""From backbone features to concepts (Psi in the paper)."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from antehoc.features.backbone import Features
from antehoc.features.geometry import Geometry
from antehoc.model.layers import Squash, Standardise
from antehoc.tasks import Task


class Encoded(NamedTuple):
    activations: Tensor  # (images, concepts)
    maps: Tensor | None  # (images, patches, concepts)


class Encoder(nn.Module):
    """Gives activations from 0 to 1 and, on request, maps whose top is the activation."""

    def forward(self, features: Features, standardise: Standardise, maps: bool) -> Encoded:
        """`standardise` is fitted to the pooled features."""
        raise NotImplementedError

    def suit(self, task: Task, geometry: Geometry) -> None:
        """Learn what the network is asked, and of which images."""

    def to_units(self, patches: Tensor) -> Tensor:
        """Patches as unit vectors, whose cosines tell how alike the encoder finds them."""
        return functional.normalize(patches, dim=-1)

    def embed(self, features: Features) -> Tensor:
        """Unit vectors, (images, patches, width). Hidden patches are zero, which is like nothing."""
        return (self.to_units(features.patches.float()) * features.visible[..., None]).flatten(1, 2)


class PooledEncoder(Encoder):
    """The paper's encoder: one linear layer on the pooled features.

    Its maps are that layer applied to each patch. They add up to the concept's logit where the backbone
    pools by averaging, and are only a guide where it has a class token.
    """

    def __init__(self, width: int, concepts: int, concept_groups: Sequence[int]) -> None:
        super().__init__()
        self.linear = nn.Linear(width, concepts)
        self.squash = Squash(concept_groups) if concept_groups else nn.Sigmoid()

    def forward(self, features: Features, standardise: Standardise, maps: bool) -> Encoded:
        activations = self.squash(self.linear(standardise(features.pooled.float())))
        if not maps:
            return Encoded(activations, None)
        votes = self.linear(standardise(features.patches.float()).flatten(1, 2))
        above = (votes - votes.mean(1, keepdim=True)).relu() + 1e-12
        return Encoded(activations, activations[:, None] * above / above.amax(1, keepdim=True))
