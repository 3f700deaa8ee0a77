"""One long job at a time, which tells its progress and gives way to the next."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from antehoc.errors import AntehocError
from antehoc.system.progress import log, report, watched


class CancelledError(BaseException):
    """Not an `Exception`, so that no handler of bad input takes it for one."""


@dataclass
class Progress:
    """Of one job."""

    phase: str  # as the page knows them; "" once it has ended
    step: str = ""
    share: float = 0.0
    error: str = ""
    cancelled: threading.Event = field(default_factory=threading.Event)

    def watch(self, step: str, share: float) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        if step:
            self.step, self.share = step, share

    def begin(self, phase: str, after: float = 0.0) -> None:
        """`after` is a pause in seconds, which leaves the cores to the page."""
        self.phase, self.step, self.share = phase, "", 0.0
        if self.cancelled.wait(after):
            raise CancelledError


class Background:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self.progress = Progress("")

    def start(self, phase: str, job: Callable[[Progress], None]) -> None:
        """The job before it is cancelled."""
        with self._lock:
            self.cancel()
            self.progress = Progress(phase)
            self._thread.submit(_run, job, self.progress)

    def cancel(self) -> None:
        self.progress.cancelled.set()

    def close(self) -> None:
        self.cancel()
        self._thread.shutdown(cancel_futures=True)


def _run(job: Callable[[Progress], None], progress: Progress) -> None:
    try:
        with watched(progress.watch):
            report()
            job(progress)
    except CancelledError:
        pass
    except AntehocError as error:
        progress.error = str(error)
    except Exception as error:  # the page must hear of it, and the edits must stay
        log.exception("The review's model could not be made.")
        progress.error = f"Something went wrong: {error}"
    finally:
        progress.phase = ""
