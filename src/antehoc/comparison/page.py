"""A comparison as one HTML file that has no script and loads nothing."""

from importlib.resources import files

import jinja2

from antehoc.comparison.columns import GROUPS
from antehoc.comparison.plot import lay_out
from antehoc.comparison.rows import BLACK_BOX, RANDOM
from antehoc.comparison.table import Comparison
from antehoc.config import Settings
from antehoc.methods.registry import BY_NAME

STYLES = ("review/assets/styles/base.css", "comparison/assets/compare.css")
DESCRIPTIONS = {name: method.description for name, method in BY_NAME.items()} | {
    BLACK_BOX: "A control: the same backbone and a linear head, with no concepts.",
    RANDOM: "A control: parts with random directions, never tuned, in place of found ones. It gets as many "
    "as parts found (without a parts row, an estimate), and the same limit for each class.",
}


def render(comparison: Comparison) -> str:
    """The page."""
    template = jinja2.Template(
        _asset("comparison/assets/compare.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return template.render(
        setup=comparison.setup,
        lines=comparison.lines,
        groups=GROUPS,
        plot=lay_out(comparison.lines),
        methods={line.row.method: DESCRIPTIONS[line.row.method] for line in comparison.lines},
        controls=(BLACK_BOX, RANDOM),
        options=_unusual(comparison.setup.settings),
        style="\n".join(map(_asset, STYLES)),
    )


def _unusual(settings: Settings) -> list[str]:
    """The options that are not at their defaults, as they are typed."""
    usual = vars(Settings())
    changed = {
        name.replace("_", "-"): value for name, value in vars(settings).items() if value != usual[name]
    }
    return [f"--no-{name}" if value is False else f"--{name} {value}" for name, value in changed.items()]


def _asset(path: str) -> str:
    return files("antehoc").joinpath(path).read_text(encoding="utf-8")
