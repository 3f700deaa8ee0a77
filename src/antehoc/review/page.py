"""One HTML file that holds its own style and scripts, and either its data or the way to ask a server."""

import base64
import hashlib
from functools import cache
from pathlib import Path

import jinja2

from antehoc.review.contents import Contents
from antehoc.review.encoding import script_json
from antehoc.review.payload import build_payload, size_budget

_ASSETS = Path(__file__).parent / "assets"
_STYLES = ("base", "widgets", "pictures", "views", "case", "effects", "editing")


def render(contents: Contents) -> bytes:
    """The report, which may load nothing."""
    return _page(contents.title, script_json(build_payload(contents, size_budget(contents))))


def render_live(title: str) -> bytes:
    """The same page, with the server that sends it as its back end."""
    return _page(title, None)


def _page(title: str, payload: str | None) -> bytes:
    style = "\n".join(_text(_ASSETS / "styles" / f"{name}.css") for name in _STYLES)
    template = jinja2.Template(
        _text(_ASSETS / "page.html"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = template.render(
        title=title,
        payload=payload,
        import_map=_import_map(),
        # Modules inherit a nonce but not a hash. No text in the page can contain the hash of that text.
        nonce=_digest(f"{title}{payload}"),
        style=style,
        style_hash=_digest(style),
    )
    return page.encode(errors="replace")


@cache
def _import_map() -> str:
    """Every module as a data URL, under its path."""
    folder, modules = _ASSETS / "scripts", {}
    for path in sorted(folder.rglob("*.js")):
        source = base64.b64encode(_text(path).encode()).decode()
        modules[path.relative_to(folder).as_posix()] = f"data:text/javascript;charset=utf-8;base64,{source}"
    return script_json({"imports": modules})


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode(errors="replace")).digest()).decode()
