"""From a run of a released format to today's."""

from dataclasses import replace

from antehoc.concepts.signatures import in_space
from antehoc.errors import AntehocError
from antehoc.storage.folder import INFO, WEIGHTS
from antehoc.storage.run_info import ID_LENGTH, RUN_FORMAT, RunInfo


def from_format_1(info: RunInfo) -> RunInfo:
    """Format 1 has no seal, and its signatures do not name their feature space."""
    if list(info.classes) != sorted(info.classes):
        raise AntehocError(f"{INFO} is damaged: its classes are out of order. Copy the run again.")
    space = info.settings.backbone
    if info.settings.tune != "frozen":
        space += "@" + info.checksums.get(WEIGHTS, "")[:ID_LENGTH]
    concepts = tuple(replace(each, signature=in_space(each.signature, space)) for each in info.concepts)
    # The edits that a review brought to the training were made on the named backbone.
    edits = tuple(
        each if "/" in each.id else replace(each, signature=in_space(each.signature, space))
        for each in info.edits
    )
    return replace(info, format=RUN_FORMAT, feature_space=space, concepts=concepts, edits=edits)
