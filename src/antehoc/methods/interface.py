"""What the rest of antehoc may ask of a method. Nothing outside this folder knows the methods by name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from antehoc.concepts.bank import Concepts
from antehoc.concepts.corrections import Correction
from antehoc.config import Settings
from antehoc.data.boxes import Marked
from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError
from antehoc.features.backbone import Backbone
from antehoc.features.patch_index import PatchIndex
from antehoc.features.subject_fitting import SubjectHint
from antehoc.model.classifiers import LinearClassifier
from antehoc.model.encoders import PooledEncoder
from antehoc.model.network import Heads
from antehoc.model.predictor import Predictor
from antehoc.training.batches import targets
from antehoc.training.job import Job
from antehoc.training.objective import LossTerms
from antehoc.training.operating import OperatingPoint, set_operating_points
from antehoc.training.stages import calibrate_heads, fit_end_to_end, fit_heads


class Layout(NamedTuple):
    """What a method's heads must fit."""

    backbone: Backbone
    classes: int
    concepts: int  # the given ones included
    concept_groups: tuple[int, ...]
    frozen: bool


class Fitted(NamedTuple):
    settings: Settings  # with what was chosen on the way
    concepts: Concepts  # in the order of the activations; new ones have no id yet


class Lesson(NamedTuple):
    """A concept to teach."""

    name: str
    marked: Sequence[Marked]
    id: str = ""  # where the page has given it one


@dataclass(frozen=True)
class Revision:
    """What a refit is to bring about."""

    removals: Sequence[Correction] = ()
    lessons: Sequence[Lesson] = ()
    subject: SubjectHint | None = None
    has_new_weights: bool = False  # of the images
    has_new_images: bool = False
    lifted: Sequence[Correction] = ()  # the bans and forbidden pairs that hold no longer
    drops_subject: bool = False
    needs_candidates: bool = False  # since all that a class had are gone

    def __bool__(self) -> bool:
        return bool(self.removals or self.lessons or not self.is_local)

    @property
    def banned(self) -> list[str]:
        """The signatures of the things to hide."""
        return [each.signature for each in self.removals if each.ban and each.signature]

    @property
    def moves_focus(self) -> bool:
        return self.subject is not None or self.drops_subject

    @property
    def picks_anew(self) -> bool:
        """Whether the classes choose all their concepts again, with the old ones among the candidates."""
        return self.moves_focus or self.has_new_weights or bool(self.lifted)

    @property
    def is_local(self) -> bool:
        """Whether most of the model can stay as it is."""
        return not (self.picks_anew or self.has_new_images or self.needs_candidates)


class OutOfCandidatesError(Exception):
    """A local refit would leave a class with nothing. The network is as it was."""


class Previewer(ABC):
    """Shows within moments what local revisions of one model would give."""

    index: PatchIndex  # of all the images, as that model's concepts see them

    @abstractmethod
    def prepare(self) -> None:
        """Work out ahead what any revision may need."""

    @abstractmethod
    def reach(self, revision: Revision) -> tuple[Tensor, Concepts]:
        """The (images, rows, columns) patches that bans hide or lessons find; and the concepts lost."""

    @abstractmethod
    def preview(self, job: Job, revision: Revision) -> tuple[Concepts, Predictor]:
        """`Method.refit`, but with banned things hidden only after the backbone, by the predictor."""


class Method(LossTerms):
    """A way to build a network and fit it. Left as they are, these make a dense model on pooled features."""

    name: ClassVar[str]
    description: ClassVar[str]
    answers_by_concepts = True
    local_concepts = (
        False  # whether concepts are patches: found and not counted out, with crops and signatures
    )
    has_fidelity = False  # whether it learns to agree with the reference head
    compared_with_rotation = False
    why_no_bans = ""  # empty if it takes bans and forbidden pairs; every method takes names
    frozen_emphasis: ClassVar[dict[str, float]] = {}  # factors on the loss weights for a frozen backbone

    def check(self, settings: Settings, *, annotated: bool) -> None:
        """Refuse options that make no sense together."""
        if settings.random_concepts and not self.local_concepts:
            raise AntehocError(
                "Random concepts are a control for --method parts. Leave --random-concepts out."
            )
        if settings.normal and not self.local_concepts:
            raise AntehocError("Only --method parts has a normal class. Leave --normal out.")
        if settings.several_labels and not self.local_concepts:
            raise AntehocError(
                f"A {self.name} model gives one label an image. For several, use --method parts."
            )
        if settings.several_labels and settings.normal:
            raise AntehocError("With several labels an image, normal is to have none. Leave --normal out.")
        if settings.concepts == 0 and not annotated:
            raise AntehocError(
                "With --concepts 0 there is nothing to explain by. Give --attributes or a larger number."
            )

    def check_edits(self, corrections: Sequence[Correction]) -> None:
        """Refuse corrections that it cannot carry out."""
        if self.why_no_bans and any(each.removes for each in corrections):
            raise AntehocError(
                f"A {self.name} model cannot ban or forbid a concept: {self.why_no_bans}. "
                "Train with --method parts, or only rename."
            )

    def check_revision(self, revision: Revision) -> None:
        """`check_edits`, for all that a refit may be asked."""
        self.check_edits(revision.removals)
        if not self.local_concepts and replace(revision, removals=(), lifted=()):
            raise AntehocError(
                f"A {self.name} model cannot be taught, updated, balanced or given a subject "
                "once it is trained. Train it again, or use --method parts."
            )

    def normal_class(self, settings: Settings, dataset: Dataset) -> str:
        """The class that is to have no concepts, or "" for none."""
        return ""

    def default_concepts(self, classes: int) -> int | None:
        """How many to learn where there are no attributes; None if the fit decides."""
        return min(max(2 * classes, 16), 128)

    def most_terms(self, settings: Settings) -> int | None:
        """How many concepts one class may use, if there is a limit."""
        return None

    def constants(self) -> dict[str, Any]:
        """The tuned constants to record with a run."""
        return {}

    def heads(self, layout: Layout) -> Heads:
        encoder = PooledEncoder(layout.backbone.width, layout.concepts, layout.concept_groups)
        return encoder, LinearClassifier(layout.concepts, layout.classes, signed=True)

    def fit(self, job: Job) -> Fitted:
        """Train the job's network in place."""
        if job.settings.tune == "frozen":
            settings = fit_heads(job, self, self.frozen_emphasis)
        else:
            settings = fit_end_to_end(job, self)
        self.finish(job)
        return Fitted(settings, Concepts.from_sources(job.dataset.attributes, settings.concepts or 0))

    def finish(self, job: Job) -> None:
        """What is left to do once the concepts are learned."""
        calibrate_heads(job)

    def refit(self, job: Job, concepts: Concepts, revision: Revision, made: int) -> Fitted:
        """Carry out a revision on a trained network, which has given `made` ids so far.

        The job's corrections include the revision's removals.
        """
        self.finish(job)
        return Fitted(job.settings, concepts)

    def held_out(self, job: Job) -> tuple[Tensor, Tensor]:
        """The logits that a trained network has for images that it has not learned, and their labels."""
        val = job.dataset.split("val")
        logits = torch.zeros(0, len(val.classes))
        if len(val):
            logits = torch.from_numpy(
                job.predictor.gather(val.pictures, lambda each, _: {"logits": each.logits})["logits"]
            )
        return logits, targets(val, logits.device).labels

    def meet_recall(self, job: Job, recall: Mapping[str, float]) -> tuple[OperatingPoint, ...]:
        if not recall:
            return ()
        points = set_operating_points(job.net, job.dataset.classes, recall, *self.held_out(job))
        job.workers.agree(job.net)
        return points

    def previewer(self, job: Job, concepts: Concepts, made: int) -> Previewer | None:
        return None

    def with_reach(self, job: Job, concepts: Concepts) -> Concepts:
        """The described concepts, with how far their bans would reach, if a ban hides anything."""
        return concepts
