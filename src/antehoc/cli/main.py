"""The `antehoc` command: how it starts, and how each kind of failure ends."""

import gc
import io
import logging
import os
import signal
import sys

from antehoc.errors import AntehocError, is_out_of_memory
from antehoc.system.terminal import printable

BAD_INPUT, INTERRUPTED = 2, 130


class _PrintableLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        _run()
    except BaseException:
        # Within the import of a compiled library, Ctrl-C comes out as some other error.
        if interrupted:
            raise SystemExit(INTERRUPTED) from None
        raise
    finally:
        signal.signal(signal.SIGINT, handler)
        gc.freeze()


def _run() -> None:
    from antehoc.cli.app import app
    from antehoc.system.progress import log

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    lines = logging.StreamHandler()
    lines.setFormatter(_PrintableLines())
    log.handlers, log.propagate = [lines], False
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


def _fail(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    raise SystemExit(BAD_INPUT)
