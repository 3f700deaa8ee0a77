"""The commands that use a model: predict, explain, evaluate, monitor, report, review and export."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

import antehoc
from antehoc.cli import printing
from antehoc.cli.options import AttributeTable, Csv, Images, Json, OtherData, Run, split_pair, with_options
from antehoc.config import Hardware
from antehoc.data.notes import log_notes
from antehoc.errors import AntehocError, unknown
from antehoc.explanation.prediction import Prediction
from antehoc.storage.outputs import ANSWERS, check_output, is_replaceable, plot_of
from antehoc.storage.spreadsheets import csv_rows
from antehoc.system.progress import log

LONGEST_STEM = 200  # bytes; file systems allow 255 for the whole name
ONE_DEVICE = ("accelerator", "precision")
ANSWER_COLUMNS = ("image", "label", "probability", "unfamiliar", "error")
TERM_COLUMNS = (
    "logit",
    "bias",
    "id",
    "name",
    "activation",
    "weight",
    "contribution",
    "peak_x",
    "peak_y",
    "caveat",
)


@with_options(Hardware, only=ONE_DEVICE)
def predict(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder, or its exported FILE.onnx.")],
    images: Images,
    activations: Annotated[
        bool, typer.Option("--activations", help="Add every concept's activation.")
    ] = False,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add every class's probability.")
    ] = False,
    as_json: Json = False,
    table: Csv = None,
    **options: Any,
) -> None:
    """Classify images."""
    _check_paths(images, table)
    model, ids = _load_either(run, options)
    concepts = [f"concept {key}" for key in ids] if activations else []
    chances = [f"probability {name}" for name in model.classes] if probabilities else []
    with _table(table, [*ANSWER_COLUMNS, *concepts, "familiarity", *chances]) as add_row:
        for result in _answered(
            model.iter_predict(images, activations=activations, probabilities=probabilities)
        ):
            add_row(
                result.to_dict()
                | ({} if result.labels is None else {"label": "|".join(result.labels)})
                | {f"concept {key}": value for key, value in (result.activations or {}).items()}
                | {f"probability {name}": value for name, value in (result.probabilities or {}).items()}
            )
            if as_json:
                printing.print_json(result.to_dict())
            elif table is None:
                printing.print_prediction(result)


@with_options(Hardware, only=ONE_DEVICE)
def explain(
    run: Run,
    images: Images,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="CONCEPT=VALUE", help="What if it had this activation?"),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Why the answer, and not this class?")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw each explanation as a PNG here.")
    ] = None,
    as_json: Json = False,
    table: Csv = None,
    **options: Any,
) -> None:
    """Take answers apart into their concepts."""
    _check_paths(images, table)
    model = antehoc.load(run, **options)
    if against is not None and against not in model.classes:
        raise unknown("class", against, model.classes)
    values = dict(_setting(text) for text in settings or ())
    drawn: set[Path] = set()
    with _table(table, [*ANSWER_COLUMNS, *TERM_COLUMNS]) as add_row:
        for found in _answered(model.iter_explain(images, against=against)):
            result = found if isinstance(found, Prediction) else found.intervene(values)
            content = result.to_dict()
            for one_label in content.get("explanations") or [content]:
                for term in one_label.get("concepts") or [{}]:
                    add_row(
                        one_label | term | dict(zip(("peak_x", "peak_y"), term.get("peak", ()), strict=False))
                    )
            is_printed = not as_json and table is None
            if as_json:
                printing.print_json(content)
            if isinstance(result, Prediction):
                if is_printed:
                    printing.print_prediction(result)
                continue
            for why in result.each():
                if is_printed:
                    printing.print_explanation(why)
                if plot is not None:
                    why.plot(_plot_path(plot, why.image, why.pixel_hash, drawn))


@with_options(Hardware, only=(*ONE_DEVICE, "devices"))
def evaluate(
    run: Run,
    data: OtherData = None,
    attributes: AttributeTable = None,
    omega: Annotated[
        float, typer.Option(help="Interventions zero the concepts above this activation.")
    ] = 0.5,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Break the figures down by a column of the table."),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Measure accuracy, and how good the explanations are."""
    model = antehoc.load(run, **({"devices": None} | options))
    evaluation = model.evaluate(data, attributes=attributes, omega=omega, by=by or ())
    log_notes(evaluation.notes)
    if model.predictor.workers.rank != 0:
        return
    if as_json:
        printing.print_json(evaluation.to_dict())
        return
    printing.print_evaluation(evaluation)
    for title, figures in evaluation.by.items() if by else ():
        printing.print_column(title, figures, model.concepts)


def report(
    run: Run,
    data: OtherData = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: RUN/report.html.")] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also draw the paper's two pictures here.")
    ] = None,
) -> None:
    """Write the page on which a person reviews the model."""
    model = antehoc.load(run)
    printing.print_lines(model.report(out, data))
    if figures is not None:
        printing.print_lines(*model.figures(figures))


@with_options(Hardware, only=ONE_DEVICE)
def monitor(
    run: Run,
    images: Images,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("monitor.html"),
    as_json: Json = False,
    **options: Any,
) -> None:
    """Compare new images with the training ones. The status is 1 if they have changed."""
    _check_paths(images, None)
    drift = antehoc.load(run, **options).monitor(images, out)
    if as_json:
        printing.print_json(drift.to_dict())
    else:
        verdict = "have changed:" if drift.changed else "show no change."
        printing.print_lines(
            f"The {drift.images:,} images {verdict}", *(f"  {each.message}" for each in drift.changes)
        )
        printing.print_lines("", f"Open {out} to see them, and those most worth labelling.")
    raise typer.Exit(int(drift.changed))


def review(
    run: Run,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65_535, show_default="any free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Review and correct a model live, in the browser (needs the 'review' extra)."""
    import webbrowser

    with antehoc.load(run).review(port, browser=False) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        log.info("Edits are kept as you make them. Ctrl-C stops the server.")
        if browser:
            webbrowser.open(server.url)
        server.wait()


def export(run: Run, file: Annotated[Path, typer.Argument(metavar="FILE.onnx")]) -> None:
    """Write one ONNX file that predicts and explains."""
    printing.print_lines(antehoc.load(run).export(file))


def _load_either(run: Path, options: Mapping[str, Any]) -> tuple[Any, Sequence[str]]:
    """A run or an exported file, with its concepts' ids."""
    if run.suffix.lower() != ".onnx" or run.is_dir():
        model = antehoc.load(run, **options)
        return model, model.concepts.ids
    if options:
        raise AntehocError(
            f"An exported file computes in fp32 on the CPU. Leave --{next(iter(options))} out."
        )
    exported = antehoc.load_exported(run)
    return exported, exported.concept_ids


def _check_paths(images: Sequence[Path], table: Path | None) -> None:
    """Before the model takes its seconds to load."""
    if table is not None:
        check_output(table, ANSWERS)
    if not any(path.exists() for path in images):
        raise AntehocError(f"{images[0]} does not exist. Give image files, or folders of them.")


def _answered(results: Iterator[Any]) -> Iterator[Any]:
    """Pass results on. Bad files are counted, and are an error only if no image got an answer."""
    total, failed, last = 0, 0, ""
    for result in results:
        total += 1
        if error := getattr(result, "error", None):
            failed, last = failed + 1, error
        yield result
    if failed == total:
        raise AntehocError(last)
    if failed:
        log.warning("%d of %d images could not be read; their rows say why.", failed, total)


def _table(
    path: Path | None, columns: Sequence[str]
) -> AbstractContextManager[Callable[[Mapping[str, Any]], object]]:
    return nullcontext(lambda _: None) if path is None else csv_rows(path, ANSWERS, columns)


def _setting(text: str) -> tuple[str, float]:
    concept, value = split_pair(text, "--set", set())
    try:
        return concept, float(value.replace(",", "."))
    except ValueError:
        raise AntehocError(f"--set {text}: the value must be a number from 0 to 1, as in {text}=1.") from None


def _plot_path(folder: Path, image: str, subject: str, drawn: set[Path]) -> Path:
    """The first name that is free, or that an earlier command's plot of the same image has."""
    stem = os.fsencode(Path(image).stem)[:LONGEST_STEM].decode(errors="ignore")
    paths = (folder / f"{stem}.why{f'-{number}' if number > 1 else ''}.png" for number in count(1))
    path = next(path for path in paths if path not in drawn and is_replaceable(path, plot_of(subject)))
    drawn.add(path)
    return path
