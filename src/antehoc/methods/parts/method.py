"""`parts`: a few concepts a class, each a direction among the backbone's patches."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

from torch import Tensor

from antehoc.concepts.bank import Concepts
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError
from antehoc.methods import controls
from antehoc.methods.interface import Fitted, Layout, Method, OutOfCandidatesError, Revision
from antehoc.methods.parts.bans import ban, with_reach
from antehoc.methods.parts.encoder import PartEncoder
from antehoc.methods.parts.fitting import cross_fitted, fit_parts
from antehoc.methods.parts.local import LocalRefit, fitted_rows
from antehoc.methods.parts.normal import normal_class
from antehoc.methods.parts.patches import Patches, part_heads
from antehoc.methods.parts.recipe import RECIPE
from antehoc.methods.parts.refitting import refit_parts
from antehoc.methods.parts.tuning import PartTerms
from antehoc.methods.sarkar import Sarkar
from antehoc.model.classifiers import LinearClassifier
from antehoc.model.network import Heads, Network
from antehoc.model.predictor import Predictor
from antehoc.training.job import Job
from antehoc.training.stages import fit_end_to_end


class Parts(PartTerms, Method):
    name = "parts"
    description = "Concepts found among image patches, a few to each class. They give the answer."
    local_concepts = True
    has_fidelity = True

    def check(self, settings: Settings, *, annotated: bool) -> None:
        if settings.rotation:
            raise AntehocError(
                "Part concepts have no rotation task. Use --method sarkar, or leave --rotation out."
            )
        super().check(settings, annotated=annotated)

    def normal_class(self, settings: Settings, dataset: Dataset) -> str:
        if settings.several_labels:
            return ""
        return normal_class(settings.normal, dataset.classes, annotated=dataset.attributes is not None)

    def default_concepts(self, classes: int) -> None:
        return None

    def most_terms(self, settings: Settings) -> int:
        return settings.per_class

    def constants(self) -> dict[str, Any]:
        return asdict(RECIPE)

    def heads(self, layout: Layout) -> Heads:
        parts = layout.concepts - len(layout.concept_groups)
        encoder = PartEncoder(layout.backbone.width, parts, layout.concept_groups)
        return encoder, LinearClassifier(layout.concepts, layout.classes, signed=False)

    def fit(self, job: Job) -> Fitted:
        if job.settings.tune == "scratch":  # random patches hold no parts
            _train_black_box(job)
        patches, train = Patches(job.predictor), job.dataset.split("train")
        patches.fit_scale(train.pictures)
        if signatures := [each.signature for each in job.corrections if each.ban and each.signature]:
            ban(patches, train, signatures)
        concepts, anchoring = fit_parts(replace(job, settings=_for_frozen_stage(job.settings)))
        settings = replace(job.settings, anchoring=anchoring)
        if settings.tune == "finetune":
            encoder = patches.encoder
            encoder.directions.requires_grad_(not settings.random_concepts)
            settings = fit_end_to_end(replace(job, settings=settings), self, RECIPE.finetune_pace)
            encoder.anchors = (
                encoder.unit_directions().detach()
            )  # the old ones were of a backbone that is no more
            self.finish(job)
        return Fitted(settings, concepts)

    def held_out(self, job: Job) -> tuple[Tensor, Tensor]:
        return cross_fitted(job) if job.settings.tune == "frozen" else super().held_out(job)

    def previewer(self, job: Job, concepts: Concepts, made: int) -> LocalRefit:
        return LocalRefit(Predictor(job.net.copy(), job.extractor), job.dataset, job.settings, concepts, made)

    def with_reach(self, job: Job, concepts: Concepts) -> Concepts:
        return with_reach(Patches(job.predictor), job.dataset.split("train"), concepts)

    def refit(self, job: Job, concepts: Concepts, revision: Revision, made: int) -> Fitted:
        if revision.is_local:
            fitted = job.dataset.take(fitted_rows(job.dataset, job.settings.seed))
            try:
                concepts = self.previewer(replace(job, dataset=fitted), concepts, made).refit(job, revision)
            except OutOfCandidatesError:
                revision = replace(revision, needs_candidates=True)
            else:
                if not _rests_on_lessons(job.net, concepts, revision):
                    return Fitted(job.settings, concepts)
                revision = Revision()
        frozen = replace(_for_frozen_stage(job.settings), tune="frozen")
        settings, concepts = refit_parts(replace(job, settings=frozen), concepts, revision)
        return Fitted(replace(job.settings, anchoring=settings.anchoring), concepts)


def _rests_on_lessons(net: Network, concepts: Concepts, revision: Revision) -> bool:
    """Whether most classes have just been taught. Their other concepts must then move to make room."""
    names = {lesson.name for lesson in revision.lessons}
    allowed = part_heads(net)[1].allowed
    is_new = allowed.new_tensor([each.kind == "taught" and each.name in names for each in concepts])
    return bool(2 * allowed[:, is_new].any(1).sum() > allowed.any(1).sum())


def _for_frozen_stage(settings: Settings) -> Settings:
    """Where the backbone learns, the schedule is meant for that stage and not for part discovery."""
    if settings.tune == "frozen":
        return settings
    return replace(settings, epochs=None, batch_size=None, learning_rate=None)


def _train_black_box(job: Job) -> None:
    """Train the job's backbone under a plain head."""
    backbone, classes, method = job.net.backbone, len(job.dataset.classes), Sarkar()
    heads = partial(method.heads, Layout(backbone, classes, 1, (), frozen=False))
    box = Predictor(Network(backbone, classes, heads, answers_by_concepts=False), job.extractor)
    box.net.set_task(job.net.task)
    dataset = replace(job.dataset, attributes=None)
    fit_end_to_end(Job(box, dataset, controls.black_box(job.settings), session=job.session), method)
