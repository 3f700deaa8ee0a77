"""A folder whose files change together or not at all.

New files are written to `.unfinished/ready`, which one rename turns into `.incoming`. From then on they
are the run: readers look there first, while the files move into place one by one.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from antehoc.errors import AntehocError
from antehoc.files import write

CARD = "run.json"
WEIGHTS = "model.safetensors"
OWN_FILES = (
    CARD,
    WEIGHTS,
    "examples.json",
    "data.json",
    "evaluation.json",
    "metrics.jsonl",
    "review.json",
    "report.html",
)


class RunFolder:
    """The files of one run."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.unfinished = self.path / ".unfinished"
        self.plan = self.unfinished / "plan.json"
        self.checkpoint = self.unfinished / "checkpoint"
        self._incoming = self.path / ".incoming"

    def has_run(self) -> bool:
        return self._find(CARD).is_file() and (
            self._find(WEIGHTS).is_file() or b'"antehoc"' in self._find(CARD).read_bytes()
        )

    def read(self, name: str) -> bytes:
        """One of the run's files; never what a link points to elsewhere."""
        path = self._find(name)
        if not path.resolve().is_relative_to(self.path.resolve()):
            raise AntehocError(f"{path} is a link to a place outside the run. Put the file itself there.")
        try:
            return path.read_bytes()
        except OSError as error:
            raise AntehocError(
                f"The run {self.path} is damaged: {name}: {error.strerror}. Copy the whole folder again."
            ) from error

    def check_writable(self, *, replace: bool, ways_out: str = "--overwrite") -> None:
        """Refuse a place where saving would fail or destroy something, without touching it."""
        existing = next(place for place in (self.path, *self.path.absolute().parents) if place.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise AntehocError(f"{existing} is not a folder that can be written to. Choose another --out.")
        if self.has_run():
            if not replace:
                raise AntehocError(
                    f"{self.path} already holds a run. Choose another --out, or add --overwrite."
                )
        elif foreign := [name for name in OWN_FILES if (self.path / name).exists()]:
            raise AntehocError(
                f"{self.path} is not a run, and its {foreign[0]} would be lost. Choose another --out."
            )
        if self.plan.exists() and not replace:
            raise AntehocError(
                f"{self.path} holds an unfinished training. Add {ways_out}, or choose another --out."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. A failure that leaves nothing to resume leaves no trace either."""
        new = not self.path.exists()
        lock = FileLock(self.unfinished / "lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise AntehocError(
                f"Another antehoc is writing to {self.path}. Wait, or choose another --out."
            ) from None
        except OSError as error:
            raise AntehocError(f"{self.path} cannot be written: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()
            if not self.plan.exists():
                shutil.rmtree(self.unfinished, ignore_errors=True)
                with suppress(OSError):
                    if new:
                        self.path.rmdir()

    def commit(self, files: Mapping[str, bytes]) -> None:
        """Replace the run's files with these. Call it while `locked`."""
        self._settle()
        ready = self.unfinished / "ready"
        shutil.rmtree(ready, ignore_errors=True)
        try:
            for name, content in files.items():
                write(ready / name, content, durable=True)
            ready.rename(self._incoming)
        finally:
            shutil.rmtree(ready, ignore_errors=True)
        self._settle()

    def forget_training(self) -> None:
        self.checkpoint.unlink(missing_ok=True)
        self.plan.unlink(missing_ok=True)

    def _find(self, name: str) -> Path:
        return self._incoming / name if (self._incoming / name).exists() else self.path / name

    def _settle(self) -> None:
        if self._incoming.is_dir() and not self._incoming.is_symlink():
            for name in OWN_FILES:
                if (self._incoming / name).exists():
                    (self._incoming / name).replace(self.path / name)
            shutil.rmtree(self._incoming)
