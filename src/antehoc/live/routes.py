"""What the page may ask of the server, and who may ask."""

import hmac
import io
from collections import deque
from dataclasses import asdict, dataclass
from typing import Annotated, Any, TypeVar

from flask import Flask, Response, abort, request
from pydantic import Field
from werkzeug.exceptions import HTTPException

from antehoc.config import parse
from antehoc.data.dataset import Picture
from antehoc.data.images.decoding import decode
from antehoc.data.images.fingerprints import with_key
from antehoc.errors import AntehocError
from antehoc.live.session import Session
from antehoc.review.encoding import script_json
from antehoc.review.page import render_live
from antehoc.storage.review_file import Review, parse_review

Part = TypeVar("Part")

MOST_BYTES = 32 * 2**20  # of a request
KEPT_UPLOADS = 8
LOOPBACK = ("127.0.0.1", "localhost")
PHOTO_SIDES = {"small": 360, "large": 1_600}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class DraftChange:
    version: int
    journal: dict[str, Any]
    review: Review


@dataclass(frozen=True)
class Spot:
    key: str
    x: Annotated[float, Field(ge=0, le=1)]
    y: Annotated[float, Field(ge=0, le=1)]


def application(session: Session, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    _guard(app, token)
    _review_routes(app, session)
    _image_routes(app, session)
    return app


def _guard(app: Flask, token: str) -> None:
    @app.before_request
    def admit() -> None:
        # A name that some other site has pointed at this computer must not do.
        if request.headers.get("Host", "").rsplit(":", 1)[0] not in LOOPBACK:
            abort(403, "This review answers only at 127.0.0.1.")
        if request.headers.get("Origin") not in (None, f"http://{request.headers['Host']}"):
            abort(403, "This review answers only its own page.")
        if not hmac.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that antehoc review has printed, with its token.")

    @app.after_request
    def confine(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(AntehocError)
    def bad_input(error: AntehocError) -> Response:
        return Response(str(error).encode(errors="replace"), 400, mimetype="text/plain")

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")


def _review_routes(app: Flask, session: Session) -> None:
    info = session.run.info

    @app.get("/")
    def page() -> Response:
        return Response(render_live(session.folder.name), mimetype="text/html")

    @app.get("/state")
    def state() -> Response:
        return _json(session.state())

    @app.get("/draft")
    def draft() -> Response:
        return _json(
            session.draft.state()
            | {"origin": asdict(info.review), "ancestors": info.ancestors, "mostBytes": MOST_BYTES}
        )

    @app.put("/draft")
    def change() -> Response:
        asked = parse(DraftChange, request.get_data(), "The page has sent no review")
        if asked.review.run != info.id:
            raise AntehocError("This page is of another run. Reload it.")
        is_made = session.draft.replace(asked.version, asked.journal, asked.review)
        session.follow()
        return _json(session.draft.state() | {"isMade": is_made, "state": session.state()})

    @app.post("/model")
    def model() -> Response:
        return _json(_ready(session.shown).payload(parse(set[str], request.get_data(), "The known examples")))

    @app.post("/reach")
    def reach() -> Response:
        return _json(_ready(session.base).reach(parse_review(request.get_data(), "from the page")))

    @app.post("/save")
    def save() -> Response:
        session.save(request.args.get("name", ""))
        return state()

    @app.post("/cancel")
    def cancel() -> Response:
        session.cancel()
        return state()

    @app.post("/resume")
    def resume() -> Response:
        session.follow(again=True)
        return state()


def _image_routes(app: Flask, session: Session) -> None:
    own = {picture.key: picture for picture in session.run.dataset.pictures}
    uploads: deque[Picture] = deque(maxlen=KEPT_UPLOADS)

    def find(key: str) -> Picture:
        """Images are asked for by their content, and never by a path."""
        picture = own.get(key) or next((each for each in list(uploads) if each.key == key), None)
        return picture or abort(404, "This image is not of the run. If you dropped it in, do so again.")

    @app.get("/photo/<size>/<key>")
    def photo(size: str, key: str) -> Response:
        side = PHOTO_SIDES.get(size) or abort(404)
        geometry = session.run.info.geometry
        image, _ = decode(find(key), side)
        image.thumbnail((side * geometry.columns, side * geometry.rows))
        content = io.BytesIO()
        image.save(content, "JPEG", quality=88)
        return Response(
            content.getvalue(), mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"}
        )

    @app.get("/case/<key>")
    def case(key: str) -> Response:
        shown = _ready(session.shown)
        return _json(shown.case(find(key)) | {"model": shown.id})

    @app.get("/showing")
    def showing() -> Response:
        return _json(_ready(session.shown).showing(request.args.get("concept", "")))

    @app.get("/like")
    def like() -> Response:
        spot = parse(Spot, request.args.to_dict(), "The spot")
        return _json(_ready(session.base).like(find(spot.key), (spot.x, spot.y)))

    @app.post("/upload")
    def upload() -> Response:
        picture = Picture(
            request.args.get("name", "the image"), request.get_data(), scale=session.run.info.pixel_scale
        )
        decode(picture, 1)
        picture = with_key(picture)
        uploads.append(picture)
        return _json(picture.key)


def _ready(part: Part | None) -> Part:
    return abort(503, "The model is not ready yet.") if part is None else part


def _json(content: Any) -> Response:
    return Response(script_json(content), mimetype="application/json")
