"""`train`: from data and options to a saved model."""

import time
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from torch import nn

from antehoc.classifier import Classifier, PathLike
from antehoc.concepts.signatures import feature_space
from antehoc.config import OWN_BACKBONE, Hardware, Settings, configure
from antehoc.data.checking import check
from antehoc.data.dataset import Dataset
from antehoc.data.images.decoding import typical_size
from antehoc.data.metadata import balanced_by, with_column
from antehoc.data.notes import log_notes
from antehoc.data.readers.sources import read_dataset, source_of
from antehoc.data.relabelling import combined, relabelled
from antehoc.data.splits import assign_splits
from antehoc.editing.names import named
from antehoc.editing.requests import carried_over
from antehoc.errors import AntehocError, import_extra, unknown
from antehoc.features.building import build_backbone
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.precision import fastest, safe_ranges
from antehoc.features.sizing import extractor_for, size_for, sized_extractor
from antehoc.features.subject_fitting import SubjectHint, check_backbone, fit_finder, kind_of, read_hint
from antehoc.features.timm_models import check_name
from antehoc.loading import load
from antehoc.methods.registry import build_network, method_named
from antehoc.model.predictor import Predictor
from antehoc.storage.folder import RunFolder
from antehoc.storage.new_run import new_run
from antehoc.storage.plan import Plan, data_hash, subject_hash
from antehoc.storage.resuming import check_place, is_finished, training_session
from antehoc.storage.review_file import read_review
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.global_state import state_restored
from antehoc.system.progress import log
from antehoc.system.workers import Workers
from antehoc.training.job import Job, Session
from antehoc.training.operating import check_counts, check_recall


@state_restored()
def train(
    data: Any,
    out: PathLike | None = None,
    *,
    attributes: Any = None,
    subject: Any = None,
    recall: Mapping[str, float] | None = None,
    review: PathLike | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Classifier:
    """Train a model and, with `out`, save it there with its report.

    `data` is a folder, a table, a DataFrame, `(images, labels)` or a torch Dataset. `options` are the
    command line's, with underscores; `backbone` may also be a module of your own. `subject` is "auto",
    or a table of boxes. `recall` maps a class to the share of its images that must be found.
    """
    settings, hardware, own = configure_training(options, config)
    annotated = attributes is not None or getattr(data, "attributes", None) is not None
    method = method_named(settings.method)
    method.check(settings, annotated=annotated)
    if resume and out is None:
        raise AntehocError("--resume continues the training in --out. Give that folder.")
    folder = None if out is None else RunFolder(out)
    if folder is not None:
        check_place(folder, resume=resume, overwrite=overwrite)
    workers = Workers(hardware)

    dataset = read_dataset(data, attributes, settings)
    settings, recall = replace(settings, several_labels=dataset.tags is not None), dict(recall or {})
    method.check(settings, annotated=annotated)
    reviewed = None if review is None else read_review(review)
    if subject is None and reviewed is not None and reviewed.ends_with_subject:
        subject = "auto"
    if subject is not None and settings.tune != "frozen":
        raise AntehocError(
            "A subject is found by a frozen backbone. Leave --tune out, or add the subject with edit."
        )
    if settings.balance_by:
        settings = replace(settings, balance_by=with_column(dataset, settings.balance_by, None, settings)[1])
    size = settings.size or size_for(typical_size(dataset.pictures), settings)
    if len(dataset.classes) < 2 and dataset.tags is None:
        assign_splits(dataset, settings.seed)  # says what is wrong, before any download
    if settings.normal and settings.normal not in dataset.classes:
        raise unknown("class", settings.normal, dataset.classes)
    backbone = build_backbone(settings, size, own)
    if subject is not None:
        check_backbone(backbone)
    corrections = () if reviewed is None else carried_over(reviewed, settings, backbone, dataset.attributes)
    # `compare` checks and splits once for all its trainings.
    prepared = dataset is data and "" not in dataset.splits and all(each.key for each in dataset.pictures)
    labels = combined(each for stage in (reviewed.stages() if reviewed else ()) for each in stage.labels)
    if not prepared:
        dataset = assign_splits(relabelled(check(dataset), labels), settings.seed)
    dataset = balanced_by(dataset, settings.balance_by) if settings.balance_by else dataset
    hint = read_hint(subject, dataset)
    check_recall(recall, dataset.classes)
    known = dataset.split("train", "val")
    check_counts(recall, dataset.classes, known.class_sizes.tolist(), len(known))
    plan = Plan(settings, data_hash(dataset), corrections, subject_hash(hint), recall)
    if resume and not overwrite and folder is not None and is_finished(folder, plan):
        log.info("%s is finished already.", folder.path)
        return load(folder.path, backbone=own)

    workers.launch()
    log_notes(() if prepared else dataset.notes)
    with training_session(folder, plan, workers, resume=resume, overwrite=overwrite) as session:
        if hint is None:
            extractor = sized_extractor(
                backbone,
                dataset.split("train"),
                settings,
                workers,
                may_tile=method.local_concepts,
                has_normal=bool(method.normal_class(settings, dataset)),
            )
        else:  # a smaller size would pass its trial by the very shortcut that the subject is to end
            extractor = extractor_for(backbone, dataset.split("train"), settings, workers)
        run = _fit(extractor, dataset, plan, hint, source_of(data), session)
        model = Classifier(replace(run, info=replace(run.info, relabelled=labels)), extractor)
        if folder is not None:
            model.commit_to(folder)
    if own is not None and settings.tune != "frozen":
        own.load_state_dict(model.net.backbone.body.state_dict())
    return model


def configure_training(
    options: Mapping[str, Any], config: PathLike | None
) -> tuple[Settings, Hardware, nn.Module | None]:
    """The checked options, and the user's own backbone if that is one of them."""
    own = options["backbone"] if isinstance(options.get("backbone"), nn.Module) else None
    settings, hardware = configure(options if own is None else {**options, "backbone": OWN_BACKBONE}, config)
    if own is None:
        check_name(settings.backbone)
    if hardware.tensorboard is not None:
        import_extra("tensorboard", "tensorboard")
    return settings, hardware, own


def _fit(
    extractor: FeatureExtractor,
    dataset: Dataset,
    plan: Plan,
    hint: SubjectHint | None,
    source: str | None,
    session: Session,
) -> Run:
    net, settings = build_network(extractor.backbone, dataset, plan.settings)
    images = f"{(dataset.splits == 'train').sum():,} images of {len(dataset.classes)} classes"
    if settings.normal and plan.settings.normal is None:
        log.info(
            "%r is taken as the normal class, which has no concepts. For none, give --normal ''.",
            settings.normal,
        )
    if net.task.several:
        log.info("Images may have several labels, so each label is a yes or no of its own.")
    log.info("Training on %s, at %s on %s.", images, extractor.geometry, extractor.workers.device.type)
    job = Job(Predictor(net, extractor), dataset, settings, plan.corrections, session)
    started = time.perf_counter()
    if hint is not None:
        net.focus.finder = fit_finder(extractor, dataset.split("train"), hint)
        extractor.workers.agree(net)
    settings, concepts = net.method.fit(job)
    if settings.backbone != OWN_BACKBONE:
        net.int8_ranges = safe_ranges(extractor, dataset.split("train").pictures)
        job = replace(job, predictor=Predictor(net, fastest(extractor, net.int8_ranges)))
    points = net.method.meet_recall(replace(job, settings=settings), plan.recall)
    info = RunInfo(
        antehoc=version("antehoc"),
        id="",
        settings=settings,
        plan=plan,
        source=source,
        shape=net.backbone.shape,
        tiles=(net.backbone.geometry.rows, net.backbone.geometry.columns),
        feature_space=feature_space(net.backbone, settings.backbone, published=settings.tune == "frozen"),
        pixel_scale=dataset.scale,
        classes=dataset.classes,
        subject=kind_of(hint),
        concept_groups=net.concept_groups,
        ranges={} if dataset.attributes is None else dataset.attributes.ranges,
        training_seconds=time.perf_counter() - started + session.restored_seconds,
        edits=plan.corrections,
        operating_points=points,
    )
    run = new_run(info, job, concepts)
    run.info = replace(run.info, concepts=named(run.info.concepts, plan.corrections, net))
    return run
