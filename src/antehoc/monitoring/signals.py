"""What is noted of each image, old or new, to compare the two."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from antehoc.concepts.statistics import SHOWN
from antehoc.data.images.batches import Pixels
from antehoc.features.backbone import Features
from antehoc.features.units import cosines_with
from antehoc.model.network import Network
from antehoc.model.predictor import Outputs
from antehoc.storage.run_info import RunInfo
from antehoc.system.arrays import Arrays, Floats

ODD_PATCHES = 3  # of an image
SAME_ODDITY = 0.6  # the cosine from which a further odd patch tells nothing new

# What `photometry` measures, with the words for too little and too much of it.
LOOKS = (
    ("blurrier", "grainier"),
    ("darker", "brighter"),
    ("flatter", "harsher"),
    ("paler", "more colourful"),
)


@torch.no_grad()
def feature_signals(net: Network, features: Features, usual: Tensor) -> Arrays:
    """Each image as a whole, and its patches that are least like any `usual` one, with their places."""
    units = net.encoder.embed(features)
    likeness = torch.stack([cosines_with(each, usual).amax(1) for each in units])
    likeness = likeness.where(features.visible.flatten(1), 2)
    rows, odd, places = torch.arange(len(units)), [], []
    for _ in range(ODD_PATCHES):
        least = likeness.argmin(1)
        odd.append(units[rows, least])
        places.append(features.places[rows, least].flip(1))
        likeness = likeness + ((units @ odd[-1][..., None])[..., 0] > SAME_ODDITY)
    found = {
        "whole": functional.normalize(features.pooled.float(), dim=1)[:, None],
        "odd": torch.stack(odd, 1),
        "odd_places": torch.stack(places, 1),
    }
    return {name: values.half().cpu().numpy() for name, values in found.items()}


def photometry(pixels: Pixels) -> Floats:
    """Sharpness, brightness, contrast and saturation. A backbone is trained to overlook these."""
    image = Image.fromarray(pixels)
    grey = np.asarray(image.convert("L"), np.float32)
    curvature = np.abs(np.diff(grey, 2, 0)).mean() + np.abs(np.diff(grey, 2, 1)).mean()
    slope = np.abs(np.diff(grey[::2], 1, 0)).mean() + np.abs(np.diff(grey[:, ::2], 1, 1)).mean()
    saturation = np.asarray(image.reduce(4).convert("HSV"))[..., 1].mean()
    return np.array([curvature / (slope + 1e-3), grey.mean(), grey.std(), saturation], np.float32)


def answer_signals(outputs: Outputs, info: RunInfo) -> Arrays:
    """Each is true or false, so that they can be counted."""
    return {
        "answers": outputs.found,
        "concepts": outputs.activations >= SHOWN,
        "unfamiliar": (outputs.familiarity < info.familiar_from)[:, None],
    }
