"""Which class, if any, is the absence of evidence."""

from collections.abc import Sequence

from antehoc.data.tables.table import plain

USUAL_NAMES = (
    *("good", "ok", "okay", "normal", "healthy", "pass", "passed", "intact", "undamaged", "negative"),
    *("nodefect", "nodefects", "nondefective", "defectfree", "nofinding", "nofindings", "nodamage"),
)


def normal_class(asked: str | None, classes: Sequence[str], *, annotated: bool) -> str:
    """The class that was asked for, or else the only one with a usual name; "" for none."""
    if asked is not None:
        return asked if asked in classes else ""  # none of its images may have been readable
    usual = [name for name in classes if plain(name) in USUAL_NAMES]
    # Attributes may well describe what a sound thing has.
    return usual[0] if len(usual) == 1 and not annotated else ""
