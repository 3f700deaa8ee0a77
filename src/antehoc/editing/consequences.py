"""Setting a refitted run beside the run that it came from."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from antehoc.concepts.examples import thumbnail
from antehoc.data.dataset import Dataset
from antehoc.data.heldout import own_test_split
from antehoc.data.images.decoding import decode
from antehoc.data.metadata import usual_columns
from antehoc.errors import ImageError
from antehoc.evaluation.changes import ChangedAnswer, ClassChange, Consequences, FigureChange, RemovedConcept
from antehoc.evaluation.groups import value_figures, worst_group
from antehoc.evaluation.metrics import balanced_accuracy
from antehoc.model.predictor import Outputs, Predictor
from antehoc.storage.run import Run
from antehoc.system.arrays import Arrays, Floats

PICTURED_ANSWERS = 60
CROPS = 4


class Answers(NamedTuple):
    labels: NDArray[np.int64]  # among the new run's classes
    probabilities: Floats


def consequences(old: Run, new: Run, *predictors: Predictor) -> Consequences:
    """`predictors` are those of the two runs."""
    test = own_test_split(new.dataset)
    before, after = (_answers(run, each, test) for run, each in zip((old, new), predictors, strict=True))
    keys = {picture.key for picture in own_test_split(old.dataset).pictures}
    is_shared = np.array([picture.key in keys for picture in test.pictures])
    is_known = np.isin(np.array(test.classes)[test.labels], old.info.classes)
    shared = np.flatnonzero(is_shared & is_known if (is_shared & is_known).any() else is_known)
    changed = _changed_answers(test, shared, before, after, new)
    olds, news = ({each.id: each for each in run.info.concepts} for run in (old, new))
    gone = [each for key, each in olds.items() if key not in news]
    return Consequences(
        run=new.info.id,
        images=len(shared),
        figures=tuple(_figures(test.take(shared), before.labels[shared], after.labels[shared])),
        classes=tuple(sorted(_classes(old, new, test, shared, before, after, changed), key=_gain)),
        removed=tuple(
            RemovedConcept(each.id, each.name, tuple(one.crop for one in each.examples[:CROPS]))
            for each in gone
        ),
        added=tuple(key for key in news if key not in olds),
        unnamed={
            key: each.name for key, each in olds.items() if each.name and key in news and not news[key].name
        },
        answers=changed,
    )


def _answers(run: Run, predictor: Predictor, test: Dataset) -> Answers:
    def keep(outputs: Outputs, _: slice) -> Arrays:
        probabilities = run.net.task.probabilities(outputs.logits)
        return {
            "answer": outputs.answers,
            "sureness": probabilities[np.arange(len(probabilities)), outputs.answers],
        }

    found = predictor.gather(test.pictures, keep)
    places = np.array([test.classes.index(name) for name in run.info.classes])
    return Answers(places[found["answer"]], found["sureness"])


def _figures(test: Dataset, *answers: NDArray[np.int64]) -> Iterator[FigureChange]:
    if not len(test):
        return
    rights = [each == test.labels for each in answers]
    yield FigureChange("accuracy", *(float(right.mean()) for right in rights))
    yield FigureChange("balanced accuracy", *(balanced_accuracy(each, test.labels) for each in answers))
    for title in usual_columns(test):
        worst = (worst_group(value_figures(test, title, right)).accuracy for right in rights)
        yield FigureChange(f"worst group by {title}", *worst)


def _changed_answers(
    test: Dataset, rows: NDArray[np.int64], before: Answers, after: Answers, new: Run
) -> tuple[ChangedAnswer, ...]:
    """New mistakes come first, led by those that now pass as normal; in each kind the surest lead."""

    def harm(row: int) -> tuple[bool, bool, bool, float]:
        was_right, is_right = before.labels[row] == test.labels[row], after.labels[row] == test.labels[row]
        passes = not is_right and after.labels[row] == new.net.task.normal
        return was_right, not is_right, passes, after.probabilities[row]

    changed: list[ChangedAnswer] = []
    for row in sorted(rows[before.labels[rows] != after.labels[rows]], key=harm, reverse=True):
        picture = ""
        if len(changed) < PICTURED_ANSWERS:
            with suppress(ImageError):  # the cache may know an image that is gone
                picture = thumbnail(*decode(test.pictures[row], 256), new.info.geometry, 1.5)
        truth, was, now = (test.classes[labels[row]] for labels in (test.labels, before.labels, after.labels))
        was_sure, now_sure = (round(float(each.probabilities[row]), 4) for each in (before, after))
        name, key = test.pictures[row].name, test.pictures[row].key
        changed.append(ChangedAnswer(name, truth, was, now, was_sure, now_sure, picture, key))
    return tuple(changed)


def _classes(
    old: Run,
    new: Run,
    test: Dataset,
    shared: NDArray[np.int64],
    before: Answers,
    after: Answers,
    changed: Sequence[ChangedAnswer],
) -> Iterator[ClassChange]:
    """A new class is judged on all its test images."""
    used = _used(old)
    for label, (name, has) in enumerate(_used(new).items()):
        had = used.get(name, [])
        rows = shared[test.labels[shared] == label] if name in used else np.flatnonzero(test.labels == label)
        change = ClassChange(
            name,
            dropped=tuple(key for key in had if key not in has),
            added=tuple(key for key in has if key not in had),
            accuracy_before=float(np.mean(before.labels[rows] == label))
            if len(rows) and name in used
            else None,
            accuracy_after=float(np.mean(after.labels[rows] == label)) if len(rows) else None,
            now_wrong=tuple(each.image for each in changed if each.before == each.truth == name),
            now_right=tuple(each.image for each in changed if each.after == each.truth == name),
        )
        if change.dropped or change.added or change.now_wrong or change.now_right:
            yield change


def _gain(change: ClassChange) -> float:
    if change.accuracy_before is None or change.accuracy_after is None:
        return 0.0
    return change.accuracy_after - change.accuracy_before


def _used(run: Run) -> dict[str, list[str]]:
    """The ids of each class's concepts."""
    weights = run.net.classifier.shared_weights()
    assert weights is not None
    ids = np.array([concept.id for concept in run.info.concepts])
    return {
        name: ids[row != 0].tolist()
        for name, row in zip(run.info.classes, weights.detach().cpu().numpy(), strict=True)
    }
