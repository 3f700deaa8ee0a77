"""Results as text for a person. Users' text is never read as markup, nor obeyed by the terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from antehoc.concepts.audit.finding import Finding
from antehoc.explanation.prediction import Prediction
from antehoc.system.terminal import printable

if TYPE_CHECKING:
    from antehoc.concepts.bank import Concepts
    from antehoc.demo.story import Act
    from antehoc.evaluation.by_class import ClassFigures
    from antehoc.evaluation.changes import Consequences
    from antehoc.evaluation.figures import Evaluation
    from antehoc.evaluation.groups import ColumnFigures
    from antehoc.explanation.explanation import Explanation

MOST_TERMS = 8
MOST_CLASSES = 20
MOST_FINDINGS = 3
MOST_MISTAKES = 5
WIDEST_COLUMN = 40
NOT_SHARES = (
    "images",
    "concepts",
    "concepts_per_answer",
    "explanation_error",
    "omega",
    "attribute_f1",
    "auc",
    "mean_average_precision",
    "reference_mean_average_precision",
)


def print_json(content: Any) -> None:
    print(json.dumps(content), flush=True)


def print_lines(*lines: object) -> None:
    for line in lines:
        print(printable(str(line)))


def print_rows(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Columns padded to their widest cell. A very long cell pushes only its own row out of line."""
    table = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max((width for width in map(cell_len, column) if width <= WIDEST_COLUMN), default=0)
        for column in zip(*table, strict=True)
    ]
    for row in table:
        cells = [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        print(indent + "  ".join(cells).rstrip())


def print_prediction(prediction: Prediction) -> None:
    if prediction.error is not None:
        print(printable(prediction.image), f"error: {printable(prediction.error)}", sep="\t")
        return
    cells = [prediction.image, " + ".join(prediction.labels or [prediction.label or "no label"])]
    cells += [] if prediction.probability is None else [f"{prediction.probability:.1%}"]
    cells += ["unfamiliar"] if prediction.unfamiliar else []
    cells += ["no subject found"] if prediction.subject_found is False else []
    cells += [f"{key}={value:.2f}" for key, value in (prediction.activations or {}).items() if value]
    cells += [f"{name}={value:.1%}" for name, value in (prediction.probabilities or {}).items()]
    print(*map(printable, cells), sep="\t")


def print_explanation(why: "Explanation") -> None:
    rival = "" if why.against is None else f", against {why.against}"
    print_lines(f"{why.image}: {why.label} ({why.probability:.1%}){rival}")
    largest = {
        term.id for term in sorted(why.concepts, key=lambda term: -abs(term.contribution))[:MOST_TERMS]
    }
    rows = [
        (
            f"{term.contribution:+z7.2f}",
            term.name,
            f"{term.activation:z.2f} x {term.weight:z.2f}",
            f"at {term.peak[0]:.0f}, {term.peak[1]:.0f}" if term.heat.any() else "absent",
        )
        for term in why.concepts
        if term.id in largest
    ]
    if others := [term.contribution for term in why.concepts if term.id not in largest]:
        rows.append((f"{sum(others):+z7.2f}", f"{len(others)} others", "", ""))
    print_rows([*rows, (f"{why.bias:+z7.2f}", "bias", "", ""), (f"{why.logit:+z7.2f}", "total", "", "")])
    print(f"  {printable(why.remark)}\n" if why.remark else "")


def print_headline(evaluation: "Evaluation") -> None:
    leading = evaluation.headline
    rows = _figure_rows(evaluation, ["images", leading, f"reference_{leading}"]) + _lead_rows(
        evaluation, [leading]
    )
    if leading != "accuracy":
        rows += [*_weakest_rows(evaluation), *_figure_rows(evaluation, ["accuracy"])]
    print_rows(rows + _figure_rows(evaluation, ["auc", "concepts", "concepts_per_answer"]))
    print_operating_points(evaluation)
    print_findings(evaluation.findings)


def print_evaluation(evaluation: "Evaluation") -> None:
    rows = _figure_rows(evaluation, evaluation.figures()) + _lead_rows(evaluation, [evaluation.headline])
    curves = {
        "largest deleted first": evaluation.deletion_curve,
        "deleted at random": evaluation.random_deletion_curve,
        "attributes corrected": (evaluation.correction_curve or [])[:12],
    }
    rows += [(name, " ".join(f"{point:.1%}" for point in curve)) for name, curve in curves.items() if curve]
    print_rows([*rows, *_weakest_rows(evaluation)])
    _print_classes(evaluation.by_class)
    if scores := sorted(evaluation.f1_by_attribute.items(), key=lambda pair: pair[1]):
        print()
        print_rows([("attribute", "F1"), *((name, f"{score:.3f}") for name, score in scores)])
    print_operating_points(evaluation)
    print_findings(evaluation.findings)


def print_operating_points(evaluation: "Evaluation") -> None:
    tested = {each.name: each for each in evaluation.by_class}
    for point in evaluation.operating_points:
        print_lines(
            "",
            f"{point.label} is set for a recall of {point.wanted:.1%}, on {point.images:,} images of it:",
        )
        rows = [
            ("", "recall", "false alarms"),
            ("held out, without that", _share(point.recall_before), _share(point.false_alarms_before)),
            ("held out, as set", _share(point.recall), _share(point.false_alarms)),
            ("tested", *_class_shares(tested[point.label], "recall", "false_alarms")),
        ]
        print_rows(rows, "  ")


def _print_classes(classes: Sequence["ClassFigures"]) -> None:
    weakest = sorted(classes, key=lambda each: 2 if each.recall is None else each.recall)[:MOST_CLASSES]
    rows = [
        (each.name, f"{each.images:,}", *_class_shares(each, "recall", "precision", "false_alarms"))
        for each in weakest
    ]
    print()
    print_rows([("class", "images", "recall", "precision", "false alarms"), *rows])
    if len(classes) > MOST_CLASSES:
        print(f"--json has the other {len(classes) - MOST_CLASSES:,}.")


def _class_shares(figures: "ClassFigures", *names: str) -> list[str]:
    return [_share(getattr(figures, name), figures.intervals.get(name)) for name in names]


def _share(share: float | None, interval: tuple[float, float] | None = None) -> str:
    within = f" ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})" if interval else ""
    return "-" if share is None else f"{share:.1%}{within}"


def _points(difference: float, interval: tuple[float, float]) -> str:
    verdict = ": no clear difference" if interval[0] <= 0 <= interval[1] else ""
    return (
        f"{100 * difference:+z.1f} points ({100 * interval[0]:+z.1f} to {100 * interval[1]:+z.1f}){verdict}"
    )


def _lead_rows(evaluation: "Evaluation", names: Iterable[str]) -> list[tuple[str, str]]:
    leads = [evaluation.leads[name] for name in names if name in evaluation.leads]
    return [("lead over the reference", _points(each.difference, each.interval)) for each in leads]


def _weakest_rows(evaluation: "Evaluation") -> list[tuple[str, str]]:
    name = evaluation.weakest_class
    return [("weakest class", f"{evaluation.class_accuracy[name]:.1%} ({name})")] if name else []


def _figure_rows(evaluation: "Evaluation", names: Iterable[str]) -> list[tuple[str, str]]:
    """Brackets hold the 95% interval."""
    figures, rows = evaluation.figures(), []
    for name in filter(figures.__contains__, names):
        interval = evaluation.intervals.get(name)
        text = f"{round(figures[name], 3):,}" + (
            f" ({interval[0]:.3f} to {interval[1]:.3f})" if interval else ""
        )
        rows.append((name.replace("_", " "), text if name in NOT_SHARES else _share(figures[name], interval)))
    return rows


def print_findings(findings: Sequence[Finding]) -> None:
    if findings:
        print("\nWorth a look:")
    for finding in findings[:MOST_FINDINGS]:
        what = "The surroundings" if finding.is_of_surroundings else ", ".join(finding.concepts)
        print_lines(f"  {what} ({finding.kind.replace('_', ' ')}): {finding.reason}")
        if finding.cure:
            print_lines(f"    To end that: antehoc edit RUN {' '.join(finding.cure)} --out NEW_RUN")
    if len(findings) > MOST_FINDINGS:
        print(f"  The report has {len(findings) - MOST_FINDINGS} more.")


def print_column(title: str, figures: "ColumnFigures", concepts: "Concepts") -> None:
    rows = [(title, "images", "accuracy", "balanced", "weakest class")]
    for each in figures.values:
        name = min(each.class_accuracy, key=each.class_accuracy.__getitem__, default="")
        weakest = name and f"{each.class_accuracy[name]:.1%} ({name}, {each.class_images[name]:,} images)"
        rows.append(
            (
                each.value,
                f"{each.images:,}",
                _share(each.accuracy, each.interval),
                f"{each.balanced_accuracy:.1%}",
                weakest,
            )
        )
    print()
    print_rows(rows)
    worst = figures.worst_group
    print_lines(
        f"Worst group: {_share(worst.accuracy, worst.interval)}, {worst.label} with {title} {worst.value}", ""
    )
    dependent = [
        (concepts.find(each.concept).title, f"{each.dependence:.0%}", each.strongest_in)
        for each in figures.concepts[:MOST_TERMS]
    ]
    print_rows([("concept", f"dependence on {title}", "strongest in"), *dependent])
    if len(figures.concepts) > MOST_TERMS:
        print(f"--json has the other {len(figures.concepts) - MOST_TERMS:,}.")


def print_consequences(found: "Consequences", concepts: "Concepts") -> None:
    names = {each.id: each.name for each in (*found.removed, *concepts) if each.name}

    def listed(ids: Iterable[str]) -> str:
        return ", ".join(f"{key} ({names[key]})" if key in names else key for key in ids)

    rows = [
        (
            each.name,
            listed(each.dropped),
            listed(each.added),
            _share(each.accuracy_before),
            _share(each.accuracy_after),
        )
        for each in found.classes
    ]
    print_rows([("class", "dropped", "added", "accuracy before", "after"), *rows] if rows else [])
    picked = {key for each in found.classes for key in each.added}
    print_lines(*(f"No class has picked {listed([key])}." for key in found.added if key not in picked))
    print_lines(
        *(
            f"{key} has become something else, and is no longer called {name!r}."
            for key, name in found.unnamed.items()
        )
    )
    print(f"\nOn the same {found.images:,} test images:")
    print_rows(
        [
            ("", "before", "after", ""),
            *(
                (
                    each.name,
                    _share(each.before),
                    _share(each.after),
                    _points(each.after - each.before, each.interval) if each.interval else "",
                )
                for each in found.figures
            ),
        ],
        "  ",
    )
    counts = f"{found.now_wrong:,} are now wrong, and {found.now_right:,} now right"
    print(f"\n{len(found.answers):,} answers changed: {counts}.")
    worst = [each for each in found.answers if each.before == each.truth][:MOST_MISTAKES]
    print_rows(
        (
            (each.image, f"is {each.truth}", f"now {each.after} ({each.probability_after:.0%})")
            for each in worst
        ),
        "  ",
    )


def print_demo(acts: Sequence["Act"]) -> None:
    for number, act in enumerate(acts, 1):
        before, after = act.folders
        print(f"\n{number}. {act.shortcut} The model explains an image:\n")
        print_explanation(act.explanations[0])
        print(f"The audit: {act.finding.reason}\n" if act.finding else "The audit has not found that.\n")
        print(f"After edit {act.cure}, the model looks at the creature alone:\n")
        print_explanation(act.explanations[1])
        rows = [(name, *(f"{share:.0%}" for share in pair)) for name, pair in act.accuracies.items()]
        print_rows([("accuracy on", "before", "after"), *rows], "   ")
        print(f"\nOpen {before / 'report.html'} to see it being found,")
        print(f"and {after / 'report.html'} for what the cure changed. Each has a why.png beside it.")
