"""The verbs of the `antehoc` command."""

from typing import Annotated

import typer

import antehoc
from antehoc.cli import inference_commands, training_commands

COMMANDS = (
    training_commands.demo,
    training_commands.train,
    inference_commands.predict,
    inference_commands.explain,
    inference_commands.evaluate,
    inference_commands.monitor,
    inference_commands.report,
    inference_commands.review,
    training_commands.edit,
    training_commands.update,
    training_commands.name,
    training_commands.compare,
    inference_commands.export,
    training_commands.cache,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(antehoc.__version__)
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Image classifiers that show their evidence and can be corrected."""
