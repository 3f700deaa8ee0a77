"""The decoder that keeps concepts tied to what is in the image (h in the paper). Training only."""

from torch import Tensor, nn
from torch.nn import functional

THUMBNAIL = 32


class Decoder(nn.Sequential):
    """Deconvolutions from the concepts to a thumbnail, which is all that so few numbers can describe."""

    def __init__(self, concepts: int) -> None:
        super().__init__(
            nn.Linear(concepts, 64 * 4 * 4),
            nn.LayerNorm(64 * 4 * 4),
            nn.ReLU(),
            nn.Unflatten(1, (64, 4, 4)),
            nn.ConvTranspose2d(64, 32, 4, stride=2, padding=1),
            nn.GroupNorm(1, 32),
            nn.ReLU(),
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.ConvTranspose2d(16, 3, 2, stride=2),
        )


def thumbnails(images: Tensor) -> Tensor:
    """The decoder's target: normalised images as (images, 3, THUMBNAIL, THUMBNAIL)."""
    if images.shape[-2:] == (THUMBNAIL, THUMBNAIL):
        return images
    return functional.interpolate(images, THUMBNAIL, mode="bilinear", antialias=True)
