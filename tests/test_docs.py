"""The manual's `bash` and `python` blocks run as written, on creatures and a small backbone."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from antehoc import api
from antehoc.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def readers_folder(creatures, quick, tmp_path, monkeypatch):
    photos = shutil.copytree(creatures, tmp_path / "photos")
    for split in ("train", "test"):
        shutil.copytree(photos / split / "bramlet", tmp_path / "new_photos", dirs_exist_ok=True)
        (photos / split / "bramlet").rename(photos / split / "daisy")
    table = photos / "attributes.csv"
    table.write_text(table.read_text().replace("bramlet/", "daisy/").replace(",bramlet", ",daisy"))
    shutil.copy(min((photos / "test" / "flimmet").iterdir()), tmp_path / "one.png")
    configure = api.configure
    monkeypatch.setattr(api, "configure", lambda options, config: configure(quick | options, config))
    monkeypatch.chdir(tmp_path)


def save_a_review(run):
    """What the reader does in the browser."""
    review = json.loads(Path(run, "review.json").read_text()) | {"concepts": [{"id": "c3", "name": "stem"}]}
    Path("review.json").write_text(json.dumps(review))


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/attributes.md", "docs/backbones.md"])
@pytest.mark.usefixtures("readers_folder")
def test_the_pages_commands_and_snippets_run(page):
    blocks = re.findall(r"```(bash|python)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for _, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
            if arguments[0] == "edit" and "--review" in arguments:
                save_a_review(arguments[1])
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
