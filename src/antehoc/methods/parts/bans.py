"""Banning a thing: the backbone goes without every patch that shows it, in training and in prediction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import REACHED, Reach
from antehoc.concepts.signatures import typical_patch
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.sampling import balanced_sample, sample_rows
from antehoc.features.patch_index import PatchIndex
from antehoc.features.veil import Veil
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.recipe import RECIPE

SAMPLE = 1_000  # images
JUDGED_IMAGES = 10  # a direction's strongest
SAME_BAN = 0.999  # the cosine between a ban's direction and its signature


class Bans:
    """Some images as bans judge them: before any ban, and in the veil's units."""

    def __init__(self, patches: Patches, dataset: Dataset, seen: PatchIndex | None = None) -> None:
        """`seen` has the images as the concepts see them, which before a first ban is usually the same."""
        self.net, scale = patches.net, patches.encoder.standardise
        self._blank = (self.net.focus.veil or Veil(scale.mean, scale.deviation)).blank()
        if seen is None or self.net.focus.veil is not None or patches.encoder.levelled is not None:
            seen = PatchIndex(dataset.pictures, patches.extractor.unveiled, self._blank.embed)
        self.index = seen
        training = np.flatnonzero(dataset.splits == "train")
        self.judged = torch.from_numpy(training[sample_rows(dataset.labels[training], SAMPLE)])

    @classmethod
    def on_sample(cls, patches: Patches, train: Dataset) -> Self:
        return cls(patches, balanced_sample(train, SAMPLE))

    def veil(self, signatures: Sequence[str]) -> Veil:
        """One that hides what the signatures describe, and nothing else."""
        veil = self._blank.blank()
        directions = veil.to_units(torch.stack([typical_patch(each, self.net) for each in signatures]))
        best = self.index.best(directions).cosines[self.judged]
        without = best.quantile(0.25, 0)
        present = best.topk(min(5, len(best)), 0).values.mean(0).clamp(min=RECIPE.clear_match)
        veil.add(directions, without + RECIPE.ban_reach * (present - without))
        return veil

    def excess(self, veil: Veil) -> Tensor:
        """(images, bans): above 0 where the image shows the thing."""
        return self.index.best(veil.directions).cosines - veil.thresholds

    def matches(self, veil: Veil) -> Tensor:
        """(images, rows, columns): the patches that show a banned thing."""
        shows = (self.excess(veil) > 0).any(1)
        matches = shows.new_zeros(self.index.overviews.patches.shape[:3])
        for rows, units in self.index.batches(shows.nonzero()[:, 0]):
            matches[rows] = veil.matches(units).view(-1, *matches.shape[1:])
        return matches

    def is_banned_thing(self, matches: Tensor, directions: Tensor) -> Tensor:
        """Which directions are a banned thing again: but for the ban, most top peaks would be on it."""
        cosines, peaks = (each[self.judged] for each in self.index.best(directions))
        on_it = matches[self.judged].flatten(1).gather(1, peaks)
        clearest = cosines.topk(min(JUDGED_IMAGES, len(cosines)), 0).indices
        return on_it.gather(0, clearest).float().mean(0) > 0.5

    def impose(self, patches: Patches, veil: Veil) -> None:
        """Make the network of `patches` go without what the veil hides, and be blind to the gap."""
        focus, encoder = patches.net.focus, patches.encoder
        focus.veil = focus.veil or veil.blank()
        focus.veil.add(veil.directions, veil.thresholds)
        excess = self.excess(veil)[self.judged].amax(1)
        pictures = [self.index.pictures[row] for row in self.judged.tolist()]
        donors = [pictures[row] for row in excess.argsort(descending=True) if excess[row] > 0]
        hosts = [picture for picture, over in zip(pictures, excess, strict=True) if over <= 0]
        if count := min(len(donors), len(hosts), max(RECIPE.transplants // patches.tiles, 2)):
            trace = _trace(patches, focus.veil, donors[:count], hosts[:count])
            encoder.traces = torch.linalg.qr(torch.cat([encoder.traces, trace]).T.cpu()).Q.T.to(trace)


@torch.no_grad()
def ban(patches: Patches, train: Dataset, signatures: Sequence[str]) -> None:
    """Hide from now on what the signatures describe."""
    bans = Bans.on_sample(patches, train)
    bans.impose(patches, bans.veil(signatures))


@torch.no_grad()
def lift(patches: Patches, train: Dataset, signatures: Sequence[str]) -> None:
    """End the bans of these signatures. The traces cannot be told apart, so the others' are found again."""
    net, veil = patches.net, patches.net.focus.veil
    if veil is None:
        return
    bans = Bans.on_sample(patches, train)
    lifted = veil.to_units(torch.stack([typical_patch(each, net) for each in signatures]))
    veil.keep((veil.directions @ lifted.T < SAME_BAN).all(1))
    net.focus.veil, patches.encoder.traces = None, patches.encoder.traces[:0]
    if len(veil.directions):
        bans.impose(patches, veil)


@torch.no_grad()
def is_banned_thing(patches: Patches, train: Dataset, directions: Tensor) -> Tensor:
    """See `Bans.is_banned_thing`."""
    if (veil := patches.net.focus.veil) is None:
        return directions.new_zeros(len(directions), dtype=torch.bool)
    bans = Bans.on_sample(patches, train)
    return bans.is_banned_thing(bans.matches(veil), directions)


@torch.no_grad()
def with_reach(patches: Patches, train: Dataset, concepts: Concepts) -> Concepts:
    """The concepts, with how far a ban of each would reach."""
    if not concepts.parts:
        return concepts
    sample = balanced_sample(train, SAMPLE)
    bans, members = Bans(patches, sample), sample.members
    shows = (bans.excess(bans.veil([part.signature for part in concepts.parts])) > 0).cpu().numpy()
    by_class = members.T.astype(np.float32) @ shows / members.sum(0).clip(min=1)[:, None]
    reach = {
        part.id: Reach(round(float(images), 4), tuple(np.flatnonzero(shares >= REACHED).tolist()))
        for part, images, shares in zip(concepts.parts, shows.mean(0), by_class.T, strict=True)
    }
    return Concepts(replace(concept, reach=reach.get(concept.id)) for concept in concepts)


def _trace(patches: Patches, veil: Veil, donors: Sequence[Picture], hosts: Sequence[Picture]) -> Tensor:
    """The (1, width) direction in which the thing's gap moves the other patches.

    The gap is all that is left of the thing, and would tell its class too. It is cut into images without one.
    """
    extractor, encoder = patches.extractor, patches.encoder
    gaps = torch.cat([veil(features) for features in extractor.unveiled(donors)])
    shifts: list[Tensor] = []
    for whole in extractor.unveiled(hosts):
        rows = slice(len(shifts), len(shifts) + len(whole.pooled))
        cut = extractor.without(gaps[rows], whole, hosts[rows])
        moved = encoder.to_units(cut.patches.float()) - encoder.to_units(whole.patches.float())
        shifts += list((moved * cut.visible[..., None]).mean((1, 2)))
    return torch.linalg.svd(torch.stack(shifts).cpu(), full_matrices=False).Vh[:1].to(encoder.traces)
