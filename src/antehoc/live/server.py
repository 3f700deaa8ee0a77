"""Serving a review on this computer alone."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from antehoc.errors import AntehocError, import_extra
from antehoc.features.extractor import FeatureExtractor
from antehoc.live.session import Saver, Session
from antehoc.storage.run import Run

THREADS = 6


class ReviewServer:
    """It runs in the background from the start. `url` has the token."""

    def __init__(self, run: Run, extractor: FeatureExtractor, folder: Path, save: Saver, port: int) -> None:
        waitress = import_extra("waitress", "review")
        import_extra("flask", "review")
        from antehoc.live.routes import MOST_BYTES, application

        token = secrets.token_urlsafe(24)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page of photos always makes a queue
        with ExitStack() as stack:
            stack.enter_context(_only_review(folder))
            listener = stack.enter_context(_listener(port))
            self.session = Session(run, extractor, folder, save)
            stack.callback(self.session.close)
            self._sockets: dict[int, Any] = {}
            self._server = waitress.create_server(
                application(self.session, token),
                map=self._sockets,
                sockets=[listener],
                threads=THREADS,
                max_request_body_size=MOST_BYTES,
            )
            self._resources = stack.pop_all()
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def __repr__(self) -> str:
        return f"ReviewServer({self.url})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self) -> None:
        """Until it is closed, or Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        """The edits stay in the run's folder."""
        if self._thread.is_alive():
            self._server.task_dispatcher.shutdown()
            # Its own thread must close the sockets that it waits on.
            self._server.trigger.pull_trigger(lambda: [each.close() for each in list(self._sockets.values())])
            self._thread.join()
        self._resources.close()


def _listener(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise AntehocError(
            f"Port {port} cannot be used: {error}. Choose another, or leave --port out."
        ) from error


@contextmanager
def _only_review(folder: Path) -> Iterator[None]:
    """Two servers would overwrite each other's draft."""
    lock = FileLock(folder / ".review.lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise AntehocError(
            f"{folder} is being reviewed already. Open that address, or stop that review."
        ) from None
    except OSError as error:
        raise AntehocError(
            f"A review keeps its edits in {folder}, which cannot be written: {error.strerror}. Review a copy."
        ) from error
    try:
        yield
    finally:
        lock.release()
