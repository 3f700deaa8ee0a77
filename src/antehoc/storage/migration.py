"""From a run of a released format to today's."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from antehoc.concepts.signatures import in_space
from antehoc.errors import AntehocError
from antehoc.storage.folder import INFO, WEIGHTS
from antehoc.storage.run_info import RUN_FORMAT, RunInfo


def upgraded_info(info: RunInfo, fields: dict[str, Any]) -> RunInfo:
    """Format 1 has no seal, calls the concept groups families, and names no feature space."""
    if list(info.classes) != sorted(info.classes):
        raise AntehocError(f"{INFO} is damaged: its classes are out of order. Copy the run again.")
    space = info.settings.backbone
    if info.settings.tune != "frozen":
        space += "@" + info.checksums.get(WEIGHTS, "")[:12]
    concepts = tuple(replace(each, signature=in_space(each.signature, space)) for each in info.concepts)
    # The edits that a review brought to the training were made on the named backbone.
    edits = tuple(
        each if "/" in each.id else replace(each, signature=in_space(each.signature, space))
        for each in info.edits
    )
    groups = tuple(fields.get("families", ()))
    return replace(
        info,
        format=RUN_FORMAT,
        settings=replace(info.settings, several_labels=False),
        feature_space=space,
        concept_groups=groups,
        concepts=concepts,
        edits=edits,
        bans_look_again=False,
    )


def upgraded_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Format 1 keeps its bans in the encoder, and calls their traces echoes."""
    if "encoder.echoes" not in weights:
        return weights
    weights = dict(weights)
    weights["encoder.traces"] = weights.pop("encoder.echoes")
    veil = {"directions": weights.pop("encoder.banned"), "thresholds": weights.pop("encoder.ban_thresholds")}
    veil |= {name: weights[f"encoder.standardise.{name}"].clone() for name in ("mean", "deviation")}
    return weights | {f"focus.veil.{name}": value for name, value in veil.items() if len(veil["directions"])}
