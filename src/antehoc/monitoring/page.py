"""A drift as one HTML file that has no script and loads nothing."""

from collections.abc import Mapping
from importlib.resources import files

import jinja2

from antehoc.concepts.bank import Concepts
from antehoc.monitoring.drift import Drift

STYLES = (
    "review/assets/styles/base.css",
    "review/assets/styles/effects.css",
    "monitoring/assets/monitor.css",
)
TITLES = {
    "new kind": "A new kind of image",
    "new thing": "A new thing in the images",
    "looks": "The images look different",
    "answers": "The answers have shifted",
    "familiarity": "More images are unfamiliar",
    "concept": "A concept's frequency has changed",
    "unreadable": "Files cannot be read",
}


def render(drift: Drift, concepts: Concepts, title: str) -> bytes:
    template = jinja2.Template(
        _asset("monitoring/assets/monitor.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    by_id = {concept.id: concept for concept in concepts}
    page = template.render(
        drift=drift,
        concepts=by_id,
        title=title,
        titles=TITLES,
        most_changed=_most_changed,
        style="\n".join(map(_asset, STYLES)),
    )
    return page.encode(errors="replace")


def _most_changed(shares: Mapping[str, tuple[float | None, float]]) -> list[tuple[str, float | None, float]]:
    rows = [(name, before, now) for name, (before, now) in shares.items()]
    return sorted(rows, key=lambda row: -abs(row[2] - (row[1] or 0)))


def _asset(path: str) -> str:
    return files("antehoc").joinpath(path).read_text(encoding="utf-8")
