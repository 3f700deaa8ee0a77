"""The reference head of a frozen backbone: a linear probe."""

from antehoc.features.linear import fit_linear, linear_logits
from antehoc.model.network import Network
from antehoc.training.batches import Batch

PENALTIES = (3e-1, 3e-2, 3e-3, 3e-4)


def fit_reference(net: Network, train: Batch, val: Batch | None, penalty: float = PENALTIES[2]) -> float:
    """Make the reference head a linear probe on pooled features; return the penalty that `val` chose."""
    assert train.pooled is not None
    net.standardise.fit(train.pooled)
    inputs, classes = net.standardise(train.pooled), net.reference.out_features
    fits = {}
    weights = None
    for trial in PENALTIES if val is not None and len(val.labels) else (penalty,):
        weights = fits[trial] = fit_linear(
            net.task, inputs, train.labels, classes, trial, start=weights, emphasis=train.emphasis
        )
    if val is not None:
        held_out, rarity = net.standardise(val.pooled), net.task.rarity(train.labels, classes)
        losses = {
            trial: net.task.calibrate(
                linear_logits(fits[trial], held_out), val.labels, rarity, val.emphasis
            ).loss
            for trial in fits
        }
        penalty = min(losses, key=losses.__getitem__)
    weights = fits[penalty]
    net.reference.load_state_dict({"weight": weights[:, :-1], "bias": weights[:, -1]})
    return penalty
