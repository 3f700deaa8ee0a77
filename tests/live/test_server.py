import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import antehoc
from antehoc import AntehocError
from antehoc.concepts.corrections import Correction
from antehoc.live.routes import MOST_BYTES
from antehoc.storage.review_file import Review


def ask(url, path, method="GET", body=None, headers=None, query=None):
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc, timeout=60)
    query = address.query if query is None else query
    connection.request(method, f"{path}{'&' if '?' in path else '?'}{query}", body, headers or {})
    response = connection.getresponse()
    return response.status, response.read()


def put_review(url, model, version, *corrections):
    review = Review(model.run.info.id, model.settings.backbone, corrections)
    body = json.dumps({"version": version, "journal": {"made": version}, "review": asdict(review)})
    return json.loads(ask(url, "/draft", "PUT", body)[1])


def test_only_its_own_page_with_the_token_is_answered(server):
    port = urlsplit(server.url).port
    assert server.url.startswith("http://127.0.0.1:")
    assert ask(server.url, "/", headers={"Origin": f"http://127.0.0.1:{port}"})[0] == 200
    for path in ("/", "/state", "/draft", "/photo/small/x", "/nowhere"):
        assert ask(server.url, path, query="")[0] == ask(server.url, path, query="token=%C3%A9")[0] == 403
    for header in ({"Host": f"other.test:{port}"}, {"Origin": "http://other.test"}, {"Origin": "null"}):
        assert ask(server.url, "/cancel", "POST", headers=header)[0] == 403


def test_it_serves_only_the_runs_images_and_limits_uploads(server, model):
    picture = model.run.dataset.pictures[0]
    assert ask(server.url, f"/photo/small/{picture.key}")[1].startswith(b"\xff\xd8")
    for other in (picture.name, picture.source, "..%2Frun.json", "0" * 32):
        assert ask(server.url, f"/photo/small/{other}")[0] == 404
    assert ask(server.url, "/upload", "POST", headers={"Content-Length": str(MOST_BYTES + 1)})[0] == 413
    status, message = ask(server.url, "/upload?name=notes.txt", "POST", b"no image")
    assert status == 400 and b"notes.txt" in message


def test_a_new_run_goes_only_beside_the_old_one_and_replaces_nothing(server):
    for name in ("", "..", "..%2Fout", "a%5Cb", "run"):
        assert ask(server.url, f"/save?name={name}", "POST")[0] == 400


def test_a_stale_tab_and_a_bad_review_change_nothing(server, model):
    assert put_review(server.url, model, 0, Correction("c1", name="first"))["isMade"]
    stale = put_review(server.url, model, 0, Correction("c1", name="second"))
    assert not stale["isMade"] and stale["version"] == 1
    assert ask(server.url, "/draft", "PUT", '{"version": 1, "journal": {}, "review": 7}')[0] == 400
    assert model.edit(review=server.session.draft.path).concepts.find("c1").name == "first"


def test_an_edit_that_cannot_be_made_says_why_and_leaves_the_model(server, model, until):
    shown = until(lambda: server.session.shown)
    put_review(server.url, model, 0, Correction("c1", forbid=("unicorn",)))
    assert "no class 'unicorn'" in until(lambda: server.session.state()["error"])
    assert server.session.shown is shown


def test_a_second_server_and_a_taken_port_are_refused(server, model, tmp_path):
    with pytest.raises(AntehocError, match="being reviewed already"):
        model.review(browser=False)
    other = antehoc.load(shutil.copytree(model.folder, tmp_path / "other"))
    with pytest.raises(AntehocError, match="cannot be used"):
        other.review(urlsplit(server.url).port, browser=False)


def test_the_command_prints_its_address_first_and_a_kill_loses_nothing(model):
    line = [sys.executable, "-m", "antehoc", "review", model.folder, "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            put_review(process.stdout.readline().strip(), model, 0, Correction("c1", ban=True))
        finally:
            process.kill()
    with model.review(browser=False) as again:
        assert json.loads(ask(again.url, "/draft")[1])["journal"] == {"made": 0}
        assert again.session.draft.review.concepts == (Correction("c1", ban=True),)
