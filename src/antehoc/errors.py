"""The errors that a user can act on."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class AntehocError(Exception):
    """A problem with a cause and a way out. The command line prints it and exits with status 2."""


class ImageError(AntehocError):
    """One image cannot be read; the others may be fine."""


def unknown(kind: str, name: str, known: Iterable[str]) -> AntehocError:
    """The error for a name that does not exist, with the nearest ones that do."""
    choices = list(known)
    close = difflib.get_close_matches(name, choices, n=3)
    if close:
        return AntehocError(f"There is no {kind} {name!r}. Did you mean {' or '.join(map(repr, close))}?")
    listed = ", ".join(choices[:12]) + (", ..." if len(choices) > 12 else "")
    return AntehocError(f"There is no {kind} {name!r}. Choose from: {listed}.")


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch has an error type for this on GPUs only, and its words for a CPU differ by system."""
    signs = (
        "out of memory",
        "allocate memory",
        "not enough memory",
        "bad_alloc",
        "bad alloc",
        "alloc_failed",
    )
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise AntehocError(
            f"This needs {module}, which comes with the {extra!r} extra. "
            f'In your clone of antehoc, run: pip install ".[{extra}]"'
        ) from error
