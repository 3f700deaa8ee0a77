"""The edits of a live review, on disk before the page hears that they are made."""

import json
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

from antehoc.storage.review_file import Review, read_review
from antehoc.storage.run_info import RunInfo
from antehoc.system.files import to_json, write


class Draft:
    """A review file that also holds the page's journal, from which it undoes and redoes."""

    def __init__(self, folder: Path, info: RunInfo) -> None:
        self.path = folder / f"review-draft-{info.id}.json"
        self.review = Review(info.id, info.settings.backbone, ())
        self.journal: Any = None
        self.version = 0
        self._lock = threading.Lock()
        if self.path.exists():
            self.review = read_review(self.path)
            stored = json.loads(self.path.read_bytes())
            self.journal, self.version = stored.get("journal"), stored.get("version", 0)

    def state(self) -> dict[str, Any]:
        with self._lock:
            return {"version": self.version, "journal": self.journal}

    def replace(self, version: int, journal: Any, review: Review) -> bool:
        """False if another tab has changed it since that version."""
        with self._lock:
            if version != self.version:
                return False
            content = asdict(review) | {"version": version + 1, "journal": journal}
            write(self.path, to_json(content), durable=True)
            self.review, self.journal, self.version = review, journal, version + 1
            return True
