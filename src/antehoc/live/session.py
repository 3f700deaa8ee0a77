"""Keeping the model that the page shows in step with the review."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

from antehoc.concepts.corrections import merged
from antehoc.editing.edit import apply_edit, revision_of
from antehoc.editing.reviews import across_stages, apply_stage, edit_of
from antehoc.errors import AntehocError
from antehoc.features.extractor import FeatureExtractor
from antehoc.live.background import Background, Progress
from antehoc.live.base import Base
from antehoc.live.draft import Draft
from antehoc.live.shown import Shown
from antehoc.methods.interface import OutOfCandidatesError
from antehoc.model.predictor import Predictor
from antehoc.review.encoding import Json
from antehoc.storage.review_file import Review
from antehoc.storage.run import Run

REMEMBERED_MODELS = 8
PAUSE = 2.0  # seconds after a preview, in which the next edit often comes

Value = TypeVar("Value")
Saver = Callable[[Run, Path], object]


class Session:
    """A local edit is first previewed, and then made in full, as `edit --review` would make it."""

    def __init__(self, run: Run, extractor: FeatureExtractor, folder: Path, save: Saver) -> None:
        self.run, self.folder, self._extractor, self._save = run, folder.resolve(), extractor, save
        self.draft = Draft(folder, run.info)
        self.shown: Shown | None = None
        self.base: Base | None = None
        self._background = Background()
        self._wanted = self._showing = ""
        self._saved: tuple[Review, Path] | None = None
        self._runs: OrderedDict[str, Run] = OrderedDict()
        self._models: OrderedDict[str, Shown] = OrderedDict()
        self._lock = threading.Lock()
        self.follow()

    def state(self) -> Json:
        progress, shown = self._background.progress, self.shown
        is_saved = self._saved is not None and self._saved[0] == self.draft.review
        return {
            "version": self.draft.version,
            "isCurrent": self._showing == self._wanted,
            "model": shown and shown.id,
            "saved": str(self._saved[1]) if self._saved and is_saved else None,
            "folder": str(self.folder.parent),
            "freeName": self._free_name(),
        } | {name: getattr(progress, name) for name in ("phase", "step", "share", "error")}

    def follow(self, *, again: bool = False) -> None:
        """Start on the draft's model, unless only names have changed."""
        with self._lock:
            stages = self.draft.review.stages()
            wanted = repr([*stages[:-1], _unnamed(stages[-1])])
            if again or wanted != self._wanted:
                self._wanted = wanted
                self._background.start("fitting", partial(self._show, stages, wanted))

    def cancel(self) -> None:
        self._background.cancel()

    def close(self) -> None:
        self._background.close()

    def save(self, name: str) -> None:
        """Start to write the reviewed model as a new run, beside the old one."""
        if not name.strip(". ") or Path(name).name != name or "\\" in name or not name.isprintable():
            raise AntehocError(
                "Give the new run a plain name, without slashes. It is saved beside the old one."
            )
        out, review = self.folder.parent / name, self.draft.review
        if os.path.lexists(out):
            raise AntehocError(f"{out} exists already. Choose another name.")
        with self._lock:
            wanted = self._wanted

            def job(progress: Progress) -> None:
                stages = review.stages()
                run = self._through(stages)
                if run is self.run:
                    raise AntehocError("There is nothing to save: the review changes nothing.")
                self._save(
                    across_stages(self.run, run, self._extractor) if review.then else replace(run), out
                )
                self._saved = review, out
                progress.begin("refining")
                self._show(stages, wanted, progress)

            self._background.start("saving", job)

    def _show(self, stages: Sequence[Review], wanted: str, progress: Progress) -> None:
        *earlier, last = stages
        base = self._through(earlier)
        if self.base is None or self.base.run is not base:
            self.base = None  # its patches make room for the next
            self.base = Base(base, self._extractor)
        previews, edit = self.base.previews, edit_of(base, last, self._extractor)
        show = partial(Shown, self.folder.name, len(earlier), base)
        if wanted not in self._models:
            if not edit.needs_refit:
                run = apply_edit(base, edit, self._extractor) if edit.labels else base
                _remember(self._models, wanted, show(run, self.base.predictor))
            elif previews is not None and revision_of(base, edit).is_local:
                with suppress(OutOfCandidatesError):
                    _remember(self._models, wanted, show(*previews.preview(edit), is_preview=True))
        if shown := self._models.get(wanted):
            self.shown, self._showing = shown, wanted
            progress.begin("refining" if shown.is_preview else "preparing", PAUSE * shown.is_preview)
        if shown is None or shown.is_preview:
            run = self._through(stages)
            shown = _remember(self._models, wanted, show(run, Predictor(run.net, self._extractor)))
            self.shown, self._showing = shown, wanted
        if previews is not None:
            progress.begin("preparing")
            previews.previewer.prepare()

    def _through(self, stages: Sequence[Review]) -> Run:
        run = self.run
        for done, stage in enumerate(stages, 1):
            key = repr(stages[:done])
            run = _remember(self._runs, key, self._runs.get(key) or apply_stage(run, stage, self._extractor))
        return run

    def _free_name(self) -> str:
        names = (f"{self.folder.name}-reviewed{f'-{number}' if number > 1 else ''}" for number in count(1))
        return next(name for name in names if not os.path.lexists(self.folder.parent / name))


def _remember(memory: OrderedDict[str, Value], key: str, value: Value) -> Value:
    memory[key] = value
    memory.move_to_end(key)
    if len(memory) > REMEMBERED_MODELS:
        memory.popitem(last=False)
    return value


def _unnamed(stage: Review) -> Review:
    """What of a stage decides the weights. Of a name that is only its presence, which a ban respects."""
    bans = any(each.ban for each in stage.concepts) or any(each.purpose == "ban" for each in stage.drawings)
    points = (replace(each, name="named" if each.name and bans else None) for each in merged(stage.concepts))
    return replace(
        stage,
        concepts=tuple(each for each in points if each.name or each.removes),
        undone=tuple(each for each in stage.undone if each.removes or bans),
    )
