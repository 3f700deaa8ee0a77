"""From patches to concepts: first the given attributes, then the discovered parts."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from antehoc.features.backbone import Features
from antehoc.features.geometry import Geometry
from antehoc.features.units import as_units, cosines_with, standardised
from antehoc.methods.parts.best_cosines import best_cosines
from antehoc.model.encoders import Encoded, Encoder
from antehoc.model.layers import Squash, Standardise
from antehoc.tasks import Task

ATTRIBUTE_WIDTH = 192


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
    to the range 0 to 1. Patches lose their `traces`: the orthonormal directions in which the gap that a
    banned thing leaves moves them.
    """

    anchors: Tensor
    spans: Tensor
    held: Tensor
    taught: Tensor
    traces: Tensor

    def __init__(self, width: int, parts: int, concept_groups: Sequence[int]) -> None:
        super().__init__()
        self.given = len(concept_groups)
        self.standardise = Standardise(width)
        self.levelled: Geometry | None = None
        self.attributes = AttributeEncoder(width, concept_groups) if concept_groups else None
        self.set_parts(
            functional.normalize(torch.randn(parts, width), dim=1), torch.zeros(parts), torch.ones(parts)
        )
        self.register_buffer("traces", torch.zeros(0, width))
        self.register_load_state_dict_pre_hook(_make_room_for_traces)

    def set_parts(
        self,
        anchors: Tensor,
        thresholds: Tensor,
        spans: Tensor,
        held: Tensor | None = None,
        taught: Tensor | None = None,
    ) -> None:
        """Replace the parts. Each direction starts at its anchor, and a `held` one stays there.

        A `taught` one also keeps its threshold.
        """
        self.directions = nn.Parameter(anchors.clone())
        self.thresholds = nn.Parameter(thresholds.clone())
        self.register_buffer("anchors", anchors.clone())
        self.register_buffer("spans", spans.clone())
        for name, marked in (("held", held), ("taught", taught)):  # these matter only while it is tuned
            none = torch.zeros_like(spans, dtype=torch.bool)
            self.register_buffer(name, none if marked is None else marked, persistent=False)

    def forward(self, features: Features, standardise: Standardise, maps: bool) -> Encoded:
        return self.from_units(self.embed(features), maps)

    def suit(self, task: Task, geometry: Geometry) -> None:
        self.levelled = geometry if task.normal is not None and geometry.tiles > 1 else None

    def by_source(self, columns: Tensor) -> tuple[Tensor, Tensor]:
        """Views of the given concepts' columns and of the parts', of anything that has one a concept."""
        return columns[:, : self.given], columns[:, self.given :]

    def embed(self, features: Features) -> Tensor:
        patches = (
            features.patches if self.levelled is None else _levelled(features.patches.float(), self.levelled)
        )
        vectors = standardised(patches, self.standardise.mean, self.standardise.deviation)
        if len(self.traces):
            rows = vectors.flatten(0, 2)
            rows.addmm_(rows @ self.traces.T, self.traces, alpha=-1)
        return as_units(vectors, features.shown).flatten(1, 2)

    def to_units(self, patches: Tensor) -> Tensor:
        return as_units(standardised(patches, self.standardise.mean, self.standardise.deviation))

    def from_units(self, units: Tensor, maps: bool, leak: float = 0.0) -> Encoded:
        """`leak` lets that share of a negative score through, so that training can revive a concept."""
        found = [] if self.attributes is None else [self.attributes(units)]
        if len(self.directions):
            found.append(self._parts(units, maps, leak))
        activations = torch.cat([each.activations for each in found], 1)
        heat = [each.maps for each in found if each.maps is not None]
        return Encoded(activations, torch.cat(heat, 2) if maps else None)

    def score(self, cosines: Tensor) -> Tensor:
        thresholds = torch.where(self.taught, self.thresholds.detach(), self.thresholds)
        return (cosines - thresholds.clamp(min=0)) / self.spans

    def unit_directions(self) -> Tensor:
        directions = torch.where(self.held[:, None], self.directions.detach(), self.directions)
        return functional.normalize(directions, dim=1)

    def _parts(self, units: Tensor, maps: bool, leak: float) -> Encoded:
        if maps:
            cosines = cosines_with(units, self.unit_directions())
            best = self.score(cosines.amax(1))
            heat = self.score(cosines).relu() / best.clamp(min=1)[:, None]
        else:
            best, heat = self.score(best_cosines(units, self.unit_directions())), None
        return Encoded(functional.leaky_relu(best, leak).clamp(max=1), heat)


def _levelled(patches: Tensor, geometry: Geometry) -> Tensor:
    """With the same mean in every tile of an image.

    One defect shifts all the patches of its tile, and a concept that read that shift would point anywhere.
    """
    by_tile = patches.unflatten(2, (geometry.columns, -1)).unflatten(1, (geometry.rows, -1))
    means = by_tile.mean((2, 4), keepdim=True)
    return (by_tile - (means - means.mean((1, 3), keepdim=True))).reshape(patches.shape)


def _make_room_for_traces(encoder: PartEncoder, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if (traces := state.get(f"{prefix}traces")) is not None:
        encoder.traces = encoder.traces.new_zeros(traces.shape)
