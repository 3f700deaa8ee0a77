"""Text files: their characters, and the space-separated lists that data sets come with."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from antehoc.data.limits import MAX_TABLE_BYTES
from antehoc.errors import AntehocError
from antehoc.system.progress import log

# What spreadsheets save. Among all the code pages there are, a few accents would be a coin toss.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp1251", "cp932", "gb18030"]
# What no language writes, but a wrong code page does: a few short names are too little to guess from.
SIGNS = r"[¡-ª¬-¯\xb4-º¼-¾\u0192\u02c6\u02dc†‡•‰™\u201a\u2039\u203a\u0402\u0403\u040a\u040c\u040f]"
GARBLED = re.compile(
    rf"[^\0-\xa0]{SIGNS}|{SIGNS}[^\0-\xa0]|[¡-ÿŒ-ž]{{3}}|\b[À-ÿ]{{2}}\b|[,;\t]”"  # signs and accents in a row
    r"|[ß-ÿ][À-Þ]|[\u0430-\u045f][\u0400-\u042f]"  # a capital within a word
    r"|[a-z][\u0400-\u045f]|[a-z][\u4e00-\u9fff]+[a-z]"  # another script within a word
    r"|[\u3100-\u312f\uff61-\uff9f]"  # bopomofo and half-width kana
)


def read_text(path: Path) -> str:
    from charset_normalizer import from_path

    check_size(path, path.stat().st_size, MAX_TABLE_BYTES)
    # Ranked best first, but paths and numbers are not prose, so valid UTF-8 wins whatever its rank.
    matches = from_path(path, cp_isolation=ENCODINGS, threshold=math.inf)
    best = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
    if best is None:
        raise AntehocError(f"{path} is not text in a known encoding. Save it as CSV in UTF-8.")
    text = str(best)
    if best.encoding.startswith("utf"):
        return text
    if garbled := GARBLED.search(text):
        line = text.count("\n", 0, garbled.start()) + 1
        raise AntehocError(
            f'{path}, line {line}: the encoding cannot be told for sure. Save it as "CSV UTF-8".'
        )
    log.warning("%s is read as %s, a guess. If names look wrong, save it in UTF-8.", path.name, best.encoding)
    return text


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise AntehocError(
            f"{path} holds {size >> 20:,} MiB, over the limit of {limit >> 20:,} MiB. "
            "Leave out the rows or columns that are not needed."
        )


def fields(path: Path, most: int = 0) -> list[list[str]]:
    """The whitespace-separated fields of each line; with `most`, the last one takes the rest."""
    return [line.strip().split(maxsplit=most - 1) for line in read_text(path).splitlines() if line.strip()]


def numbered(path: Path) -> dict[int, str]:
    """A list of `number name` lines, in the file's order."""
    with parsing(path):
        return {int(number): name for number, name in fields(path, 2)}


@contextmanager
def parsing(path: Path | str) -> Iterator[None]:
    """Turn whatever a damaged file makes its parser raise into an error that names the file."""
    try:
        yield
    except (AntehocError, MemoryError):
        raise
    except FileNotFoundError as error:
        missing = error.filename or path
        raise AntehocError(f"{missing} does not exist. Restore it, or check the path.") from error
    except OSError as error:
        raise AntehocError(f"{path} cannot be read: {error.strerror or error}. Check the file.") from error
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise AntehocError(
            f"{path} is damaged or of another kind ({cause}). Get or save it again."
        ) from error
