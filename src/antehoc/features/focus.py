"""What of an image a model may see: its subject alone, if it has one, and nothing that is banned.

Both work alike. A first look decides which pixels may stay, and a second look gets only those.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from antehoc.features.backbone import Backbone, Features
from antehoc.features.geometry import Geometry
from antehoc.features.subject import DETAIL, SubjectFinder, cut_out
from antehoc.features.veil import Veil

Look = Callable[..., Features]  # a `Backbone`, or a `Runtime` of it


class Focus(nn.Module):
    """Without a finder or a veil it lets everything through, and has no state."""

    def __init__(self) -> None:
        super().__init__()
        self.finder: SubjectFinder | None = None
        self.veil: Veil | None = None
        self.register_load_state_dict_pre_hook(_make_room)

    def geometry(self, backbone: Backbone) -> Geometry:
        """That of the images to give."""
        return backbone.geometry if self.finder is None else replace(backbone.geometry, detail=DETAIL)

    def forward(self, backbone: Backbone, images: Tensor, look: Look | None = None) -> Features:
        look = look or backbone
        features = self.unveiled(backbone, images, look)
        if self.veil is None:
            return features
        hidden = self.veil(features)
        if self.veil.looks_again and torch.compiler.is_compiling():  # a fixed graph cannot pick rows
            return self.without(hidden, features, backbone, images, look)

        def again(rows: Tensor) -> Features:
            return self.without(hidden[rows], features.take(rows), backbone, images[rows], look)

        return self.veiled(features, hidden, again)

    def unveiled(self, backbone: Backbone, images: Tensor, look: Look) -> Features:
        """The features before any ban."""
        if self.finder is None:
            return look(images)
        images = backbone.normalise(images)
        whole = functional.interpolate(images, (backbone.size, backbone.size), mode="bilinear")
        outline = self.finder(whole, look(whole).patches)
        subjects, shown = cut_out(images, outline, backbone.size, backbone.grid)
        return look(subjects, shown)._replace(shown=shown, outline=outline)

    def without(
        self, hidden: Tensor, features: Features, backbone: Backbone, images: Tensor, look: Look
    ) -> Features:
        """The `features` of these images once more, without the `hidden` patches."""
        if features.outline is not None:
            images, _ = cut_out(backbone.normalise(images), features.outline, backbone.size, backbone.grid)
        shown = features.visible & ~hidden
        return look(images, shown)._replace(shown=shown, outline=features.outline)

    def veiled(self, features: Features, hidden: Tensor, again: Callable[[Tensor], Features]) -> Features:
        """The features under the veil. `again` gives those of the rows in which something is hidden."""
        features = features._replace(shown=features.visible & ~hidden)
        if self.veil is None or not self.veil.looks_again:
            return features
        rows = hidden.flatten(1).any(1).nonzero()[:, 0]
        if not len(rows):
            return features
        seen = again(rows)
        return features._replace(
            pooled=features.pooled.index_copy(0, rows, seen.pooled.to(features.pooled)),
            patches=features.patches.index_copy(0, rows, seen.patches.to(features.patches)),
        )


def _make_room(focus: Focus, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if (weights := state.get(f"{prefix}finder.weights")) is not None:
        focus.finder = SubjectFinder(weights.clone())
    if (directions := state.get(f"{prefix}veil.directions")) is not None:
        focus.veil = Veil(directions[0], directions[0], len(directions))
