"""The `antehoc` command: its verbs, and how each kind of failure ends."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

import antehoc
from antehoc.cli import making, using
from antehoc.errors import AntehocError, is_out_of_memory
from antehoc.progress import log

BAD_INPUT, INTERRUPTED = 2, 130
COMMANDS = (
    making.demo,
    making.train,
    using.predict,
    using.explain,
    using.evaluate,
    using.report,
    making.edit,
    making.name,
    making.compare,
    using.export,
    making.cache,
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


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # Importing PyTorch makes a million objects that all stay; searching them for garbage costs a second.
    gc.set_threshold(200_000)
    try:
        app(prog_name="antehoc")
    except AntehocError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.")
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        _fail("Memory ran out. Try a smaller --batch-size or --size; a saved run and the cache are unharmed.")
    except SystemExit as end:
        if end.code == INTERRUPTED and "train" in sys.argv[1:2]:
            print("Stopped. Run the same command with --resume to go on.", file=sys.stderr)
        raise
    finally:
        gc.freeze()


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    raise SystemExit(BAD_INPUT)
