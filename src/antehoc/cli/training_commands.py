"""The commands that make or change models: demo, train, edit, update, name and compare."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import antehoc
from antehoc.cli import printing
from antehoc.cli.options import (
    AttributeTable,
    Config,
    Data,
    Json,
    NewRun,
    Overwrite,
    Recall,
    ReviewFile,
    Run,
    SubjectOption,
    read_recall,
    split_pair,
    with_options,
)
from antehoc.config import DEFAULT_BACKBONE, METHODS, Hardware, Settings
from antehoc.errors import AntehocError
from antehoc.storage.folder import RunFolder
from antehoc.system.progress import log

if TYPE_CHECKING:
    from antehoc.classifier import Classifier


def demo(
    out: Annotated[Path, typer.Option(metavar="RUN", help="Where the demo goes.")] = Path("runs/demo"),
    backbone: Annotated[str, typer.Option(help="A timm model name.")] = DEFAULT_BACKBONE,
    overwrite: Overwrite = False,
) -> None:
    """See it work on drawn creatures: a stamp and a telltale background are found and cured."""
    from antehoc.demo.story import run_demo

    printing.print_demo(run_demo(out, backbone, overwrite=overwrite))


@with_options(Settings, Hardware)
def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder to save the model in.")],
    attributes: AttributeTable = None,
    subject: SubjectOption = None,
    recall: Recall = None,
    review: ReviewFile = None,
    config: Config = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the unfinished training in --out.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train a model, and write its report."""
    options |= {"attributes": attributes, "subject": subject, "review": review, "config": config}
    options["recall"] = {name: share for name, share in read_recall(recall).items() if share is not None}
    try:
        model = antehoc.train(data, out, resume=resume, overwrite=overwrite, **options)
    except KeyboardInterrupt:
        if RunFolder(out).plan.exists():
            log.warning("Stopped. Run the same command with --resume to go on.")
        raise
    if model.predictor.workers.rank != 0:
        return
    if as_json:
        printing.print_json(model.test_figures.to_dict())
    else:
        printing.print_headline(model.test_figures)
        printing.print_lines("", f"Open {out / 'report.html'} to review the model.")


def edit(
    run: Run,
    out: NewRun,
    ban: Annotated[
        list[str] | None, typer.Option(metavar="CONCEPT|BOXES", help="Never look at this again.")
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="CONCEPT=NAME", help="Give a concept a name.")
    ] = None,
    forbid: Annotated[
        list[str] | None, typer.Option(metavar="CONCEPT=CLASS", help="Keep one class from using it.")
    ] = None,
    teach: Annotated[
        list[str] | None, typer.Option(metavar="NAME=BOXES", help="Make a concept from five to ten boxes.")
    ] = None,
    subject: SubjectOption = None,
    balance_by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Fit so that it stops predicting the class; '' for none."),
    ] = None,
    recall: Recall = None,
    undo: Annotated[
        list[str] | None,
        typer.Option(metavar="CONCEPT|subject", help="Take back the run's edits of it."),
    ] = None,
    review: ReviewFile = None,
    data: Annotated[
        str | None, typer.Option(metavar="DATA", help="The training data, if it has moved.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Ban, forbid, rename or teach concepts, or set the subject, and save the result as a new run."""
    model = antehoc.load(run)
    keys = {key for concept in model.concepts for key in (concept.id, concept.title)}
    forbidden: dict[str, list[str]] = {}
    for concept, name in (split_pair(text, "--forbid", keys) for text in forbid or ()):
        forbidden.setdefault(concept, []).append(name)
    names = dict(split_pair(text, "--rename", keys) for text in rename or ())
    edited = model.edit(
        ban or (),
        names,
        forbidden,
        review,
        subject=subject,
        teach=_lessons(teach or ()),
        balance_by=balance_by,
        recall=read_recall(recall),
        undo=undo or (),
        out=out,
        data=data,
        overwrite=overwrite,
    )
    _print_result(edited, as_json)


def update(
    run: Run,
    data: Data,
    out: NewRun,
    attributes: AttributeTable = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Take new images and classes into a reviewed model, and save the result as a new run."""
    model = antehoc.load(run)
    _print_result(model.update(data, attributes=attributes, out=out, overwrite=overwrite), as_json)


def _lessons(texts: Sequence[str]) -> dict[str, str]:
    """`NAME=BOXES`, where either side may hold an equals sign of its own."""
    lessons: dict[str, str] = {}
    for text in texts:
        cuts = [(text[:place], text[place + 1 :]) for place, letter in enumerate(text) if letter == "="]
        if not cuts:
            raise AntehocError(f"--teach {text}: write it as NAME=BOXES.")
        name, boxes = next((cut for cut in cuts if os.path.isfile(os.path.expanduser(cut[1]))), cuts[0])  # noqa: PTH111, PTH113
        if name in lessons:
            raise AntehocError(f"{name!r} is taught twice. Put its boxes into one table.")
        lessons[name] = boxes
    return lessons


def _print_result(new: "Classifier", as_json: bool) -> None:
    if as_json:
        for change in new.changes:
            printing.print_json(asdict(change))
        return
    consequences = new.consequences
    if consequences is None or consequences.run != new.run.info.id:
        print("Only names or labels have changed, and no answer has.")
    else:
        printing.print_consequences(consequences, new.concepts)
        printing.print_operating_points(new.test_figures)
        printing.print_findings(new.run.info.findings)
    printing.print_lines("", f"Open {Path(new.folder or '') / 'report.html'} to check the result.")


def name(
    run: Run,
    words: Annotated[
        Path | None, typer.Option(metavar="FILE", help="One name a line, such as: a bird's head.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Suggest names for the concepts (needs the 'name' extra)."""
    concepts = antehoc.load(run).name(words)
    if as_json:
        for concept in concepts:
            printing.print_json({"id": concept.id, "name": concept.name, "suggestion": concept.suggestion})
    else:
        printing.print_rows(
            (each.id, "(no name fits)" if each.title == each.id else each.title) for each in concepts
        )


@with_options(Settings, Hardware, without=("method", "seed", "rotation", "random_concepts"))
def compare(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the table and the page.")],
    methods: Annotated[str, typer.Option(metavar="M,M", help="The methods to compare.")] = ",".join(METHODS),
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds each is trained with.")] = 3,
    attributes: AttributeTable = None,
    config: Config = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Set methods side by side on the same splits. Run it again to resume."""
    chosen = [method.strip() for method in methods.split(",") if method.strip()]
    table = antehoc.compare(
        data, out, methods=chosen, seeds=seeds, attributes=attributes, config=config, **options
    )
    if as_json:
        for row in table.to_dicts():
            printing.print_json(row)
    else:
        printing.print_rows(table.to_cells())
        printing.print_lines("", *table.remarks(), "")
        printing.print_lines(f"Open {out / 'compare.html'} for every column and the plot.")


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Empty it.")] = False, as_json: Json = False
) -> None:
    """Show or clear the feature cache."""
    from antehoc.features.cache import Cache

    if clear:
        Cache().shrink(0)
    usage = Cache().usage()
    if as_json:
        printing.print_json(asdict(usage))
    else:
        size = f"{usage.bytes / 1e9:.2f} of {usage.limit_bytes / 1e9:g} GB"
        printing.print_lines(f"{usage.folder}: {usage.entries:,} images, {size}")
