"""Banning a thing: the backbone goes without every patch that shows it, in training and in prediction."""

from collections.abc import Sequence

import torch
from torch import Tensor

from antehoc.concepts.signatures import typical_patch
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.sampling import balanced_rows
from antehoc.features.veil import Veil
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.recipe import RECIPE

SAMPLE = 1_000  # images, or 8 a class if that is more
JUDGED_IMAGES = 10  # a direction's strongest


def _sample(train: Dataset) -> Sequence[Picture]:
    return train.take(balanced_rows(train.labels, max(SAMPLE, 8 * len(train.classes)), 0)).pictures


@torch.no_grad()
def ban(patches: Patches, train: Dataset, signatures: Sequence[str]) -> None:
    """Hide from now on what the signatures describe."""
    net, scale, pictures = patches.net, patches.encoder.standardise, _sample(train)
    veil = net.focus.veil = net.focus.veil or Veil(scale.mean, scale.deviation)
    directions = veil.to_units(torch.stack([typical_patch(signature, net) for signature in signatures]))
    batches = patches.extractor.unveiled(pictures)
    cosines = (veil.to_units(each.patches) @ directions.T * each.visible[..., None] for each in batches)
    best = torch.cat([each.amax((1, 2)) for each in cosines])
    without = best.quantile(0.25, 0)
    present = best.topk(min(5, len(best)), 0).values.mean(0).clamp(min=RECIPE.clear_match)
    thresholds = without + RECIPE.ban_reach * (present - without)
    veil.add(directions, thresholds)

    excess = (best - thresholds).amax(1)
    donors = [pictures[row] for row in excess.argsort(descending=True) if excess[row] > 0]
    hosts = [picture for picture, over in zip(pictures, excess, strict=True) if over <= 0]
    if count := min(len(donors), len(hosts), max(RECIPE.transplants // patches.tiles, 2)):
        trace = _trace(patches, veil, donors[:count], hosts[:count])
        patches.encoder.traces = torch.linalg.qr(torch.cat([patches.encoder.traces, trace]).T.cpu()).Q.T.to(
            trace
        )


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


@torch.no_grad()
def is_banned_thing(patches: Patches, train: Dataset, directions: Tensor) -> Tensor:
    """Which directions are a banned thing again: but for the ban, most of their top peaks would be on it."""
    veil = patches.net.focus.veil
    if veil is None or not len(directions):
        return directions.new_zeros(len(directions), dtype=torch.bool)
    cosines, on_it = [], []
    for features in patches.extractor.unveiled(_sample(train)):
        best, peaks = (patches.encoder.embed(features) @ directions.T).max(1)
        cosines.append(best)
        on_it.append(veil.matches(features).flatten(1).gather(1, peaks))
    clearest = torch.cat(cosines).topk(min(JUDGED_IMAGES, sum(map(len, cosines))), 0).indices
    return torch.cat(on_it).gather(0, clearest).float().mean(0) > 0.5
