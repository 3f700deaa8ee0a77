"""What an unfinished training was asked to do, so that only the same request resumes it."""

from dataclasses import dataclass, field, replace

from antehoc.concepts.corrections import Correction
from antehoc.config import Settings, differences
from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError
from antehoc.features.subject_fitting import SubjectHint
from antehoc.system.tensors import checksum


@dataclass(frozen=True)
class Plan:
    settings: Settings  # as asked for, before any automatic choice
    data: str  # a hash of the images, labels, splits and annotations
    corrections: tuple[Correction, ...]
    subject: str = ""  # "auto", or a hash of the boxes
    recall: dict[str, float] = field(default_factory=dict)

    def check_same(self, earlier: "Plan", where: object) -> None:
        several = bool(earlier.settings.several_labels)  # format 1 leaves it open
        changed = differences(replace(earlier.settings, several_labels=several), self.settings)
        if earlier.data != self.data:
            changed.append("the data")
        if earlier.corrections != self.corrections:
            changed.append("the review")
        if earlier.subject != self.subject:
            changed.append("--subject")
        if earlier.recall != self.recall:
            changed.append("--recall")
        if changed:
            raise AntehocError(
                f"{where} cannot be resumed, because this has changed: {', '.join(changed)}. "
                "Ask for the same again, or start anew with --overwrite."
            )


def data_hash(dataset: Dataset) -> str:
    parts = [repr((dataset.classes, [picture.key for picture in dataset.pictures])).encode()]
    parts += [dataset.labels.tobytes(), dataset.splits.tobytes()]
    if dataset.attributes is not None:
        parts += [repr(dataset.attributes.ids).encode(), dataset.attributes.values.tobytes()]
    parts += [each.tobytes() for each in (dataset.emphasis, dataset.tags) if each is not None]
    return checksum(b"".join(parts))


def subject_hash(hint: SubjectHint | None) -> str:
    if hint is None or isinstance(hint, str):
        return hint or ""
    return checksum(repr([(each.picture.key, each.boxes) for each in hint]).encode())
