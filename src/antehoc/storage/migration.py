"""From the card of a released format to today's."""

from dataclasses import replace

from antehoc.errors import AntehocError
from antehoc.storage.folder import CARD, WEIGHTS
from antehoc.storage.review_file import in_space
from antehoc.storage.run_info import ID_LENGTH, RUN_FORMAT, Card


def from_format_1(card: Card) -> Card:
    """Format 1 has no seal, and its signatures do not name their feature space."""
    if list(card.classes) != sorted(card.classes):
        raise AntehocError(f"{CARD} is damaged: its classes are out of order. Copy the run again.")
    space = card.settings.backbone
    if card.settings.tune != "frozen":
        space += "@" + card.checksums.get(WEIGHTS, "")[:ID_LENGTH]
    concepts = tuple(replace(each, signature=in_space(each.signature, space)) for each in card.concepts)
    # The edits that a review brought to the training were made on the named backbone.
    edits = tuple(
        each if "/" in each.id else replace(each, signature=in_space(each.signature, space))
        for each in card.edits
    )
    return replace(card, format=RUN_FORMAT, feature_space=space, concepts=concepts, edits=edits)
