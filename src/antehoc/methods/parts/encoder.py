"""From patches to concepts: first the given attributes, then the discovered parts."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from antehoc.features.backbone import Features
from antehoc.model.encoders import Encoded, Encoder
from antehoc.model.layers import Squash, Standardise

ATTRIBUTE_WIDTH = 192
COARSEST_WITH_RIM = 6  # rows of patches


class AttributeEncoder(nn.Module):
    """Given attributes, each read from the patches that its own attention picks."""

    def __init__(self, width: int, concept_groups: Sequence[int]) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(width, ATTRIBUTE_WIDTH), nn.GELU())
        self.attention = nn.Linear(ATTRIBUTE_WIDTH, len(concept_groups))
        self.votes = nn.Linear(ATTRIBUTE_WIDTH, len(concept_groups))
        self.squash = Squash(concept_groups)

    def forward(self, units: Tensor) -> Encoded:
        linear, activation = cast(nn.Linear, self.hidden[0]), self.hidden[1]
        # Unit vectors have small entries. Enlarging the weights is the same as enlarging every patch.
        hidden = activation(functional.linear(units, linear.weight * units.shape[-1] ** 0.5, linear.bias))
        attention, votes = self.attention(hidden).float().softmax(1), self.votes(hidden).float()
        with torch.autocast(units.device.type, enabled=False):
            activations = self.squash((attention * votes).sum(1))
        return Encoded(activations, activations[:, None] * attention / attention.amax(1, keepdim=True))


class PartEncoder(Encoder):
    """Concepts that are directions among patches, after any given attributes.

    A patch scores `(cosine - threshold) / span`, and a concept's activation is its best patch's score, cut
    to the range 0 to 1. Patches that match a banned direction are hidden from every concept. The
    other patches lose their `traces`: the orthonormal directions in which banned things move them.
    """

    anchors: Tensor
    spans: Tensor
    banned: Tensor
    ban_thresholds: Tensor
    traces: Tensor

    def __init__(self, width: int, parts: int, concept_groups: Sequence[int]) -> None:
        super().__init__()
        self.given = len(concept_groups)
        self.standardise = Standardise(width)
        self.attributes = AttributeEncoder(width, concept_groups) if concept_groups else None
        self.set_parts(
            functional.normalize(torch.randn(parts, width), dim=1), torch.zeros(parts), torch.ones(parts)
        )
        self.register_buffer("banned", torch.zeros(0, width))
        self.register_buffer("ban_thresholds", torch.zeros(0))
        self.register_buffer("traces", torch.zeros(0, width))
        self.register_load_state_dict_pre_hook(_make_room_for_bans)

    def set_parts(self, anchors: Tensor, thresholds: Tensor, spans: Tensor) -> None:
        """Replace the discovered concepts; each direction starts at its anchor."""
        self.directions = nn.Parameter(anchors.clone())
        self.thresholds = nn.Parameter(thresholds.clone())
        self.register_buffer("anchors", anchors.clone())
        self.register_buffer("spans", spans.clone())

    def forward(self, features: Features, standardise: Standardise, maps: bool) -> Encoded:
        return self.from_units(self.embed(features.patches.float()), maps)

    def by_source(self, columns: Tensor) -> tuple[Tensor, Tensor]:
        """Views of the given concepts' columns and of the parts', of anything that has one a concept."""
        return columns[:, : self.given], columns[:, self.given :]

    def embed(self, patches: Tensor) -> Tensor:
        """Unit vectors, (images, patches, width). Hidden patches are zero, which matches no concept."""
        units = self.to_units(patches)
        if len(self.banned):
            shown = ~self.hidden(units)[..., None]
            if len(self.traces):
                units = functional.normalize(units - units @ self.traces.T @ self.traces, dim=-1)
            units = units * shown
        return units.flatten(1, 2)

    def to_units(self, patches: Tensor) -> Tensor:
        return functional.normalize(self.standardise(patches), dim=-1)

    def matches(self, units: Tensor) -> Tensor:
        """The patches that show a banned thing, (images, rows, columns)."""
        return (units @ self.banned.T > self.ban_thresholds).any(-1)

    def hidden(self, units: Tensor) -> Tensor:
        """The matches and, unless that would be most of the image, the patches that hold their rim."""
        if units.shape[1] < COARSEST_WITH_RIM:
            return self.matches(units)
        return functional.max_pool2d(self.matches(units)[:, None].float(), 3, stride=1, padding=1)[:, 0] > 0

    def from_units(self, units: Tensor, maps: bool, leak: float = 0.0) -> Encoded:
        """`leak` lets that share of a negative score through, so that training can revive a concept."""
        found = [] if self.attributes is None else [self.attributes(units)]
        if len(self.directions):
            found.append(self._parts(units, maps, leak))
        activations = torch.cat([each.activations for each in found], 1)
        heat = [each.maps for each in found if each.maps is not None]
        return Encoded(activations, torch.cat(heat, 2) if maps else None)

    def score(self, cosines: Tensor) -> Tensor:
        return (cosines - self.thresholds.clamp(min=0)) / self.spans

    def unit_directions(self) -> Tensor:
        return functional.normalize(self.directions, dim=1)

    def _parts(self, units: Tensor, maps: bool, leak: float) -> Encoded:
        cosines = units @ self.unit_directions().T
        best = self.score(cosines.amax(1))
        heat = self.score(cosines).relu() / best.clamp(min=1)[:, None] if maps else None
        return Encoded(functional.leaky_relu(best, leak).clamp(max=1), heat)


def _make_room_for_bans(encoder: PartEncoder, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in ("banned", "ban_thresholds", "traces"):
        if prefix + name in state:
            setattr(encoder, name, getattr(encoder, name).new_zeros(state[prefix + name].shape))
