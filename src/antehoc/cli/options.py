"""Command-line options, made from the dataclasses that declare them."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from antehoc.errors import AntehocError

Command = Callable[..., None]

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that train or edit has made.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="Class folders, a table, or a standard data set.")]
OtherData = Annotated[str | None, typer.Argument(metavar="[DATA]", help="Default: the run's test split.")]
Images = Annotated[list[Path], typer.Argument(metavar="IMAGES...", help="Image files or folders.")]
AttributeTable = Annotated[
    str | None,
    typer.Option(
        "--attributes", metavar="TABLE", help="Concept annotations: a table, or CUB's or AwA2's folder."
    ),
]
Config = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Options in TOML, or a preset: cifar10, imagenet, awa2, cub."),
]
ReviewFile = Annotated[
    Path | None, typer.Option("--review", metavar="FILE", help="A review saved from the report.")
]
SubjectOption = Annotated[
    str | None,
    typer.Option(
        "--subject",
        metavar="auto|BOXES",
        help="Look only at the subject: found by itself, or as in about ten boxes.",
    ),
]
Recall = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS=SHARE", help="Find this share of a class's images, such as defect=0.9."),
]
NewRun = Annotated[Path, typer.Option(metavar="NEW_RUN", help="The folder to save the new model in.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the run in --out, once the new one is whole.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write a table for a spreadsheet.")]


def with_options(
    *records: Any, only: tuple[str, ...] = (), without: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """Give a command an option for each field; those that the user typed arrive in its `**options`."""
    chosen = [
        field
        for record in records
        for field in fields(record)
        if field.name not in without and (field.name in only or not only)
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            untyped = {field.name for field in chosen if values[field.name] is None}
            command(**{name: value for name, value in values.items() if name not in untyped})

        own = [
            each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD
        ]
        added = []
        for field in chosen:
            shown = False if field.default is None or field.default is False else str(field.default)
            option = typer.Option(
                help=field.metadata["help"], rich_help_panel=field.metadata["group"], show_default=shown
            )
            annotation = Annotated[field.type | None, option]  # type: ignore[name-defined]
            added.append(
                inspect.Parameter(
                    field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
                )
            )
        vars(run)["__signature__"] = inspect.Signature(own + added)
        run.__annotations__ = {each.name: each.annotation for each in own + added}
        return run

    return decorate


def read_recall(texts: Sequence[str] | None) -> dict[str, float | None]:
    """`CLASS=0.9` or `CLASS=90%`; without a share, None."""
    recall: dict[str, float | None] = {}
    for text in texts or ():
        name, _, share = text.rpartition("=")
        number = share.strip().replace(",", ".")
        try:
            recall[name] = (
                float(number.removesuffix("%")) / (100 if number.endswith("%") else 1) if number else None
            )
        except ValueError:
            name = ""
        if not name:
            raise AntehocError(f"--recall {text}: write it as CLASS=SHARE, such as defect=0.9.")
    return recall


def split_pair(text: str, flag: str, keys: set[str]) -> tuple[str, str]:
    """`CONCEPT=VALUE`, where either side may hold an equals sign of its own."""
    cuts = [place for place, letter in enumerate(text) if letter == "="]
    if not cuts:
        raise AntehocError(f"{flag} {text}: write it as CONCEPT=VALUE.")
    cut = next((place for place in reversed(cuts) if text[:place] in keys), cuts[-1])
    return text[:cut], text[cut + 1 :]
