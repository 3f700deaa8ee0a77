"""What the surroundings do to the answers: each subject is put on another class's, and on its own class's."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from antehoc.concepts.audit.finding import Finding, Measured
from antehoc.concepts.audit.retouching import covered, pasted, widened
from antehoc.concepts.audit.trials import Bench, Trial
from antehoc.data.sampling import balanced_rows
from antehoc.features.subject import SubjectFinder

LEAST_EFFECT = 0.08  # the share of the answers, beyond those that change among their own class's surroundings
DEVIATIONS = 2.2  # by which that must exceed chance
FEWEST_SCENES = 3  # of a class, or its subjects would have no other surroundings of their own
FEWEST_OF_A_CLASS = 12  # for the class to be judged by itself


def measure_surroundings(
    bench: Bench, finder: SubjectFinder, usable: NDArray[np.int64], images: int
) -> Measured | None:
    """`usable` are the rows to draw `images` from."""
    rng, of_usable = np.random.default_rng(0), bench.images.labels[usable]
    classes = rng.permutation(np.unique(of_usable))[: images // FEWEST_SCENES]
    usable = usable[np.isin(of_usable, classes)]
    rows = usable[balanced_rows(bench.images.labels[usable], images, 0)].tolist()
    labels = bench.images.labels[rows]
    if len(set(labels)) < 2:
        return None
    originals = bench.load(rows)
    subjects = bench.subjects(finder, rows, originals)
    reach = bench.geometry.tile // 25
    scenes = [
        covered(each.pixels, widened(subject, reach))
        for each, subject in zip(originals, subjects, strict=True)
    ]
    areas = np.array([subject.mean() for subject in subjects])

    def moved(to_own_class: bool) -> Trial:
        changed = []
        for place, (each, subject) in enumerate(zip(originals, subjects, strict=True)):
            is_fitting = (labels == labels[place]) == to_own_class
            choice = np.setdiff1d(np.flatnonzero(is_fitting), place)
            # The smaller its own subject was, the more there is of a scene.
            scene = min(rng.choice(choice, 3), key=areas.__getitem__) if len(choice) else place
            changed.append(pasted(each.pixels, subject, scenes[scene]))
        return bench.run(rows, originals, changed)

    away, home = moved(False), moved(True)
    changed_away, changed_home = away.is_changed, home.is_changed
    groups = [labels == label for label in np.flatnonzero(np.bincount(labels) >= FEWEST_OF_A_CLASS)]
    groups = [
        group for group in (*groups, labels >= 0) if _is_clear(changed_away[group], changed_home[group])
    ]
    if not groups:
        return None
    group = max(groups, key=lambda group: changed_away[group].mean())
    effect, names = float(changed_away[group].mean()), _names(bench, labels[group & changed_away])
    whose = f"images of {names[0]}" if len(set(labels[group])) == 1 else "images"
    reason = (
        f"With another class's surroundings, {effect:.0%} of {group.sum()} {whose} change their answer. "
        f"With other surroundings of their own class, {changed_home[group].mean():.0%} do."
    )
    places = np.arange(len(rows)), away.before.argmax(1)
    exhibits = bench.exhibits(away, "moved", (home.after[places] - away.after[places]) * group, 4)
    finding = Finding(
        "background", (), names, round(effect, 5), reason, round(effect, 3), ("--subject", "auto")
    )
    return Measured(finding, tuple(exhibits))


def _is_clear(away: NDArray[np.bool_], home: NDArray[np.bool_]) -> bool:
    """Moving a subject changes some answers by itself. This is McNemar's test for the rest."""
    excess = int(away.sum()) - int(home.sum())
    return excess >= max(LEAST_EFFECT * len(away), DEVIATIONS * np.sqrt((away != home).sum()))


def _names(bench: Bench, labels: Sequence[int] | NDArray[np.int64]) -> tuple[str, ...]:
    return tuple(bench.images.classes[label] for label, _ in Counter(labels).most_common(5))
