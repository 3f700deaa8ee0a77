"""The folder of a comparison: what it was asked for, and each finished training."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from antehoc.comparison.rows import Row
from antehoc.config import Settings, differences, parse
from antehoc.errors import AntehocError
from antehoc.storage.folder import RunFolder
from antehoc.storage.outputs import COMPARISON_PAGE, COMPARISON_TABLE, check_output
from antehoc.system.arrays import Floats
from antehoc.system.files import to_json, write


@dataclass(frozen=True)
class Request:
    """What all trainings in one folder must have in common."""

    settings: Settings
    data: str  # a hash of the images, labels, splits and annotations
    own_backbone: str | None  # a hash of the user's module


@dataclass(frozen=True)
class Trial:
    """What was measured on one row with one seed."""

    figures: dict[str, float]  # by column; those that do not apply are absent
    device: str


class ComparisonFolder:
    """The files of one comparison."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.table, self.page = path / "compare.csv", path / "compare.html"
        self._trials = path / "trials"
        self._request = self._trials / "request.json"

    def check_place(self) -> None:
        """Refuse a place where writing would fail or destroy something, without touching it."""
        for place in (self._trials, self.path / "runs"):
            RunFolder(place).check_writable(replace=True)
        check_output(self.table, COMPARISON_TABLE)
        check_output(self.page, COMPARISON_PAGE)

    def check_same(self, request: Request) -> None:
        if not self._request.exists():
            return
        earlier = parse(Request, self._request.read_bytes(), f"{self._request} is damaged")
        changed = differences(earlier.settings, request.settings)
        changed += ["the data"] * (earlier.data != request.data)
        changed += ["the backbone's weights"] * (earlier.own_backbone != request.own_backbone)
        if changed:
            raise AntehocError(
                f"{self.path} holds another comparison, because this has changed: {', '.join(changed)}. "
                "Ask for the same again to resume it, or choose another --out."
            )

    def begin(self, request: Request) -> None:
        """Call it while holding the folder's lock: another process may have begun since the check."""
        self.check_same(request)
        write(self._request, to_json(request, indent=1))

    def kept_run(self, row: Row) -> Path:
        return self.path / "runs" / row.folder_name

    def passing_run(self, row: Row) -> Path:
        """The place of a run that is wanted only for its checkpoints."""
        return self._file(row, "")

    def has(self, row: Row) -> bool:
        return self._file(row, ".json").exists()

    def add(self, row: Row, trial: Trial, activations: Floats | None) -> None:
        """The JSON file comes last, so that a trial which has one is whole."""
        if activations is not None:
            content = io.BytesIO()
            np.save(content, activations.astype(np.float16))
            write(self._file(row, ".npy"), content.getvalue(), durable=True)
        write(self._file(row, ".json"), to_json(trial, indent=1), durable=True)

    def trial(self, row: Row) -> Trial:
        path = self._file(row, ".json")
        return parse(Trial, path.read_bytes(), f"{path} is damaged. Delete it to have it measured again")

    def activations(self, row: Row) -> NDArray[np.float32]:
        """(test images, concepts)."""
        try:
            return np.load(self._file(row, ".npy")).astype(np.float32)
        except (OSError, ValueError, EOFError) as error:
            raise AntehocError(
                f"{self._file(row, '.npy')} is missing or damaged. "
                f"Delete {self._file(row, '.json')} to have it measured again."
            ) from error

    def _file(self, row: Row, suffix: str) -> Path:
        return self._trials / f"{row.folder_name}-seed{row.settings.seed}{suffix}"
