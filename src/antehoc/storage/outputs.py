"""The one rule for every file that a command is told to write: it replaces only an earlier one of its kind.

A file's kind is told from its content. A run's own files change only through its `RunFolder`.
"""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from antehoc.errors import AntehocError
from antehoc.storage.folder import RunFolder
from antehoc.system.files import replacing


class Kind(NamedTuple):
    """Something that antehoc writes."""

    name: str
    start: bytes  # a regular expression for how such a file starts


_BOM = rb"\xef\xbb\xbf"
_PAGE = rb"\s*<!doctype html>.{0,2000}default-src 'none'.*"
_ANSWER_COLUMNS = rb"image,label,probability,unfamiliar,error"
_TERM_COLUMNS = rb",logit,[\w,]+,caveat"
_CONCEPT_COLUMNS = rb'(,familiarity|,(concept|probability) [^,\r]*|,"(concept|probability) ([^"]|"")*")*'

# A table to which someone has added a column is no longer ours.
ANSWERS = Kind(
    "table of answers", rb"%b%b(%b|%b)\r\n" % (_BOM, _ANSWER_COLUMNS, _TERM_COLUMNS, _CONCEPT_COLUMNS)
)
COMPARISON_TABLE = Kind("comparison table", _BOM + rb"method,supervision,seeds,[\w,]+,reason,report\r\n")
COMPARISON_PAGE = Kind("comparison page", _PAGE + rb": methods side by side</h1>")
REPORT = Kind("report", _PAGE + rb"<span>model review</span>")
MONITORING = Kind("monitoring page", _PAGE + rb"<span>monitoring</span>")
PLOT = Kind("plot", rb"\x89PNG.{0,200}tEXtSoftware\0antehoc")
ONNX = Kind("ONNX model", rb"\x08.\x12\x07pytorch.*\x0bconcept_ids")


def plot_of(subject: str) -> Kind:
    """A plot of this one subject."""
    return Kind(PLOT.name, PLOT.start + rb".{0,200}tEXtSource\0" + re.escape(subject.encode()))


def is_replaceable(path: Path, kind: Kind) -> bool:
    """Whether nothing is at `path` but an earlier output of this kind, or an empty file."""
    if not path.is_file():
        return not path.exists()
    if not path.stat().st_size:
        return True
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(re.match(kind.start, content, re.DOTALL))


def check_output(path: Path, kind: Kind) -> None:
    """Refuse a path at which writing would destroy something."""
    if path.is_dir():
        raise AntehocError(f"{path} is a folder. Give the name of a file for the {kind.name}.")
    if RunFolder(path.parent).owns(path.name):
        raise AntehocError(f"{path} is part of a run. Give another name for the {kind.name}.")
    if not is_replaceable(path, kind):
        raise AntehocError(
            f"{path} exists and is no {kind.name} that antehoc wrote, so it would be lost. "
            f"Give another name for the {kind.name}, or remove that file."
        )


@contextmanager
def new_output(path: Path, kind: Kind) -> Iterator[Path]:
    """Yield a scratch path that becomes `path`. The place is checked before the work, and again after it."""
    check_output(path, kind)
    with replacing(path) as scratch:
        yield scratch
        check_output(path, kind)


def write_output(path: Path, kind: Kind, content: bytes) -> None:
    with new_output(path, kind) as scratch:
        scratch.write_bytes(content)
