"""What a local edit would give, within moments and without the backbone."""

from dataclasses import replace
from typing import Self

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept
from antehoc.data.relabelling import relabelled
from antehoc.editing.consequences import consequences
from antehoc.editing.edit import Edit, edited_info, revision_of, without_taught_tests
from antehoc.editing.refit import weighted
from antehoc.features.extractor import FeatureExtractor
from antehoc.methods.interface import Previewer, Revision
from antehoc.model.predictor import Predictor
from antehoc.storage.new_run import described
from antehoc.storage.plan import subject_hash
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.files import to_json
from antehoc.training.job import Job


class Previews:
    """Of the edits of one run. With a ban or a lesson, what `apply_edit` makes can differ a little."""

    def __init__(self, run: Run, previewer: Previewer, extractor: FeatureExtractor) -> None:
        self.run, self.previewer, self._extractor = run, previewer, extractor
        self._described: dict[tuple[str, str], Concept] = {}
        _, self.unedited = previewer.preview(self._job(run.info), Revision())

    @classmethod
    def of(cls, run: Run, extractor: FeatureExtractor) -> Self | None:
        """None if the method has no quick way."""
        info = run.info
        job = Job(
            Predictor(run.net, extractor), weighted(run.dataset, info.settings), info.settings, info.edits
        )
        previewer = info.method.previewer(job, Concepts(info.concepts), info.concepts_made)
        return None if previewer is None else cls(run, previewer, extractor)

    def preview(self, edit: Edit) -> tuple[Run, Predictor]:
        """The run, with the audit of the old one, and the predictor that goes with it."""
        old, info, revision = self.run, edited_info(self.run, edit), revision_of(self.run, edit)
        job = self._job(info)
        concepts, predictor = self.previewer.preview(job, revision)
        dataset = relabelled(without_taught_tests(old.dataset, revision.lessons), edit.labels)
        # A lesson's id may be used again for other boxes.
        boxes = {lesson.id: subject_hash(lesson.marked) for lesson in revision.lessons}
        keys = [(each.id, boxes.get(each.id, "")) for each in concepts]
        known = Concepts(self._described.get(key, each) for key, each in zip(keys, concepts, strict=True))
        new, _ = described(info, replace(job, predictor=predictor, dataset=dataset), known, only_new=True)
        self._described |= dict(zip(keys, new.info.concepts, strict=True))
        new = replace(new, history=old.history, exhibits=old.exhibits)
        return replace(new, changes=to_json(consequences(old, new, self.unedited, predictor))), predictor

    def _job(self, info: RunInfo) -> Job:
        return Job(
            Predictor(self.run.net.copy(), self._extractor), self.run.dataset, info.settings, info.edits
        )
