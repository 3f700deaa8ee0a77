"""One HTML file that holds its own data, style and scripts, and may load nothing else."""

import base64
import hashlib
from importlib.resources import files

import jinja2

from antehoc.review.contents import Contents
from antehoc.review.encoding import script_json
from antehoc.review.payload import build_payload, size_budget

# The scripts share one scope. As they load, each may use only those before it.
_SCRIPTS = (
    *("dom", "format", "model", "whatif", "edits"),
    *("names", "pictures", "zoom", "widgets", "corrections", "charts", "confusion", "cooccurrence", "sums"),
    *("findings", "concepts", "classes", "images", "case", "groups", "changes", "overview", "review", "main"),
)
_STYLES = ("base", "widgets", "pictures", "views", "case", "effects")


def render(contents: Contents) -> bytes:
    """The review page."""
    script = "\n".join(['"use strict";', *(_asset(f"scripts/{name}.js") for name in _SCRIPTS)])
    style = "\n".join(_asset(f"styles/{name}.css") for name in _STYLES)
    template = jinja2.Template(_asset("page.html"), autoescape=True, undefined=jinja2.StrictUndefined)
    page = template.render(
        title=contents.title,
        payload=script_json(build_payload(contents, size_budget(contents))),
        script=script,
        script_hash=_digest(script),
        style=style,
        style_hash=_digest(style),
    )
    return page.encode(errors="replace")


def _asset(path: str) -> str:
    return files(__package__).joinpath(f"assets/{path}").read_text(encoding="utf-8")


def _digest(source: str) -> str:
    """What the content security policy knows an inline script or style by."""
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
