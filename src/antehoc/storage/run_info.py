"""`run.json`: everything about a run but its weights, pictures and data."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from antehoc.concepts.audit.finding import Finding
from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction
from antehoc.config import Settings
from antehoc.data.dataset import Attributes, Scale
from antehoc.data.relabelling import Relabel
from antehoc.features.geometry import Geometry
from antehoc.features.subject import DETAIL
from antehoc.methods.interface import Method
from antehoc.methods.registry import method_named
from antehoc.model.fast_path import FastPath
from antehoc.storage.plan import Plan
from antehoc.storage.review_file import Review
from antehoc.training.operating import OperatingPoint

RUN_FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """The description of a trained model."""

    format: int = RUN_FORMAT
    antehoc: str  # the version that wrote it
    id: str
    ancestors: tuple[str, ...] = ()  # the runs that this one was edited from
    settings: Settings  # with every automatic choice filled in
    constants: dict[str, Any] = field(default_factory=dict)  # the method's tuned ones, as they were then
    plan: Plan  # what was asked for
    source: str | None  # DATA, where it was a path
    shape: tuple[int, int, int]  # rows, columns and width of the backbone's patches, in one tile
    tiles: tuple[int, int] = (1, 1)  # rows and columns of tiles, each of `settings.size` pixels
    subject: Literal["auto", "boxes"] | None = (
        None  # how it learned what the subject is, if it sees only that
    )
    bans_look_again: bool = True  # see `Veil`
    feature_space: str = ""  # where its concepts' signatures have a meaning
    pixel_scale: Scale | None = None  # for images of more than 8 bits
    classes: tuple[str, ...]
    class_sizes: tuple[int, ...] = ()  # in training images
    both_sides: bool = False  # whether every explanation is of the lead over the next class
    concept_groups: tuple[int, ...] = ()  # of the given concepts, which come first
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    concepts: tuple[Concept, ...] = ()
    concepts_made: int = 0  # ids are never used twice
    familiar_from: float = 0.0  # an image with a lower familiarity is unfamiliar
    findings: tuple[Finding, ...] = ()
    training_seconds: float = 0.0  # fitting the network, without reading the data or writing the report
    edits: tuple[Correction, ...] = ()
    operating_points: tuple[OperatingPoint, ...] = ()
    fast_path: FastPath | None = None
    relabelled: tuple[Relabel, ...] = ()
    checksums: dict[str, str] = field(default_factory=dict)

    @property
    def method(self) -> Method:
        return method_named(self.settings.method)

    @property
    def review(self) -> Review:
        """Its edits so far, as a review file."""
        has_subject = self.subject is not None
        return Review(
            self.id, self.settings.backbone, self.edits, subject=has_subject, labels=self.relabelled
        )

    @property
    def recall(self) -> dict[str, float]:
        """What was asked of the classes that have an operating point."""
        return {point.label: point.wanted for point in self.operating_points}

    @property
    def geometry(self) -> Geometry:
        assert self.settings.size is not None
        return Geometry(self.settings.size, *self.tiles, detail=DETAIL if self.subject else 1)

    def blank_attributes(self) -> Attributes | None:
        """The given concepts, for no image."""
        if not self.concept_groups:
            return None
        ids = tuple(concept.id for concept in self.concepts if concept.kind == "given")
        return Attributes(ids, self.concept_groups, np.zeros((0, len(ids)), np.float32), self.ranges)
