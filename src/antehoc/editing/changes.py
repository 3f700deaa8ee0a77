"""What an edit did to each class."""

from dataclasses import dataclass

from antehoc.evaluation.figures import Evaluation
from antehoc.storage.run import Run


@dataclass(frozen=True)
class ClassChange:
    """What an edit did to one class."""

    name: str
    dropped: tuple[str, ...]  # concept ids
    added: tuple[str, ...]
    accuracy_before: float | None  # on the test images
    accuracy_after: float | None


def class_changes(old: Run, before: Evaluation, new: Run, after: Evaluation) -> list[ClassChange]:
    """The classes whose concepts or accuracy an edit has changed."""
    changes = []
    for name, had, has in zip(old.info.classes, _used(old), _used(new), strict=True):
        dropped = tuple(key for key in had if key not in has)
        added = tuple(key for key in has if key not in had)
        change = ClassChange(
            name, dropped, added, before.class_accuracy.get(name), after.class_accuracy.get(name)
        )
        if dropped or added or change.accuracy_before != change.accuracy_after:
            changes.append(change)
    return changes


def _used(run: Run) -> list[list[str]]:
    """The ids of each class's concepts."""
    weights = run.net.classifier.shared_weights()
    assert weights is not None
    return [
        [concept.id for concept, weight in zip(run.info.concepts, row, strict=True) if weight]
        for row in weights.tolist()
    ]
