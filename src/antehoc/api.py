"""`train`: from data and options to a saved model."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from torch import nn

from antehoc.classifier import Classifier, PathLike
from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction
from antehoc.config import Settings, configure, parse
from antehoc.data.checking import check
from antehoc.data.dataset import Dataset
from antehoc.data.images.decoding import typical_side
from antehoc.data.notes import log_notes
from antehoc.data.readers.sources import read_dataset
from antehoc.data.splits import assign_splits
from antehoc.editing.edit import check_can_ban
from antehoc.editing.requests import carried_over, named
from antehoc.errors import AntehocError, import_extra
from antehoc.features import sizing
from antehoc.features.backbone import Backbone, SizeError
from antehoc.features.timm_models import check_name
from antehoc.loading import load
from antehoc.model.predictor import Engine
from antehoc.storage.completion import describe
from antehoc.storage.folder import RunFolder
from antehoc.storage.plan import Plan, data_hash
from antehoc.storage.review_file import Review, read_review
from antehoc.storage.run import Run, read_info
from antehoc.storage.run_info import OWN_BACKBONE, RunInfo
from antehoc.system.files import to_json, write
from antehoc.system.global_state import state_restored
from antehoc.system.progress import log
from antehoc.system.workers import Workers, is_leader
from antehoc.training.building import (
    build_backbone,
    build_network,
    check_combination,
    feature_space,
    named_backbone,
)
from antehoc.training.history import epoch_logger
from antehoc.training.loop import Session
from antehoc.training.recipes import train_network


@state_restored()
def train(
    data: Any,
    out: PathLike | None = None,
    *,
    attributes: Any = None,
    review: PathLike | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Classifier:
    """Train a model and, with `out`, save it there with its report.

    `data` is a folder, a table, a DataFrame, `(images, labels)` or a torch Dataset. `options` are the
    command line's, with underscores; `backbone` may also be a module of your own.
    """
    own = options["backbone"] if isinstance(options.get("backbone"), nn.Module) else None
    settings, hardware = configure(options if own is None else options | {"backbone": OWN_BACKBONE}, config)
    check_combination(
        settings, annotated=attributes is not None or getattr(data, "attributes", None) is not None
    )
    if own is None:
        check_name(settings.backbone)
    if hardware.tensorboard is not None:
        import_extra("tensorboard", "tensorboard")
    if resume and out is None:
        raise AntehocError("--resume continues the training in --out. Give that folder.")
    folder = None if out is None else RunFolder(out)
    if folder is not None:
        folder.check_writable(replace=overwrite or resume, ways_out="--resume or --overwrite")
    workers = Workers(hardware)

    dataset = read_dataset(data, attributes, settings)
    reviewed = None if review is None else read_review(review)
    size = settings.size or sizing.size_for(typical_side(dataset.pictures), settings)
    if len(dataset.classes) < 2:
        assign_splits(dataset, settings.seed)  # says what is wrong, before any download
    backbone = build_backbone(settings, size, own)
    corrections = () if reviewed is None else _corrections(reviewed, settings, backbone, dataset)
    # `compare` checks and splits once for all its trainings.
    prepared = dataset is data and "" not in dataset.splits and all(each.key for each in dataset.pictures)
    dataset = dataset if prepared else assign_splits(check(dataset), settings.seed)
    plan = Plan(settings, data_hash(dataset), corrections)
    if resume and not overwrite and folder is not None and _is_finished(folder, plan):
        log.info("%s is finished already.", folder.path)
        return load(folder.path, backbone=own)

    workers.launch()
    log_notes(() if prepared else dataset.notes)
    with _session(workers, folder, plan, resume=resume, overwrite=overwrite) as session:
        model = Classifier(_fit(backbone, dataset, plan, _source(data), session), workers)
        if folder is not None:
            model.commit_to(folder)
    if own is not None and settings.tune != "frozen":
        own.load_state_dict(model.net.backbone.body.state_dict())
    return model


@contextmanager
def _session(
    workers: Workers, folder: RunFolder | None, plan: Plan, *, resume: bool, overwrite: bool
) -> Iterator[Session]:
    """The leader holds the folder and the logs, and clears the unfinished state only after success."""
    held = folder if is_leader() else None
    metrics = held.unfinished / "metrics.jsonl" if held else None
    with held.locked() if held else nullcontext():
        if held:
            # Another training may have ended here while the data was read.
            held.check_writable(replace=overwrite or resume, ways_out="--resume or --overwrite")
            if resume and not overwrite:
                _is_finished(held, plan)
            if not resume or _unfinished_plan(held) != plan:
                held.forget_training()
            write(held.plan, to_json(plan))
        workers.barrier()
        with epoch_logger(metrics, workers.hardware.tensorboard if is_leader() else None) as record:
            yield Session(workers, folder.checkpoint if folder else None, record)
        if held:
            held.forget_training()
    workers.barrier()


def _source(data: Any) -> str | None:
    """How to read the data again: its full path, or a name such as `cifar10`."""
    if not isinstance(data, str | os.PathLike):
        return None
    path = Path(data).expanduser()
    return str(path.resolve() if path.exists() else data)


def _corrections(
    review: Review, settings: Settings, backbone: Backbone, dataset: Dataset
) -> tuple[Correction, ...]:
    spaces = set()
    if settings.method == "parts" and settings.tune != "scratch":
        spaces = {settings.backbone, feature_space(backbone, settings.backbone, published=True)}
    corrections = carried_over(review, spaces, () if dataset.attributes is None else dataset.attributes.ids)
    if any(each.ban or each.forbid for each in corrections):
        check_can_ban(settings.method)
    return corrections


def _unfinished_plan(folder: RunFolder) -> Plan | None:
    if not folder.plan.exists():
        return None
    return parse(Plan, folder.plan.read_bytes(), f"{folder.plan} is damaged")


def _is_finished(folder: RunFolder, plan: Plan) -> bool:
    """Whether there is nothing left to resume. Refuses a folder that was asked for something else."""
    if unfinished := _unfinished_plan(folder):
        plan.check_same(unfinished, folder.path)
        return False
    if folder.has_run():
        plan.check_same(read_info(folder).plan, folder.path)
    return folder.has_run()


def _fit(backbone: Backbone, dataset: Dataset, plan: Plan, source: str | None, session: Session) -> Run:
    settings, workers, train_split = plan.settings, session.workers, dataset.split("train")
    net, chosen = build_network(backbone, dataset, settings)
    if (
        settings.size is None
        and settings.backbone != OWN_BACKBONE
        and sizing.worth_a_trial(backbone.size, train_split, settings)
    ):
        with suppress(SizeError):  # some backbones take one size only
            smaller = build_network(named_backbone(settings, sizing.REDUCED), dataset, settings)
            if sizing.is_easy(Engine(smaller[0], workers), train_split):
                net, chosen = smaller
    log.info(
        "Training on %s images of %d classes, at %d px on %s.",
        f"{len(train_split):,}",
        len(dataset.classes),
        chosen.size,
        workers.device.type,
    )
    started = time.perf_counter()
    chosen = train_network(net, dataset, chosen, session, plan.corrections)
    given = dataset.attributes
    info = RunInfo(
        antehoc=version("antehoc"),
        id="",
        settings=chosen,
        plan=plan,
        source=source,
        shape=net.backbone.shape,
        feature_space=feature_space(net.backbone, settings.backbone, published=settings.tune == "frozen"),
        pixel_scale=dataset.scale,
        classes=dataset.classes,
        concept_groups=net.concept_groups,
        ranges={} if given is None else given.ranges,
        training_seconds=time.perf_counter() - started + session.restored_seconds,
        edits=plan.corrections,
    )
    concepts: Sequence[Concept | None] = [Concept(key, "given") for key in (given.ids if given else ())]
    info = describe(
        Engine(net, workers), info, dataset, [*concepts, *[None] * (net.concept_count - len(concepts))]
    )
    info = replace(info, concepts=named(info.concepts, plan.corrections, net))
    return Run(info, net, tuple(session.history), dataset)
