"""The paper's method: the reference head answers, and concepts learned beside it explain."""

from typing import ClassVar

import torch
from torch import Tensor

from antehoc.methods.interface import Method
from antehoc.model.network import Network
from antehoc.training.losses import fidelity_loss
from antehoc.training.objective import ForwardPass


class Sarkar(Method):
    name = "sarkar"
    description = "Sarkar et al. (2022): a plain head answers, and concepts learned beside it explain."
    answers_by_concepts = False
    reconstructs = True
    has_fidelity = True
    compared_with_rotation = True
    why_no_bans = "its answer comes from the reference head, which no ban can reach"
    # The annotations must hold their own against the frozen fidelity. Chosen on folds of birds and cells.
    frozen_emphasis: ClassVar = {"attributes": 4.0}

    def own_losses(self, net: Network, forward: ForwardPass) -> dict[str, Tensor]:
        """Both heads get the training images right, so they are also compared on random blends of them."""
        fidelity = fidelity_loss(net.task, forward.output.concept_logits, forward.output.reference_logits)
        if forward.training:
            pooled = forward.pooled.detach()
            blends = net.from_pooled(pooled.lerp(pooled.roll(1, 0), 3 * torch.rand_like(pooled) - 1))
            fidelity = fidelity + fidelity_loss(
                net.task, blends.concept_logits, blends.reference_logits.detach()
            )
        return {"fidelity": fidelity}
