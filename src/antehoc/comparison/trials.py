"""Training the rows under equal conditions."""

import shutil
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from torch import nn

from antehoc import api
from antehoc.comparison.folder import ComparisonFolder
from antehoc.comparison.measuring import measure
from antehoc.comparison.rows import BLACK_BOX, RANDOM, Row, random_control
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.data.heldout import own_test_split
from antehoc.features.backbone import Backbone
from antehoc.features.sizing import extractor_for
from antehoc.methods.controls import MIRRORED
from antehoc.methods.registry import method_named
from antehoc.system.progress import log
from antehoc.system.workers import Workers
from antehoc.training.batches import pooled_feed


@dataclass(frozen=True)
class Trials:
    """What all rows share."""

    dataset: Dataset  # checked and split
    settings: Settings  # with the size filled in
    backbone: Backbone  # only to fill the cache; each training gets a fresh one
    own: nn.Module | None
    workers: Workers
    folder: ComparisonFolder

    def run(self, rows: Sequence[Row], seeds: int) -> None:
        """Train what is missing, seed by seed, so that after an interruption fewer seeds give a table."""
        wanted = [row.seeded(seed) for seed in range(seeds) for row in rows if row.reason is None]
        if missing := [row for row in wanted if not self.folder.has(self.settled(row))]:
            self._warm_up(missing)
        for number, row in enumerate(map(self.settled, wanted), 1):
            if not self.folder.has(row):
                log.info("%d of %d: %s, seed %d.", number, len(wanted), row.title, row.settings.seed)
                self._train(row)

    def settled(self, row: Row) -> Row:
        """The random control gets as many directions as `parts` found with that seed, if that is known."""
        seed = row.settings.seed
        parts = Row(MIRRORED, "none", self.settings).seeded(seed)
        if row.method != RANDOM or not self.folder.has(parts):
            return row
        return random_control(self.settings, int(self.folder.trial(parts).figures["concepts"])).seeded(seed)

    def _warm_up(self, rows: Sequence[Row]) -> None:
        """Do now what would else be charged to the first row that needs it."""
        torch.optim.SGD([torch.zeros(1)]).step()  # PyTorch imports for seconds at its first optimiser
        frozen = self.settings.tune == "frozen"
        starts_frozen = any(method_named(row.settings.method).local_concepts for row in rows)
        if frozen or (self.settings.tune == "finetune" and starts_frozen):
            log.info("Caching the features first, so that no row's training time includes that.")
            extractor = extractor_for(self.backbone, self.dataset.split("train"), self.settings, self.workers)
            extractor.pooled(self.dataset.pictures)
            if frozen and any(row.settings.rotation for row in rows):
                pooled_feed(self.dataset.split("train"), extractor, rotation=True)

    def _train(self, row: Row) -> None:
        kept = row.settings.seed == 0 and row.method != BLACK_BOX  # it has no concepts to report on
        passing = None if kept or self.settings.tune == "frozen" else self.folder.passing_run(row)
        out = self.folder.kept_run(row) if kept else passing
        options = asdict(row.settings) | asdict(self.workers.hardware)
        if self.own is not None:
            options["backbone"] = deepcopy(self.own)  # training changes it in place
        if board := options["tensorboard"]:
            options["tensorboard"] = str(Path(board) / row.folder_name)
        seen = self.dataset if row.supervision == "attributes" else replace(self.dataset, attributes=None)
        model = api.train(seen, out, resume=out is not None, **options)
        self.folder.add(row, *measure(model, row, own_test_split(self.dataset)))
        if passing is not None:
            shutil.rmtree(passing)
