"""Small layers that several heads share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

LARGEST_LOGIT = 30.0  # exp() of this still leaves room in fp32


class Standardise(nn.Module):
    """Gives each channel mean 0 and deviation 1. Changes nothing until it is fitted."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def fit(self, vectors: Tensor) -> None:
        """`vectors` is (samples, width)."""
        deviation, mean = torch.std_mean(vectors.float(), 0, correction=0)
        self.mean.copy_(mean)
        # A channel that is nearly dead on the training images must not explode on others.
        self.deviation.copy_(deviation.clamp(min=0.1 * deviation.mean().item() + 1e-6))

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) / self.deviation


class Squash(nn.Module):
    """Logits to activations: a softmax within each categorical attribute, a sigmoid for the rest."""

    siblings: Tensor

    def __init__(self, concept_groups: Sequence[int]) -> None:
        super().__init__()
        group = torch.tensor(concept_groups)
        self.register_buffer("siblings", (group[:, None] == group).float(), persistent=False)

    def forward(self, logits: Tensor) -> Tensor:
        """The first concepts belong to `concept_groups`; any after them stand alone."""
        given, free = logits.split([len(self.siblings), logits.shape[1] - len(self.siblings)], 1)
        odds = given.clamp(-LARGEST_LOGIT, LARGEST_LOGIT).exp()
        alone = (self.siblings.sum(0) == 1).float()
        return torch.cat([odds / (odds @ self.siblings + alone), free.sigmoid()], 1)
