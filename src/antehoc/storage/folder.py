"""A folder whose files change together or not at all.

New files are written to `.unfinished/ready`, which one rename turns into `.incoming`. From then on they
are the run: readers look there first, while the files move into place one by one.
"""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from antehoc.errors import AntehocError
from antehoc.system.files import write
from antehoc.system.progress import log

INFO = "run.json"
WEIGHTS = "model.safetensors"
REVIEW = "review.json"
REPORT = "report.html"
EXHIBITS, CHANGES, BASELINE = "exhibits.json", "changes.json", "baseline.safetensors"  # not in format 1
CHECKED_FILES = (
    WEIGHTS,
    "examples.json",
    "data.json",
    "metrics.jsonl",
    "evaluation.json",
    EXHIBITS,
    CHANGES,
    BASELINE,
)
OWN_FILES = (INFO, *CHECKED_FILES, REVIEW, REPORT)


class RunFolder:
    """The files of one run."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.unfinished = self.path / ".unfinished"
        self.plan = self.unfinished / "plan.json"
        self.checkpoint = self.unfinished / "checkpoint.pt"
        self._incoming = self.path / ".incoming"

    def has_run(self) -> bool:
        """Whether `run.json` is antehoc's. Other tools use the same file names."""
        return {"antehoc", "format"} <= self._json(INFO).keys()

    def owns(self, name: str) -> bool:
        """Whether a file of this name belongs to a run that is here, or is being trained here."""
        return name.casefold() in OWN_FILES and (self.has_run() or self.unfinished.exists())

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
        self._check_ours()
        if self.has_run() and not replace:
            raise AntehocError(f"{self.path} already holds a run. Choose another --out, or add --overwrite.")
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
            if not self.plan.exists():  # while it is held: afterwards the lock may be another writer's
                shutil.rmtree(self.unfinished, ignore_errors=True)
            lock.release()
            with suppress(OSError):
                self.unfinished.rmdir()
            if new:
                with suppress(OSError):
                    self.path.rmdir()

    @contextmanager
    def claimed(self, *, replace: bool) -> Iterator[None]:
        """`locked`, if the place is writable both before and once the lock is held."""
        self.check_writable(replace=replace)
        with self.locked():
            self.check_writable(replace=replace)
            yield

    def commit(self, files: Mapping[str, bytes]) -> None:
        """Replace the run's files with these. Call it while `locked`."""
        self._settle()
        self._check_ours()
        if REVIEW in files:
            self._keep_unapplied_review()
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

    def _check_ours(self) -> None:
        foreign = [name for name in OWN_FILES if (self.path / name).exists()]
        if foreign and not self.has_run():
            raise AntehocError(
                f"{self.path} is not an antehoc run, and its {foreign[0]} would be lost. "
                "Choose another --out."
            )

    def _keep_unapplied_review(self) -> None:
        """A review from the page may have been saved over the run's record of its edits."""
        review = self.path / REVIEW
        asked, done = self._json(REVIEW), self._json(INFO)
        wants_subject = asked.get("subject") and not done.get("subject")
        wants_labels = asked.get("labels", []) != done.get("relabelled", [])
        wants_more = any(asked.get(part) for part in ("drawings", "undone", "undone_subject", "then"))
        wants_edits = asked.get("concepts") != done.get("edits")
        if review.exists() and (wants_edits or wants_subject or wants_labels or wants_more):
            names = (self.path / f"review-unapplied-{number}.json" for number in count(1))
            kept = review.rename(next(name for name in names if not name.exists()))
            log.warning("%s held edits that were never applied. It is now %s.", review, kept.name)

    def _json(self, name: str) -> dict[str, Any]:
        """Empty unless the file is there and holds a JSON object."""
        try:
            content = json.loads(self._find(name).read_bytes())
        except (OSError, ValueError):
            return {}
        return content if isinstance(content, dict) else {}

    def _find(self, name: str) -> Path:
        return self._incoming / name if (self._incoming / name).exists() else self.path / name

    def _settle(self) -> None:
        if self._incoming.is_dir() and not self._incoming.is_symlink():
            for name in OWN_FILES:
                if (self._incoming / name).exists():
                    (self._incoming / name).replace(self.path / name)
            shutil.rmtree(self._incoming)
