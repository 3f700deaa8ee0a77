"""Which font draws which letter: Matplotlib's own where it can, or else any that is installed."""

import unicodedata
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties
from numpy.typing import NDArray

from antehoc.system.progress import log
from antehoc.system.terminal import printable

_BUNDLED = "DejaVu Sans"


def typeset(words: str, size: float, weight: int) -> tuple[str, FontProperties]:
    """One line and the fonts for it. A letter that none has becomes a box, lest Matplotlib warn of it."""
    line = printable(unicodedata.normalize("NFC", " ".join(words.split())))
    families = {letter: _family(letter, weight) for letter in line}
    if not all(families.values()):
        _advise_once()
    line = "".join(letter if families[letter] else "□" for letter in line)
    fallbacks = dict.fromkeys([_BUNDLED, *filter(None, families.values())])
    return line, FontProperties(family=list(fallbacks), weight=weight, size=size)


@cache
def _family(letter: str, weight: int) -> str | None:
    if ord(letter) in _codes(font_manager.findfont(FontProperties(family=[_BUNDLED], weight=weight))):
        return _BUNDLED
    for font in _installed(weight):
        if ord(letter) in _codes(font.fname):
            # Under a name of its own, Matplotlib takes this very file, even for a weight that it lacks.
            alias = replace(font, name=font.fname, weight=weight)
            if alias not in font_manager.fontManager.ttflist:
                font_manager.fontManager.ttflist.append(alias)
            return alias.name
    return None


@cache
def _installed(weight: int) -> list[FontEntry]:
    """The closest in look first. The system is asked, since Matplotlib's cache misses fonts added later."""
    fonts = []
    for file in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError):  # damaged, or made of bitmaps
            fonts.append(font_manager.ttfFontProperty(font_manager.get_font(file)))
    # The Last Resort font claims every letter, and draws a box for each.
    fonts = [font for font in fonts if "LastResort" not in font.name.replace(" ", "")]
    return sorted(
        fonts,
        key=lambda font: (font.style != "normal", abs(int(font.weight) - weight), "Sans" not in font.name),
    )


@cache
def _codes(file: str) -> NDArray[np.int32]:
    return np.fromiter(font_manager.get_font(file).get_charmap(), np.int32)


@cache
def _advise_once() -> None:
    log.warning(
        "No installed font has every letter of these names, so the picture shows boxes. Install a Noto font "
        "for their script: for Chinese, Japanese and Korean, Noto Sans CJK (fonts-noto-cjk on Debian)."
    )
