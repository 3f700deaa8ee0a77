"""What a column of annotations means: yes or no, a quantity, one of several categories, or no concept."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from antehoc.data.limits import MAX_CATEGORIES
from antehoc.data.tables.table import Table
from antehoc.errors import AntehocError

DASHES = {"-", "\u2013", "\u2014"}
UNKNOWN = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "?", "--", "unknown", *DASHES}
YES = {"1", "yes", "y", "true", "t", "present", "x", "✓", "✔", "ja", "wahr", "oui", "vrai", "sí", "verdadero"}
NO = {"0", "no", "n", "false", "f", "absent", "✗", "nein", "falsch", "non", "faux", "falso"}
QUANTITY = re.compile(
    r"([$€£]?) ?([-+]?(?:\d[\d.,' ]*?|[.,]\d+)(?:e[-+]?\d+)?)( ?[%°$€£]| [^\W\d]+|[cm\u03bcnk]?[mg]|)"
)
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d+)?") for mark in ",."}
BOOKKEEPING = re.compile(
    r"(^|[\W_])(id|uid|uuid|idx|index|url|path|date|timestamp)$|^id[\W_]|^unnamed: \d+$"
    r"|^(#|no\.?|nr\.?|number|row|serial|notes?|comments?|remarks?|batch|fold|annotator|patient|subject)$"
)
FEW_NUMBERS = 5  # up to this many distinct numbers among words may be categories, such as 0, 1, 2 and 3+
FEWEST_IDS = 8  # with fewer rows, all-different values prove nothing


class Column(NamedTuple):
    ids: list[str]
    values: NDArray[np.float32]  # (rows, ids)
    range: tuple[float, float] | None = None
    doubt: str = ""


def is_bookkeeping(title: str, cells: Sequence[str], per_image: bool) -> bool:
    """Whether a column numbers or describes the rows, and so must not become a concept unasked."""
    if BOOKKEEPING.search(re.sub("(?<=[a-z])(?=I[Dd]$)", "_", title).casefold()):
        return True
    known = [text for text in map(_folded, cells) if text not in UNKNOWN]
    distinct = set(known)
    words = sum(not QUANTITY.fullmatch(text) for text in distinct)
    if words:
        return words > MAX_CATEGORIES or (per_image and words >= FEWEST_IDS and 2 * words > len(known))
    all_different = len(distinct) == len(known) >= FEWEST_IDS
    return per_image and all_different and all(map(str.isdecimal, distinct)) and _are_serial(distinct)


def _are_serial(numbers: set[str]) -> bool:
    """Whether whole numbers are too long, too even in length or too dense to be measurements."""
    lengths = {len(text) for text in numbers}
    if max(lengths) > 15 or (len(lengths) == 1 and min(lengths) >= 5):
        return True
    return max(map(int, numbers)) - min(map(int, numbers)) < 1.25 * len(numbers)


def read_column(table: Table, title: str, rows: Sequence[int]) -> Column | None:
    """These rows of a column as attributes from 0 to 1, or None if all are unknown."""
    cells = [table.columns[title][row] for row in rows]
    counts = Counter(cells)
    signed = any(set(_folded(text)) == {"+"} for text in counts)  # beside plus signs, a dash is a minus
    unknown, yes, no = (UNKNOWN - DASHES, YES | {"+"}, NO | DASHES) if signed else (UNKNOWN, YES, NO)
    folded = {text: _folded(text) for text in counts if _folded(text) not in unknown}
    if not folded:
        return None

    def where(text: str) -> str:
        return f"{table.at(rows[cells.index(text)])}: {text!r} in the column {title!r}"

    def spread(meaning: dict[str, float]) -> NDArray[np.float64]:
        return np.array([meaning.get(text, math.nan) for text in cells])[:, None]

    answers = {text: re.sub(r"^([01])[.,]0+$", r"\1", word) for text, word in folded.items()}
    if all(word in yes or word in no for word in answers.values()):
        values = spread({text: word in yes for text, word in answers.items()})
        return Column([title], values.astype(np.float32))

    quantities = {text: match for text, word in folded.items() if (match := QUANTITY.fullmatch(word))}
    words = [text for text in folded if text not in quantities]
    if not words:
        values = spread(_numbers(quantities, table.separator, where))
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if low >= 0 and high <= 1:  # shares already, and stretching them would change their meaning
            low, high = 0.0, 1.0
        return Column([title], ((values - low) / ((high - low) or 1)).astype(np.float32), (low, high))
    has_decimals = any(re.search(r"\d[.,]\d", text) for text in quantities)
    if len(quantities) > len(words) and (len(quantities) > FEW_NUMBERS or has_decimals):
        raise AntehocError(f"{where(words[0])} is not a number like the rest. Correct it, or leave it blank.")

    folded = {text: word.removesuffix(".") for text, word in folded.items()}
    spelling: dict[str, str] = {}
    for text in sorted(folded, key=lambda text: (-counts[text], text)):
        spelling.setdefault(folded[text], text)
    if len(spelling) > MAX_CATEGORIES:
        raise AntehocError(
            f"{table.name}: the column {title!r} has {len(spelling):,} different values, over the limit of "
            f"{MAX_CATEGORIES}. Merge some, or leave it out with --attribute-columns."
        )
    order = sorted(spelling)
    chosen = spread({text: order.index(word) for text, word in folded.items()})
    one_hot = np.where(np.isnan(chosen), np.nan, chosen == np.arange(len(order))).astype(np.float32)
    doubt = ""
    if YES & spelling.keys() and NO & spelling.keys():
        stray = next(text for text, word in answers.items() if word not in YES and word not in NO)
        doubt = f"{where(stray)} is neither yes nor no, so the column is read as categories."
    return Column([f"{title}={spelling[word]}" for word in order], one_hot, doubt=doubt)


def read_numbers(table: Table, title: str) -> list[float]:
    """A column in which every cell must be a number."""
    cells = [str(text) for text in table.columns[title]]

    def where(text: str) -> str:
        return f"{table.at(cells.index(text))}: {text!r} in the column {title!r}"

    quantities = {}
    for text in dict.fromkeys(cells):
        match = QUANTITY.fullmatch(_folded(text).removesuffix("px").strip())
        if match is None or match[1] or match[3]:
            raise AntehocError(f"{where(text)} is not a plain number.")
        quantities[text] = match
    numbers = _numbers(quantities, table.separator, where)
    return [numbers[text] for text in cells]


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    return " ".join(text.casefold().replace("\u2212", "-").replace("\u2019", "'").split())


def _numbers(
    quantities: dict[str, re.Match[str]], separator: str, where: Callable[[str], str]
) -> dict[str, float]:
    """The numbers in a column, whose marks for decimals and thousands are decided for the whole of it."""
    units = {(match[1] + match[3]).strip(): text for text, match in quantities.items()}
    if len(units) > 1 and (len(units.keys() - {""}) > 1 or "%" in units):
        raise AntehocError(f"{where(list(units.values())[1])} has another unit than the rest. Use one unit.")
    digits = {text: re.sub("[' ]", "", match[2]) for text, match in quantities.items()}
    marked = {mark: [text for text, number in digits.items() if mark in number] for mark in ",."}
    may_group = {
        mark: bool(texts) and all(GROUPED[mark].fullmatch(digits[text]) for text in texts)
        for mark, texts in marked.items()
    }
    thousands = ""
    for mark, other in (",.", ".,"):
        repeated = any(digits[text].count(mark) > 1 for text in marked[mark])
        if may_group[mark] and (repeated or (marked[other] and not may_group[other])):
            thousands = mark
    if may_group[","] and not thousands and (separator != ";" or marked["."]):
        raise AntehocError(
            f"{where(marked[','][0])} may have a decimal comma or a thousands separator. "
            "Write the column's numbers with a decimal point and no separators."
        )
    numbers = {}
    for text, number in digits.items():
        try:
            numbers[text] = float(number.replace(thousands, "").replace(",", "."))
        except ValueError:
            numbers[text] = math.inf
        if math.isinf(numbers[text]):
            raise AntehocError(f"{where(text)} is not a number. Correct it, or leave it blank.")
    return {text: number / 100 for text, number in numbers.items()} if "%" in units else numbers
