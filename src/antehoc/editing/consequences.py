"""Setting a refitted run beside the run that it came from."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from antehoc.concepts.examples import thumbnail
from antehoc.data.dataset import Dataset, spelled
from antehoc.data.heldout import own_test_split
from antehoc.data.images.decoding import decode
from antehoc.data.metadata import column_groups, usual_columns
from antehoc.errors import ImageError
from antehoc.evaluation import metrics
from antehoc.evaluation.changes import ChangedAnswer, ClassChange, Consequences, FigureChange, RemovedConcept
from antehoc.evaluation.groups import value_figures, worst_group
from antehoc.evaluation.intervals import lead
from antehoc.model.predictor import Predictor
from antehoc.storage.run import Run
from antehoc.system.arrays import Floats

PICTURED_ANSWERS = 60
CROPS = 4


class _Answered(NamedTuple):
    found: NDArray[np.bool_]  # (images, the new run's classes)
    probabilities: Floats


def consequences(old: Run, new: Run, *predictors: Predictor) -> Consequences:
    """`predictors` are those of the two runs."""
    test = own_test_split(new.dataset)
    before, after = (_answers(run, each, test) for run, each in zip((old, new), predictors, strict=True))
    keys = {picture.key for picture in own_test_split(old.dataset).pictures}
    is_shared = np.array([picture.key in keys for picture in test.pictures])
    is_known = ~test.members[:, ~np.isin(test.classes, old.info.classes)].any(1)
    shared = np.flatnonzero(is_shared & is_known if (is_shared & is_known).any() else is_known)
    olds, news = ({each.id: each for each in run.info.concepts} for run in (old, new))
    gone = [each for key, each in olds.items() if key not in news]
    changed = _changed_rows(test, shared, before, after, new)
    return Consequences(
        run=new.info.id,
        images=len(shared),
        figures=tuple(_figures(test.take(shared), before.found[shared], after.found[shared])),
        classes=tuple(sorted(_classes(old, new, test, shared, before, after, changed), key=_gain)),
        removed=tuple(
            RemovedConcept(each.id, each.name, tuple(one.crop for one in each.examples[:CROPS]))
            for each in gone
        ),
        added=tuple(key for key in news if key not in olds),
        unnamed={
            key: each.name for key, each in olds.items() if each.name and key in news and not news[key].name
        },
        answers=tuple(
            _changed_answer(test, row, before, after, new, pictured=rank < PICTURED_ANSWERS)
            for rank, row in enumerate(changed)
        ),
    )


def _answers(run: Run, predictor: Predictor, test: Dataset) -> _Answered:
    answers = predictor.gather(test.pictures, lambda outputs, _: metrics.answers(run.net.task, outputs))
    found = np.zeros((len(test), len(test.classes)), bool)
    found[:, [test.classes.index(name) for name in run.info.classes]] = answers["found"]
    return _Answered(found, answers["probability"])


def _figures(test: Dataset, *founds: NDArray[np.bool_]) -> Iterator[FigureChange]:
    if not len(test):
        return
    (was_right, is_right), groups = (
        (metrics.is_right(each, test.members) for each in founds),
        column_groups(test),
    )
    yield FigureChange(
        "accuracy",
        float(was_right.mean()),
        float(is_right.mean()),
        lead(is_right, was_right, groups).interval,
    )
    before, after = (metrics.balanced_accuracy(each, test) for each in founds)
    interval = lead(is_right, was_right, groups, test.labels).interval if test.tags is None else None
    yield FigureChange("balanced accuracy", before, after, interval)
    for title in usual_columns(test):
        before, after = (worst_group(value_figures(test, title, each)).accuracy for each in founds)
        yield FigureChange(f"worst group by {title}", before, after)


def _changed_rows(
    test: Dataset, rows: NDArray[np.int64], before: _Answered, after: _Answered, new: Run
) -> list[int]:
    """New mistakes come first, led by those that now pass as normal; in each kind the surest lead."""
    was_right, is_right = (metrics.is_right(each.found, test.members) for each in (before, after))
    normal = new.net.task.normal

    def harm(row: int) -> tuple[bool, bool, bool, float]:
        passes = not is_right[row] and normal is not None and after.found[row, normal]
        return was_right[row], not is_right[row], passes, after.probabilities[row]

    return sorted(
        rows[~metrics.is_right(before.found[rows], after.found[rows])].tolist(), key=harm, reverse=True
    )


def _changed_answer(
    test: Dataset, row: int, before: _Answered, after: _Answered, new: Run, *, pictured: bool
) -> ChangedAnswer:
    image, picture = test.pictures[row], ""
    if pictured:
        with suppress(ImageError):  # the cache may know an image that is gone
            picture = thumbnail(*decode(image, 256), new.info.geometry, 1.5)
    was, now = (spelled(compress(test.classes, each.found[row])) for each in (before, after))
    was_sure, now_sure = (round(float(each.probabilities[row]), 4) for each in (before, after))
    return ChangedAnswer(image.name, test.label(row), was, now, was_sure, now_sure, picture, image.key)


def _classes(
    old: Run,
    new: Run,
    test: Dataset,
    shared: NDArray[np.int64],
    before: _Answered,
    after: _Answered,
    changed: Sequence[int],
) -> Iterator[ClassChange]:
    """A new class is judged on all its test images."""
    used, members = _used(old), test.members
    for label, (name, has) in enumerate(_used(new).items()):
        had = used.get(name, [])
        rows = shared[members[shared, label]] if name in used else test.rows_of(label)
        was, now = before.found[:, label], after.found[:, label]
        own = [row for row in changed if members[row, label] and was[row] != now[row]]
        change = ClassChange(
            name,
            dropped=tuple(key for key in had if key not in has),
            added=tuple(key for key in has if key not in had),
            accuracy_before=float(was[rows].mean()) if len(rows) and name in used else None,
            accuracy_after=float(now[rows].mean()) if len(rows) else None,
            now_wrong=tuple(test.pictures[row].name for row in own if was[row]),
            now_right=tuple(test.pictures[row].name for row in own if now[row]),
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
